"""One piece of advice."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from waypost.files.spelling import readable


@dataclass(frozen=True, repr=False)
class Advice:
    action: str
    runner_up: str | None
    step: int
    """From 1."""
    date: str
    method: str
    on_map: bool | None
    """None if the method has no map."""
    reason: str
    compared_with: str
    effects: pd.DataFrame
    """For each outcome, how taking the `action` or the `runner_up` now changes its expected value over the whole run,
    against taking `compared_with` now. Either way the advice is followed afterwards."""
    outside: list[dict[str, Any]] = field(default_factory=list)
    """The observations that lie beyond all those seen in training."""
    warnings: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        effects = self.effects.astype(object).where(self.effects.notna(), None)
        return vars(self) | {"effects": effects.to_dict("index")}

    @property
    def headline(self) -> str:
        when = f"step {self.step}" + (f" ({self.date})" if self.date != str(self.step) else "")
        return f"At {when}, take {self.action}." + (f" The runner-up is {self.runner_up}." if self.runner_up else "")

    @property
    def caption(self) -> str:
        rest = " (outcomes left out do not change)" * (len(self.table()) < len(self.effects))
        against = f"against taking {self.compared_with} now, if later advice is followed"
        return f"Expected change over the whole run, {against}{rest}"

    def table(self) -> pd.DataFrame:
        """The effects for reading, with the actions' names. Outcomes without a direction are there if they change."""
        names = {"action": self.action} | ({"runner_up": self.runner_up} if self.runner_up else {})
        rows = self.effects[(self.effects["better"] != "") | (self.effects[list(names)] != 0).any(axis=1)]
        cells = [rows[column].map(lambda x: "+" * (x > 0) + readable(x)).rename(name) for column, name in names.items()]
        return pd.concat([*cells, rows[["unit", "better"]]], axis=1).reset_index(allow_duplicates=True)

    def __repr__(self) -> str:
        lines = [self.headline, *(f"Warning: {each}" for each in self.warnings), self.reason]
        return "\n\n".join([*lines, f"{self.caption}\n{self.table().to_string(index=False)}"])
