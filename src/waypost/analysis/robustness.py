"""Robustness measures: one number for how a policy does across scenarios (McPhail et al. 2018 survey them)."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from waypost.errors import InputError, at, unknown
from waypost.files.runs import RunSource, read_runs
from waypost.model.outcomes import Outcome
from waypost.model.spaces import Floats

Function = Callable[[Floats], float]
"""A user's own measure: from one policy's values in every scenario to a number that points the outcome's way."""
MeasureLike = str | Function
DEFAULT_MEASURE = "worst-decile"


def _percentile(values: Floats, percent: float) -> Floats:
    """As `np.percentile` along the rows, which takes ten times as long on a search's small batches."""
    ordered, place = np.sort(values), percent / 100 * (values.shape[1] - 1)
    below, above = ordered[:, math.floor(place)], ordered[:, math.ceil(place)]
    return np.asarray(below + (above - below) * (place % 1))


def _worst(values: Floats, sign: int, percent: float) -> Floats:
    return sign * _percentile(sign * values, percent)


def _cvar(values: Floats, sign: int, percent: float) -> Floats:
    """The mean of the worst `percent`; the scenario on the edge counts in part."""
    weights = np.clip(max(percent / 100 * values.shape[1], 1) - np.arange(values.shape[1]), 0, 1)
    return np.asarray(sign * (np.sort(sign * values) * weights).sum(1) / weights.sum())


def _median_iqr(values: Floats, sign: int, _: float) -> Floats:
    """Median x (interquartile range + 1) where that makes spread a penalty, and otherwise the quotient."""
    median, factor = _percentile(values, 50), _percentile(values, 75) - _percentile(values, 25) + 1
    return np.where(sign * median < 0, median * factor, median / factor)


class Kind(NamedTuple):
    compute: Callable[[Floats, int, float], Any]
    """From values [P, S], their sign and the number in brackets to [P]."""
    default: float | None = 0.0
    """The number when the name gives none; None if it must give one."""
    limits: tuple[float, float] | None = None
    """The number's range; None if the name takes no number."""


PERCENT = (0.0, 100.0)
KINDS = {
    "mean": Kind(lambda values, sign, _: values.mean(1)),
    "median": Kind(lambda values, sign, _: _percentile(values, 50)),
    "best": Kind(lambda values, sign, percent: _worst(values, -sign, percent), 0, PERCENT),
    "worst": Kind(_worst, 0, PERCENT),
    "worst-decile": Kind(_worst, 10),
    "percentile": Kind(lambda values, sign, percent: _percentile(values, percent), None, PERCENT),
    "cvar": Kind(_cvar, 10, PERCENT),
    "domain": Kind(lambda values, sign, level: (sign * values >= sign * level).mean(1), None, (-math.inf, math.inf)),
    "regret": Kind(_worst, 0, PERCENT),
    "mean-variance": Kind(lambda values, sign, k: values.mean(1) - sign * k * values.std(1), 1, (0, math.inf)),
    "median-iqr": Kind(_median_iqr),
}


@dataclass(frozen=True)
class Measure:
    name: str
    kind: str | Function
    number: float = 0.0

    @classmethod
    def parse(cls, measure: MeasureLike) -> "Measure":
        """A name such as "mean", "cvar(5)" or "p90", a function, or "file.py:function"."""
        if callable(measure):
            return cls(getattr(measure, "__name__", "function"), measure)
        if not isinstance(measure, str):
            raise InputError(f'{measure!r} is not a robustness measure; give a name such as "mean", or a function')
        if ".py:" in measure:
            from waypost.model.loading import load_object

            if not callable(function := load_object(measure)):
                raise InputError(f"{measure} is not a function; name one that turns an array of values into a number")
            return cls.parse(function)
        text = re.sub(r"^p([\d.]+)$", r"percentile(\1)", measure.strip().casefold())
        name, bracket, rest = (part.strip() for part in text.partition("("))
        if name not in KINDS:
            raise unknown("robustness measure", name, KINDS)
        _, number, limits = KINDS[name]
        if bracket and limits is None:
            raise InputError(f"the measure {name!r} takes no number; remove the brackets")
        if limits and (bracket or number is None):
            try:
                number = float(rest.removesuffix(")").removesuffix("%"))
            except ValueError:
                number = math.nan
            if not (math.isfinite(number) and limits[0] <= number <= limits[1]):
                what = {"domain": "the level that is good enough", "mean-variance": "a weight of 0 or more"}
                raise InputError(f"write {measure!r} as {name}(x), where x is {what.get(name, 'from 0 to 100')}")
        return cls(measure, name, number or 0.0)

    def sign(self, outcome_sign: int) -> int:
        """Which way the measure is better: a share of scenarios up, regret down, and all else as its outcome."""
        return 1 if self.kind == "domain" else -1 if self.kind == "regret" else outcome_sign

    @property
    def in_outcome_terms(self) -> bool:
        """Whether the value is a level of the outcome, and not a share of scenarios or a regret."""
        return self.kind not in ("domain", "regret")

    def __call__(self, values: Floats, sign: int, best: Floats | None = None) -> Floats:
        """The robustness [P] of an outcome's `values` [P, S]; `sign` is +1 if more of it is better and -1 if less is.

        Regret is the shortfall from `best` [S], which is by default the best of these policies in each scenario.
        """
        values = np.ascontiguousarray(values, float)  # a row's sum must not depend on the layout of its batch
        if not isinstance(self.kind, str):
            return np.array([self._own(self.kind, row.copy()) for row in values])
        if self.kind == "regret":
            values, sign = sign * ((best_of(values, sign) if best is None else best) - values), -1
        return np.asarray(KINDS[self.kind].compute(values, sign, self.number) + 0.0)  # adding 0 turns -0 into 0

    def _own(self, function: Function, values: Floats) -> float:
        try:
            value = float(np.asarray(function(values), float).item())
        except Exception as error:
            cause = f"failed with {type(error).__name__}: {error}"
        else:
            if math.isfinite(value):
                return value
            cause = f"returned {value}"
        raise InputError(f"the measure {self.name} {cause}; it must turn an array of values into one finite number")


