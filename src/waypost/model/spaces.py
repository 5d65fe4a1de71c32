"""The ranges of uncertainties and levers.

Inside Waypost every value is a float *code*: a number stands for itself, and a choice for its position.
"""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from waypost.errors import InputError, unknown

Floats = NDArray[np.float64]
TRUTHS = {"true": True, "yes": True, "false": False, "no": False}


@dataclass(frozen=True)
class Real:
    """A real number from `low` to `high`.

    `train` narrows the range for training. It is sampled evenly, evenly in the logarithm with `log`, or from a frozen
    SciPy `distribution` cut to the range. `nominal` defaults to the median of the training range.
    """

    low: float
    high: float
    _: KW_ONLY
    nominal: Any = None
    train: tuple[float, float] | None = None
    unit: str = ""
    log: bool = False
    distribution: Any = None

    discrete: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not (math.isfinite(self.low) and math.isfinite(self.high) and self.low <= self.high):
            raise InputError(f"the range {self.low} to {self.high} must be finite, with its low end first")
        if self.log and (self.low <= 0 or self.distribution is not None):
            raise InputError("log=True needs a range above 0 and no distribution")
        if self.train is not None:
            if len(self.train) != 2 or self.encode(self.train[0]) > self.encode(self.train[1]):
                raise InputError(f"train={self.train} must be a low and a high end")
            object.__setattr__(self, "train", tuple(self.train))
        code = self.from_unit(np.array([0.5]), training=True)[0] if self.nominal is None else self.encode(self.nominal)
        object.__setattr__(self, "nominal", self.decode(code))

    def bounds(self, training: bool = False) -> tuple[float, float]:
        """The lowest and highest code."""
        return self.train if training and self.train else (self.low, self.high)

    def from_unit(self, unit: Floats, training: bool = False) -> Floats:
        """The codes at the quantiles `unit`, each in [0, 1]."""
        low, high = self.bounds(training)
        top = high + self.discrete
        if self.distribution is not None:
            below = low - self.discrete if hasattr(self.distribution, "pmf") else low
            ends = self.distribution.cdf([below, high if hasattr(self.distribution, "pmf") else top])
            if not ends[0] < ends[1]:
                raise InputError(f"the distribution has no weight from {low} to {high}; widen the range")
            codes = self.distribution.ppf(ends[0] + unit * (ends[1] - ends[0]))
        else:
            codes = low * (top / low) ** unit if self.log else low + unit * (top - low)
        return np.asarray(np.clip(np.floor(codes) if self.discrete else codes, low, high), dtype=float)

    def holds(self, codes: Floats) -> NDArray[np.bool_]:
        return np.asarray(
            (codes >= self.low) & (codes <= self.high) & ((codes == np.floor(codes)) | (not self.discrete))
        )

    def encode(self, value: Any) -> float:
        """The code of a value, or of its text."""
        try:
            code = float(value)
        except (TypeError, ValueError):
            code = math.nan
        if not self.holds(np.array(code)):
            kind = "whole number" if self.discrete else "number"
            raise InputError(f"{value!r} is out of range; give a {kind} from {self.low:g} to {self.high:g}")
        return code

    def decode(self, code: float) -> Any:
        return int(code) if self.discrete else float(code)

    def values(self, codes: Floats) -> list[Any]:
        """Many codes as the values that a model receives."""
        return list(self.column(codes).tolist())

    def column(self, codes: Floats) -> Any:
        """Many codes as a column for a table."""
        return np.asarray(codes, dtype=np.int64 if self.discrete else np.float64)

    def grid(self, points: int) -> Floats:
        """At most `points` codes, spread evenly from end to end."""
        codes = (np.geomspace if self.log else np.linspace)(self.low, self.high, points)
        return np.unique(np.round(codes) if self.discrete else codes).astype(float)


@dataclass(frozen=True)
class Integer(Real):
    """A whole number from `low` to `high`, both included."""

    discrete: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low % 1 or self.high % 1:
            raise InputError(f"the ends {self.low} and {self.high} of an Integer must be whole numbers")


@dataclass(frozen=True)
class Choice:
    """One of some `options`, which have no order. `train` keeps to some of them; `nominal` defaults to the first."""

    options: Sequence[Any]
    _: KW_ONLY
    nominal: Any = None
    train: Sequence[Any] | None = None
    unit: str = ""

    discrete: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if isinstance(self.options, str):
            raise InputError(f"a Choice takes a list of options, such as [{self.options!r}, ...]")
        object.__setattr__(self, "options", tuple(self.options))
        if not self.options or len(set(self.labels)) < len(self.options):
            raise InputError(f"a Choice needs one or more distinct options, not {list(self.options)}")
        if self.train is not None:
            object.__setattr__(self, "train", tuple(self.decode(self.encode(each)) for each in self.train))
        nominal = (self.train or self.options)[0] if self.nominal is None else self.nominal
        object.__setattr__(self, "nominal", self.decode(self.encode(nominal)))

    @property
    def labels(self) -> list[str]:
        return [str(getattr(option, "__name__", option)) for option in self.options]

    def bounds(self, training: bool = False) -> tuple[float, float]:
        return 0, len(self.options) - 1

    def from_unit(self, unit: Floats, training: bool = False) -> Floats:
        codes = np.array([self.encode(each) for each in (training and self.train) or self.options])
        return np.asarray(codes[np.minimum((unit * len(codes)).astype(int), len(codes) - 1)])

    def encode(self, value: Any) -> float:
        """The position of an option, given as itself or as text in any letter case."""
        text = str(getattr(value, "__name__", value))
        if text in self.labels:
            return float(self.labels.index(text))
        folded = text.strip().casefold()
        alike = [code for code, label in enumerate(self.labels) if label.strip().casefold() == folded]
        if not alike:
            try:
                number = TRUTHS[folded] if folded in TRUTHS else float(folded)
            except ValueError:
                number = math.nan
            alike = [code for code, each in enumerate(self.options) if np.isscalar(each) and each == number]
        if len(alike) != 1:
            raise unknown("choice", value, self.labels)
        return float(alike[0])

    def decode(self, code: float) -> Any:
        return self.options[int(code)]

    def values(self, codes: Floats) -> list[Any]:
        return [self.options[code] for code in codes.astype(int).tolist()]

    def column(self, codes: Floats) -> Any:
        """Numbers and booleans keep their type; anything else is a categorical of labels."""
        import pandas as pd

        positions = np.asarray(codes).astype(int)
        kinds = {np.asarray(each).dtype.kind if np.isscalar(each) else "O" for each in self.options}
        if kinds <= set("iuf") or kinds == {"b"}:
            return np.array(self.options)[positions]
        return pd.Categorical.from_codes(positions, pd.Index(self.labels))

    def grid(self, points: int) -> Floats:
        return np.arange(len(self.options), dtype=float)


Space = Real | Choice
