"""Long grids of runs, written part by part as they finish, so that memory stays small and nothing is run twice."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from waypost.files.write import write_parquet
from waypost.model.spaces import Floats
from waypost.simulation.policy import Policy
from waypost.simulation.rollout import Recording, Runs
from waypost.simulation.runner import Progress, Runner
from waypost.simulation.scenarios import Scenarios

PART_RUNS = 100_000


def runs_table(runs: Runs, policy: Policy, scenarios: Scenarios) -> pd.DataFrame:
    """A row for each run, policy by policy: `policy`, `scenario` and the outcomes."""
    names = pd.Categorical.from_codes(np.repeat(np.arange(len(policy)), len(scenarios)), pd.Index(policy.names))
    outcomes = dict(zip(scenarios.spec.outcomes, runs.outcomes.reshape(len(names), -1).T, strict=True))
    return pd.DataFrame({"policy": names, "scenario": np.tile(scenarios.numbers, len(policy)), **outcomes})


def part_bounds(runner: Runner, policies: int, scenarios: int, first: int | None = None) -> list[tuple[int, int]]:
    """Where the parts start and end. They depend on the grid alone, so a run can resume with other workers."""
    smallest = 256 if runner.simulator.compiled else 64
    size = max(1, min(PART_RUNS // policies, max(smallest, scenarios // 10 // smallest * smallest)))
    return list(pairwise([0, *range(min(first or size, scenarios), scenarios, size), scenarios]))


def run_in_parts(
    runner: Runner,
    policy: Policy,
    scenarios: Scenarios,
    folder: Path,
    progress: Progress,
    bounds: Sequence[tuple[int, int]],
    records: Sequence[Sequence[Recording]] | None = None,
) -> Iterator[tuple[int, Runs]]:
    """Run the parts that are not in `folder` yet. Each is yielded with its number just before it is stored."""
    for number, (start, end) in enumerate(bounds):

        def within(done: float, total: float, start: int = start, end: int = end) -> None:
            progress(start + (end - start) * done / total, len(scenarios))

        if not (path := folder / f"part-{number:05}.parquet").exists():
            runs = runner.run(policy, scenarios[start:end], records[number] if records else (), progress=within)
            yield number, runs
            write_parquet(path, runs_table(runs, policy, scenarios[start:end]))
        within(1, 1)


def read_parts(folder: Path, columns: list[str] | None = None) -> Iterator[pd.DataFrame]:
    return (pd.read_parquet(path, columns=columns) for path in sorted(folder.glob("part-*.parquet")))


def read_outcomes(folder: Path, policies: int, names: Sequence[str]) -> Floats:
    """Stored outcomes, [P, S, len(names)]."""
    parts = [part.to_numpy(float).reshape(policies, -1, len(names)) for part in read_parts(folder, list(names))]
    return np.concatenate(parts, axis=1)
