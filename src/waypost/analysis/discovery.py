"""Scenario discovery (Bryant and Lempert 2010): in which futures does a policy fail?"""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from waypost.analysis import cart, prim
from waypost.analysis.box_tables import described
from waypost.analysis.boxes import Bools, Box, Cases, binned
from waypost.analysis.conditions import Condition
from waypost.analysis.wording import Explained, percent
from waypost.errors import InputError
from waypost.model.spec import Spec
from waypost.simulation.method import Settings

FEWEST = 6
"""With fewer failures, or fewer successes, there is nothing to fit and then to check."""
HELD_OUT_EVERY = 3
WORTH_A_BOX = 0.02
"""What a further box must add to the score of those before it."""


def _split(text: str) -> list[list[str]]:
    """The parts of a text between each `or`, and between each `and` within those."""
    joined = r"([<>≤≥]=?\s*\S+)\s+{}\s+"  # only after a number, since an outcome's name may hold either word
    return [
        re.sub(joined.format("and"), "\\1\0", either).split("\0")
        for either in re.sub(joined.format("or"), "\\1\0", text).split("\0")
    ]


def outcomes_named(text: str) -> list[str]:
    return [re.split("[<>≤≥]", part)[0].strip() for either in _split(text) for part in either]


def parse_failure(text: str, outcomes: Collection[str]) -> list[list[Condition]]:
    """Conditions joined by `and` and `or`, as the alternatives that each must hold in full."""
    return [[Condition.parse(part, outcomes) for part in either] for either in _split(text)]


class Discovery(Settings):
    """How to find the futures in which `fails` holds."""

    fails: str
    use: Literal["prim", "cart"] = "prim"
    boxes: PositiveInt = 3
    """The most boxes to report."""
    density: float | None = Field(None, gt=0, le=1)
    """The share of a box's futures that should fail; by default, density is balanced with coverage."""
    peel: float = Field(0.05, gt=0, lt=0.5)

    def run(self, table: pd.DataFrame, spec: Spec, seed: int) -> Explained:
        """`table` has one policy's runs."""
        units = {name: space.unit for name, space in spec.uncertainties.items()}
        return self.on(table, units, spec.columns["choices"], spec.outcomes, seed)

    def on(
        self,
        table: pd.DataFrame,
        units: Mapping[str, str],
        named: Collection[str],
        outcomes: Collection[str],
        seed: int,
    ) -> Explained:
        """`units` has each input. Those in `named`, and any that are not numbers, have no order."""
        failure = parse_failure(self.fails, outcomes)
        failed = _failed(table, failure)
        condition = " or ".join(" and ".join(map(str, each)) for each in failure)
        count = int(failed.sum())
        facts: dict[str, Any] = {"fails": condition, "use": self.use, "runs": len(table), "failures": count}
        inputs = _inputs(table, list(units))
        axes, bins = [], np.empty((inputs.shape[1], len(table)), np.int32)
        for i, name in enumerate(inputs.columns):
            ordered = name not in named and inputs[name].dtype.kind in "iuf"
            axis, bins[i] = binned(inputs[name], units[name], ordered)
            axes.append(axis)
        cases, held = Cases(axes, bins, failed), _held_out(table, failed, seed)
        fit, enough = cases[~held], min(count, len(table) - count) >= FEWEST
        boxes, trajectories = self._cover(fit) if enough and axes else ([], [])
        sentences, tables = described(fit, cases[held], boxes, trajectories, inputs[held])
        if count in (0, len(table)):
            sentences = [f"The policy {'always' if count else 'never'} fails."]
        elif not enough:
            sentences = [f"That is too few {'failures' if count < FEWEST else 'successes'} to say where; run more."]
        elif not boxes:
            sentences = ["No range of the uncertainties holds more of the failures than chance explains."]
        opening = f"{condition} in {count:,} of {len(table):,} futures ({percent(count / len(table))})."
        return Explained(facts | {"held_out": int(held.sum()), "sentence": " ".join([opening, *sentences])}, tables)

    def _cover(self, cases: Cases) -> tuple[list[Box], list[list[Box]]]:
        """Boxes, each for the runs that the ones before it leave, and for PRIM the trajectory that led to each."""
        boxes: list[Box] = []
        trajectories: list[list[Box]] = []
        leaves = cart.leaves(cases) if self.use == "cart" else []
        covered, score = np.zeros(len(cases), bool), 0.0
        while len(boxes) < self.boxes:
            rest = cases[~covered]
            if rest.failed.sum() < FEWEST // 2 or rest.failed.all():
                break
            if self.use == "prim":
                box, trajectory = prim.find_box(rest, self.peel, self.density)
            else:
                simplified = [rest.pruned(leaf, self.density) for leaf in leaves if rest.count(leaf)[0]]
                box, trajectory = max(simplified, key=lambda box: float(rest.score(*rest.count(box), self.density))), []
            box = rest.rounded(box, self.density)
            covered = covered | cases.inside(box)
            before, score = score, cases.score((covered & cases.failed).sum(), covered.sum(), self.density)
            if (box == cases.everything).all() or (boxes and score < before + WORTH_A_BOX):
                break
            boxes.append(box)
            trajectories.append(trajectory)
        return boxes, trajectories


class Discover(Discovery):
    """A study's `[discover.NAME]` table."""

    method: str
    policy: str | None = None

    def check(self, spec: Spec) -> None:
        if not spec.uncertainties:
            raise InputError(f"{spec.name} has no uncertainties in which to look for failures; declare some")
        parse_failure(self.fails, spec.outcomes)


def _refuse_gaps(column: "pd.Series[Any]", usable: Any) -> None:
    if not np.all(usable):
        row = int(np.argmin(usable))
        raise InputError(
            f"row {column.index[row]}: {column.name} is {column.iloc[row]!s:.40}; correct or remove that run"
        )


def _failed(table: pd.DataFrame, failure: Sequence[Sequence[Condition]]) -> Bools:
    if not len(table):
        raise InputError("the table has no runs; give one in each row")

    def holds(condition: Condition) -> Any:
        values = pd.to_numeric(table[condition.outcome], errors="coerce").to_numpy(float, na_value=np.nan)
        _refuse_gaps(table[condition.outcome], ~np.isnan(values))
        return condition.holds(values)

    return np.asarray(np.any([np.all([holds(each) for each in all_of], 0) for all_of in failure], 0))


def _inputs(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The inputs that vary."""
    for name in names:
        column = table[name]
        _refuse_gaps(column, np.isfinite(column.to_numpy(float)) if column.dtype.kind == "f" else column.notna())
    return table[[name for name in names if (table[name] != table[name].iloc[0]).any()]]


def _held_out(table: pd.DataFrame, failed: Bools, seed: int) -> Bools:
    """A third of the scenarios, with a third of the failures. Runs of one scenario stay together."""
    scenario = (
        pd.factorize(table["scenario"], use_na_sentinel=False)[0] if "scenario" in table else np.arange(len(table))
    )
    failures = np.bincount(scenario, failed)
    order = np.lexsort([np.random.default_rng(seed).random(len(failures)), failures])
    held = np.zeros(len(failures), bool)
    held[order[1::HELD_OUT_EVERY]] = True
    return np.asarray(held[scenario])