def best_of(values: Floats, sign: int) -> Floats:
    """The best of the `values` [P, S] in each scenario."""
    return np.asarray(values.max(0) if sign > 0 else values.min(0))


def _sign(direction: Any) -> int:
    if isinstance(direction, Outcome) and direction.sign:
        return direction.sign
    if direction in (1, -1):
        return int(direction)
    if str(direction).casefold() in ("min", "minimize", "minimise", "max", "maximize", "maximise"):
        return 1 if str(direction).casefold().startswith("max") else -1
    raise InputError(f'{direction!r} is not a direction; give "min" or "max"')


def robustness(
    runs: RunSource,
    outcomes: Mapping[str, Any],
    measure: MeasureLike | Mapping[str, MeasureLike] = DEFAULT_MEASURE,
) -> pd.DataFrame:
    """The robustness of each policy in a table of runs, as a row for each policy and a column for each outcome.

    `runs` is a table, its file or an EMA Workbench archive. It has a column for each outcome, `policy` if there are
    several, and for regret `scenario`. `outcomes` maps names to "min" or "max", or is a model's `outcomes`. `measure`
    is one for all, or a mapping that gives each outcome its own.
    """
    if not isinstance(outcomes, Mapping):
        raise InputError('outcomes must give each a direction, such as {"cost": "min", "supply": "max"}')
    outcomes = {name: each for name, each in outcomes.items() if not isinstance(each, Outcome) or each.sign}
    measures = measure if isinstance(measure, Mapping) else dict.fromkeys(outcomes, measure)
    runs = read_runs(runs, list(outcomes))
    runs = runs.reset_index([name for name in runs.index.names if name and name not in runs])
    runs = runs if "policy" in runs else runs.assign(policy="all")
    keys = [name for name in ("set", "method") if name in runs and runs[name].nunique() > 1] + ["policy"]
    for name in measures.keys() - outcomes.keys():
        raise unknown("outcome", name, outcomes)
    for name in set(measures) - set(runs):
        raise unknown("column", name, runs)
    if runs.empty or not measures:
        raise InputError("there is nothing to measure; give one or more runs and outcomes")
    columns = {}
    for name, each in measures.items():
        with at(name):
            columns[name] = _by_policy(runs, keys, name, Measure.parse(each), _sign(outcomes[name]))
    return pd.DataFrame(columns)


def _by_policy(runs: pd.DataFrame, keys: list[str], name: str, measure: Measure, sign: int) -> "pd.Series[float]":
    values = pd.to_numeric(runs[name], errors="coerce").astype(float).reset_index(drop=True)
    for row in np.flatnonzero(~np.isfinite(values.to_numpy()))[:1].tolist():
        raise InputError(f"row {runs.index[row]} holds {runs[name].iloc[row]}; give a finite number")

    def grouped(series: "pd.Series[float]", names: list[str]) -> Any:
        return series.groupby([runs[key].reset_index(drop=True) for key in names], sort=False, dropna=False)

    if measure.kind == "regret":
        if "scenario" not in runs:
            raise InputError("regret compares policies in the same scenario; add a `scenario` column")
        best = grouped(values, [key for key in keys if key == "set"] + ["scenario"])
        values = values - best.transform("max" if sign > 0 else "min")
    result: pd.Series[float] = grouped(values, keys).agg(
        lambda some: measure(some.to_numpy()[None], sign, np.zeros(1))[0]
    )
    return result
