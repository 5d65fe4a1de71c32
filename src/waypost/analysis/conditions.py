"""Conditions on outcomes, as users write them: `reliability >= 0.85`."""

import math
import operator
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from waypost.errors import InputError, unknown

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Condition:
    outcome: str
    comparison: str
    limit: float

    @classmethod
    def parse(cls, text: str, outcomes: Collection[str]) -> "Condition":
        match = re.fullmatch(r"\s*(.+?)\s*(<=|>=|<|>)\s*([^<>=]+?)\s*", text.replace("≥", ">=").replace("≤", "<="))
        try:
            limit = float(match[3]) if match else math.nan
        except ValueError:
            limit = math.nan
        if not (match and math.isfinite(limit)):
            raise InputError(f"{text!r} is not a condition; write an outcome, then <, <=, > or >=, then a number")
        if match[1] not in outcomes:
            raise unknown("outcome", match[1], outcomes)
        return cls(match[1], match[2], limit)

    def holds(self, values: Any) -> Any:
        return COMPARISONS[self.comparison](values, self.limit)

    def shortfall(self, values: Any) -> Any:
        """How far values are from meeting the condition; 0 only where they do."""
        return np.where(self.holds(values), 0.0, np.maximum(np.abs(values - self.limit), 1e-12))

    def __str__(self) -> str:
        return f"{self.outcome} {self.comparison} {self.limit:.15g}"
