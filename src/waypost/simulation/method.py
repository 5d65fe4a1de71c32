"""What every method is given, and what it gives back."""

import json
import time
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from waypost.errors import InputError
from waypost.files.write import read_arrays, to_json, write_arrays, write_csv, write_json, write_parquet
from waypost.model.spec import Spec
from waypost.simulation.graph import Graph
from waypost.simulation.policy import Policy
from waypost.simulation.rules.plan import Plan, plan_table
from waypost.simulation.runner import Progress, Runner
from waypost.simulation.scenarios import Scenarios

CHECKPOINT_SECONDS = 5.0


class Settings(BaseModel):
    """A table of a study file."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Checkpoint:
    """Where a method keeps its state, so that it can go on exactly. Without a path, nothing is kept."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self._saved = time.monotonic()

    def __truediv__(self, part: object) -> "Checkpoint":
        """The checkpoint of an independent part, such as one seed."""
        return Checkpoint(self.path and self.path / str(part))

    @property
    def due(self) -> bool:
        return self.path is not None and time.monotonic() - self._saved > CHECKPOINT_SECONDS

    def save(self, facts: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        if self.path:
            write_arrays(
                self.path / "state.npz", {**arrays, "facts.json": np.frombuffer(to_json(facts).encode(), np.uint8)}
            )
            self._saved = time.monotonic()

    def load(self) -> tuple[dict[str, Any], dict[str, Any]] | None:
        """The facts and arrays last saved, if any."""
        if not (self.path and (self.path / "state.npz").exists()):
            return None
        arrays = read_arrays(self.path / "state.npz")
        return json.loads(arrays.pop("facts.json").tobytes()), arrays


@dataclass(frozen=True)
class Findings:
    """What a stage found: facts that JSON can hold, and tables without an index."""

    facts: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        for name, table in self.tables.items():
            write_parquet(folder / f"{name}.parquet", table)
            write_csv(folder / f"{name}.csv", table)
        write_json(folder / "findings.json", {"facts": dict(self.facts), "tables": list(self.tables)})

    @staticmethod
    def load(folder: Path) -> "Findings":
        stored = json.loads((folder / "findings.json").read_text("utf-8"))
        tables = {name: pd.read_parquet(folder / f"{Path(name).name}.parquet") for name in stored["tables"]}
        return Findings(stored["facts"], tables)


@dataclass(frozen=True, kw_only=True, repr=False)
class Solution(Findings):
    """The policies that a method found.

    Names that others read: `facts["objectives"]` and `facts["epsilons"]` of a search; `facts["weights"]`, a mapping
    from outcomes for each policy that maximises a reward; `tables["front"]`; and `tables["curve"]`, with the columns
    `seed`, `steps` and `seconds` and whatever improves along it.
    """

    spec: Spec
    policy: Policy
    seeds: Sequence[int]
    """For each policy, which of the method's runs found it, from 1."""

    @property
    def graph(self) -> Graph:
        """The metro map of these plans: their own graph, or else their prefix tree."""
        if not (isinstance(self.policy.rule, Plan) and self.spec.actions):
            raise InputError("only plans of named actions make a metro map")
        plans = self.policy.arrays["plan"][..., 0].astype(int)
        return self.policy.graph or Graph.prefix_tree(plans, len(self.spec.actions))

    def table(self) -> pd.DataFrame:
        """A row for each policy, with its plan and its place on the front where it has them."""
        table = pd.DataFrame({"policy": list(self.policy.names), "seed": list(self.seeds)})
        if "front" in self.tables:
            table = table.merge(self.tables["front"].drop(columns="seed", errors="ignore"), on="policy", how="left")
        if isinstance(self.policy.rule, Plan):
            table = table.merge(plan_table(self.spec, self.policy), on="policy", suffixes=("", " (plan)"))
        return table

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table().to_html(max_rows=20, max_cols=20, index=False)

    def save(self, folder: Path) -> None:
        self.policy.save(folder)
        if isinstance(self.policy.rule, Plan):
            write_csv(folder / "plans.csv", plan_table(self.spec, self.policy))
        Findings({**self.facts, "seeds": list(self.seeds)}, self.tables).save(folder)

    @staticmethod
    def read(folder: Path, spec: Spec) -> "Solution":
        findings = Findings.load(folder)
        facts = dict(findings.facts)
        return Solution(
            seeds=facts.pop("seeds"), facts=facts, tables=findings.tables, spec=spec, policy=Policy.load(folder)
        )


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True)
class Task:
    """A method's materials. It never sees the test scenarios."""

    runner: Runner
    train: Scenarios
    validation: Scenarios
    seed: int
    earlier: Mapping[str, Solution] = field(default_factory=dict)
    """The solutions of the methods that this one needs."""
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    progress: Progress = _ignore
    say: Callable[[str], None] = _ignore
    """Tells the user one line, such as the defaults that were chosen."""

    @property
    def spec(self) -> Spec:
        return self.runner.spec

    def parts(self, solve: Callable[["Task", int], Any], count: int) -> list[Any]:
        """`solve(task, i)` for `count` independent runs, such as seeds, spread over the workers.

        Each has its own checkpoint. `solve` must be picklable, and its result must not depend on the workers.
        """
        if count == 1:
            return [solve(replace(self, checkpoint=self.checkpoint / 0), 0)]
        # A worker on a cluster may not see this machine's disk.
        checkpoint = self.checkpoint if self.runner.client is None else Checkpoint()
        shared = self.train, self.validation, self.seed, self.earlier
        results = []
        for result in self.runner.map(_part, [(solve, i, shared, checkpoint / i) for i in range(count)]):
            results.append(result)
            self.progress(len(results), count)
        return results


def _part(runner: Runner, item: tuple[Any, ...]) -> Any:
    solve, i, shared, checkpoint = item
    return solve(Task(runner, *shared, checkpoint), i)  # type: ignore[call-arg]


class Method(Settings):
    """The settings of one way to find policies, named in a study by `use`."""

    use: str

    extendable: ClassVar[tuple[str, ...]] = ()
    """Settings, such as a budget, that may change without discarding the checkpoint."""

    def needs(self) -> list[str]:
        """The names of the methods whose solutions this one builds on."""
        return []

    def gives_plans(self) -> bool:
        """Whether the solution will be fixed plans, which a map can be made from."""
        return False

    def check(self, spec: Spec, earlier: Mapping[str, "Method"]) -> None:
        """Raise InputError for all that can be known to be wrong before any work. `earlier` holds what it needs."""

    @abstractmethod
    def solve(self, task: Task) -> Solution: ...


def check_map(spec: Spec, name: str, method: Method) -> None:
    """Raise unless the method `name` will give a metro map."""
    if not (spec.actions and method.gives_plans()):
        raise InputError(f"{name!r} gives no metro map; that needs a method that gives plans, and named actions")
