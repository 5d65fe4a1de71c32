"""The stress test: a method's policies in a set of scenarios, stored with their summary."""

from pathlib import Path

import numpy as np
import pandas as pd

from waypost.files.write import write_parquet
from waypost.model.spec import Spec
from waypost.simulation.parts import part_bounds, read_outcomes, run_in_parts
from waypost.simulation.policy import Policy
from waypost.simulation.rollout import Recording, Runs
from waypost.simulation.rules.plan import Plan
from waypost.simulation.runner import Progress, Runner
from waypost.simulation.scenarios import Scenarios

BAND_SCENARIOS, BAND_NUMBERS = 256, 20_000_000
"""Bands over time come from this many scenarios, or from fewer if that would take more than this many numbers."""
ROUTE_STEPS = 30
"""Routes are counted up to this horizon; past it nearly every run has its own."""


def stress(
    runner: Runner, policy: Policy, scenarios: Scenarios, folder: Path, progress: Progress, detail: bool
) -> None:
    """Write every run and `summary.parquet`. With `detail`, also the bands over time and the routes taken."""
    spec = runner.spec
    periods = sum(map(len, spec.periods))
    banded = detail and periods > 1
    first = (
        min(BAND_SCENARIOS, max(8, BAND_NUMBERS // (len(policy) * periods * len(spec.outcomes)))) if banded else None
    )
    bounds = part_bounds(runner, len(policy), len(scenarios), first)
    routed = detail and spec.actions and spec.horizon <= ROUTE_STEPS and not isinstance(policy.rule, Plan)
    records: list[list[Recording]] = [["actions"] if routed else [] for _ in bounds]
    if banded:
        records[0].append("series")
    for number, runs in run_in_parts(runner, policy, scenarios, folder, progress, bounds, records):
        if runs.series is not None:
            write_parquet(folder / "bands.parquet", _bands(spec, policy, runs))
        if runs.actions is not None:
            write_parquet(folder / f"routes-{number:05}.parquet", _routes(spec, policy, runs))
    write_parquet(folder / "summary.parquet", _summary(spec, policy, folder, len(scenarios)))


def _summary(spec: Spec, policy: Policy, folder: Path, scenarios: int) -> pd.DataFrame:
    names, tables = list(spec.outcomes), []
    at_once = max(1, BAND_NUMBERS // 4 // (len(policy) * scenarios))
    for start in range(0, len(names), at_once):
        values = read_outcomes(folder, len(policy), some := names[start : start + at_once])
        quantiles = np.quantile(values, [0, 0.1, 0.5, 0.9, 1], axis=1)
        columns = {"mean": values.mean(1), "std": values.std(1, ddof=int(scenarios > 1))}
        columns |= dict(zip(("min", "p10", "median", "p90", "max"), quantiles, strict=True))
        index = pd.MultiIndex.from_product([list(policy.names), some], names=["policy", "outcome"])
        tables.append(pd.DataFrame({name: column.ravel() for name, column in columns.items()}, index))
    return pd.concat(tables).loc[list(policy.names)].reset_index()


def _bands(spec: Spec, policy: Policy, runs: Runs) -> pd.DataFrame:
    """Quantiles of each period's values, over the runs that reach it."""
    ordered = np.sort(runs.series, axis=1)  # NaN goes last; this is far quicker than nanquantile
    last = np.maximum(np.isfinite(ordered).sum(1, keepdims=True) - 1, 0)
    columns = {
        name: np.take_along_axis(ordered, np.round(last * share).astype(int), 1).ravel()
        for name, share in (("p10", 0.1), ("median", 0.5), ("p90", 0.9))
    }
    axes = [list(policy.names), [label for step in spec.periods for label in step], list(spec.outcomes)]
    return pd.DataFrame(columns, pd.MultiIndex.from_product(axes, names=["policy", "period", "outcome"])).reset_index()


def _routes(spec: Spec, policy: Policy, runs: Runs) -> pd.DataFrame:
    """How often each policy takes each sequence of actions, as positions that stop where the run does."""
    taken = np.where(np.arange(spec.horizon) < runs.steps[..., None], runs.actions[..., 0], -1).astype(int)
    rows = [
        (name, route[route >= 0].tolist(), count)
        for name, routes in zip(policy.names, taken, strict=True)
        for route, count in zip(*np.unique(routes, axis=0, return_counts=True), strict=True)
    ]
    return pd.DataFrame(rows, columns=["policy", "route", "runs"])
