"""Adaptation tipping points (Kwadijk et al. 2010): when an action, held alone, stops being good enough."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, PositiveInt, field_validator

from waypost.analysis.conditions import Condition
from waypost.errors import InputError, at
from waypost.model.spaces import Floats
from waypost.model.spec import Spec
from waypost.pathways.futures import Ranges, fresh
from waypost.simulation.method import Method, Solution, Task
from waypost.simulation.rules.plan import plans

QUANTILES = {"p10": 0.1, "median": 0.5, "p90": 0.9}
NEVER = "never"
NUMBERS_AT_ONCE = 10_000_000


class TippingPoints(Method):
    """Holds each action from start to end. It tips in the first period from which it fails `patience` in a row."""

    limits: list[str] = Field(min_length=1)
    """What is good enough: all of these hold."""
    on: Literal["period", "total"] = "period"
    """Whether a limit is on each period's own value, or on the sum so far."""
    patience: PositiveInt = 1
    ranges: Ranges = "train"
    scenarios: PositiveInt | None = None
    """How many fresh ones to draw. By default the validation scenarios serve, or as many from the test ranges."""

    @field_validator("limits", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    def gives_plans(self) -> bool:
        return True

    def conditions(self, spec: Spec) -> list[Condition]:
        with at("limits"):
            return [Condition.parse(text, spec.outcomes) for text in self.limits]

    def check(self, spec: Spec, earlier: Mapping[str, Method]) -> None:
        if not spec.actions:
            raise InputError("tipping points need named actions; make the model's actions one wp.Choice")
        self.conditions(spec)
        if self.patience > (periods := sum(map(len, spec.periods))):
            raise InputError(f"patience is {self.patience}, but a run has {periods} periods; lower it")

    def solve(self, task: Task) -> Solution:
        spec, scenarios = task.spec, task.validation
        if self.scenarios or self.ranges == "test":
            scenarios = fresh(task, self.scenarios or len(scenarios), "tipping", self.ranges)
        policy = plans(np.repeat(spec.menu()[:, None], spec.horizon, 1), spec.actions)
        labels = np.array([*(label for step in spec.periods for label in step), NEVER])
        width, parts = max(1, NUMBERS_AT_ONCE // (len(policy) * len(labels) * len(spec.outcomes))), []
        for start in range(0, len(scenarios), width):
            runs = task.runner.run(policy, scenarios[start : start + width], ["series"], progress=task.progress)
            parts.append(self._first_failure(spec, runs.series))
        periods, causes = (np.concatenate(each, 1) for each in zip(*parts, strict=True))

        moments = np.array([t + m / len(step) for t, step in enumerate(spec.periods) for m in range(len(step))])
        table = pd.DataFrame({"action": spec.actions, "tipped": (periods < len(moments)).mean(1)})
        places = np.quantile(periods, list(QUANTILES.values()), axis=1, method="inverted_cdf")
        table[list(QUANTILES)] = labels[places.T]
        limits = np.array([*map(str, self.conditions(spec)), ""])
        table["limit"] = [limits[np.bincount(row[row >= 0]).argmax() if row.max() >= 0 else -1] for row in causes]
        table[[f"{name}_steps" for name in QUANTILES]] = np.append(moments, spec.horizon)[places.T]
        index = pd.MultiIndex.from_product([spec.actions, scenarios.numbers.tolist()], names=["action", "scenario"])
        each = pd.DataFrame({"tips": labels[periods.ravel()], "limit": limits[causes.ravel()]}, index).reset_index()
        text = " and ".join(limits[:-1]) + " in total" * (self.on == "total")
        text += f" for {self.patience} periods running" * (self.patience > 1)
        facts = {"limits_text": text, "scenarios": len(scenarios)}
        each = each.merge(scenarios.table(), "left", on="scenario", suffixes=("", " (value)"))
        tables = {"tipping_points": table, "tipping_runs": each}
        return Solution(facts, tables, spec=spec, policy=policy, seeds=[1] * len(policy))

    def _first_failure(self, spec: Spec, series: Floats) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The period [A, S] in which each run tips, and the limit that fails first; M and -1 if it never does.

        A run that ends early is judged on the periods that it had.
        """
        series = series.cumsum(2) if self.on == "total" else series
        failing = np.stack(
            [
                ~each.holds(values) & ~np.isnan(values)
                for each in self.conditions(spec)
                for values in [series[..., spec.position(each.outcome)]]
            ],
            -1,
        )
        lasting: Any = np.lib.stride_tricks.sliding_window_view(failing.any(-1), self.patience, 2).all(-1)
        first, tips = lasting.argmax(2), lasting.any(2)
        cause = np.take_along_axis(failing.argmax(-1), first[..., None], 2)[..., 0]
        return np.where(tips, first, series.shape[2]), np.where(tips, cause, -1)
