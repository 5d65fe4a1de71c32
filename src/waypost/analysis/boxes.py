"""Boxes in the space of uncertainties, and how well they hold the failures.

Each of U inputs is cut into at most B bins whose edges are round numbers. A box is a bool [U, B] of the bins inside
it, so the limits that are printed are exactly the ones that were counted.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from waypost.files import limits
from waypost.model.spaces import Floats

Bools = NDArray[np.bool_]
Box = Bools
BINS = 400
CATEGORIES = 200
WORTH_A_LIMIT, WORTH_A_DIGIT = 0.005, 0.002
"""What each must add to a box's score to be worth reading."""
LEVEL, PLACES = 0.02, 10
"""The risk of a box that is only chance, and about how many independent places a limit has to choose from."""


@dataclass(frozen=True)
class Axis:
    """One input. Bin i holds the category `labels[i]`, or the numbers from `edges[i - 1]` to below `edges[i]`."""

    name: str
    unit: str
    edges: Floats
    labels: Sequence[str] = ()
    whole: bool = False

    @property
    def size(self) -> int:
        return len(self.labels) or len(self.edges) + 1


def binned(column: "pd.Series[Any]", unit: str, ordered: bool) -> tuple[Axis, NDArray[Any]]:
    """A column's axis and its rows' bins. No outcome is looked at."""
    if not ordered:
        codes, labels = pd.factorize(column, sort=isinstance(column.dtype, pd.CategoricalDtype))
        limits.within(len(labels), CATEGORIES, f"categories of {column.name}")
        return Axis(str(column.name), unit, np.empty(0), [str(label) for label in labels]), codes
    values = column.to_numpy(float)
    ranked = np.sort(values)
    marks = ranked[np.append(True, np.diff(ranked) > 0)]
    whole = bool((marks == np.floor(marks)).all())
    if len(marks) > BINS:
        marks = np.unique(ranked[np.linspace(0, len(ranked) - 1, BINS).astype(int)])
    edges = _roundest(marks[:-1], marks[1:])
    return Axis(str(column.name), unit, edges, whole=whole), np.searchsorted(edges, values, "right")


def _roundest(low: Floats, high: Floats) -> Floats:
    """The numbers with the fewest digits that are above `low` and at most `high`."""
    edges = high.copy()
    if len(edges):
        coarsest = -int(np.ceil(np.log10(max(-low[0], high[-1]))))
        for digits in range(min(1 - int(np.floor(np.log10((high - low).min()))), 22), coarsest - 1, -1):
            rounded = np.round((low + high) / 2, digits)
            edges = np.where((rounded > low) & (rounded <= high), rounded, edges)
    return edges


class Limit(NamedTuple):
    """One side of a box on one input: "low", "high" or "among"."""

    axis: int
    side: str


@dataclass(frozen=True)
class Cases:
    """n runs: the bins [U, n] of their inputs, and whether each failed [n]."""

    axes: Sequence[Axis]
    bins: NDArray[np.int32]
    failed: Bools

    def __len__(self) -> int:
        return len(self.failed)

    def __getitem__(self, rows: Bools) -> "Cases":
        return replace(self, bins=self.bins.compress(rows, 1), failed=self.failed[rows])

    @property
    def everything(self) -> Box:
        """The box without limits."""
        sizes = np.array([axis.size for axis in self.axes])
        return np.arange(sizes.max()) < sizes[:, None]

    def inside(self, box: Box) -> Bools:
        rows = np.ones(len(self), bool)
        for i in np.flatnonzero((box != self.everything).any(1)):
            rows &= box[i].take(self.bins[i])
        return rows

    def count(self, box: Box) -> tuple[int, int]:
        """The failures and the runs in a box."""
        rows = self.inside(box)
        return int(np.count_nonzero(rows & self.failed)), int(np.count_nonzero(rows))

    def along(self, box: Box, axis: int) -> NDArray[np.intp]:
        """The failures and the runs [2, bins] in each bin of one input, within the box's limits on the others."""
        free = box.copy()
        free[axis] = self.everything[axis]
        rows, size = self.inside(free), self.axes[axis].size
        return np.array([np.bincount(self.bins[axis, some], minlength=size) for some in (rows & self.failed, rows)])

    def score(self, failures: Any, runs: Any, density: float | None = None) -> Any:
        """How good boxes with these counts are: the correlation between being inside and failing.

        With a `density` to reach, boxes that reach it come first, by their coverage, and the others by their density.
        """
        failures, runs, n, total = np.asarray(failures, float), np.asarray(runs, float), len(self), self.failed.sum()
        if density is not None:
            reached = failures / np.maximum(runs, 1)
            return np.where(reached >= density, 1 + failures / total, reached)
        return (n * failures - runs * total) / np.sqrt(np.maximum(runs * (n - runs) * total * (n - total), 1))

    def limits(self, box: Box) -> Iterator[tuple[Limit, Box]]:
        """Each limit of a box, and the box without it."""
        everything = self.everything
        for i in np.flatnonzero((box != everything).any(1)).tolist():
            size, held = self.axes[i].size, np.flatnonzero(box[i])
            sides = {"low": slice(held[0]), "high": slice(held[-1], size)}
            for side, bins in ({"among": slice(size)} if self.axes[i].labels else sides).items():
                if not box[i, bins].all():
                    wider = box.copy()
                    wider[i, bins] = True
                    yield Limit(i, side), wider

    def p_value(self, box: Box, wider: Box) -> float:
        """Fisher's exact test of whether runs in `box` fail more often than the others in `wider`."""
        from scipy.stats import hypergeom

        (failures, runs), (all_failures, all_runs) = self.count(box), self.count(wider)
        return float(hypergeom.sf(failures - 1, all_runs, all_failures, runs)) if all_runs else 1.0

    def pruned(self, box: Box, density: float | None = None) -> Box:
        """Drop, weakest first, the limits that add little or that chance explains, given how many could be tried."""
        sides = 2 * len(self.axes)
        while True:
            score = self.score(*self.count(box), density)
            costs = [(score - self.score(*self.count(wider), density), wider) for _, wider in self.limits(box)]
            costs.sort(key=lambda pair: pair[0])
            lucky = self.p_value(box, self.everything) > LEVEL / math.comb(sides, len(costs)) / PLACES ** len(costs)
            for cost, wider in costs:
                if lucky or cost < WORTH_A_LIMIT or self.p_value(box, wider) > LEVEL / sides:
                    box = wider
                    break
            else:
                return box

    def rounded(self, box: Box, density: float | None = None) -> Box:
        """Move each limit on a number to the roundest place that is about as good, and of those to the middle one."""
        for (i, side), _ in list(self.limits(box)):
            if side == "among":
                continue
            axis, (first, last) = self.axes[i], np.flatnonzero(box[i])[[0, -1]]
            sums = np.pad(self.along(box, i).cumsum(1), ((0, 0), (1, 0)))
            # Edge e lies between the bins e and e + 1.
            edges = np.arange(last) if side == "low" else np.arange(first, axis.size - 1)
            failures, runs = (
                sums[:, [last + 1]] - sums[:, edges + 1] if side == "low" else sums[:, edges + 1] - sums[:, [first]]
            )
            slack = 0 if axis.whole else WORTH_A_DIGIT
            good = edges[self.score(failures, runs, density) >= self.score(*self.count(box), density) - slack]
            edge = min(good, key=lambda e: (_decimals(float(axis.edges[e])), abs(e - good.mean())))
            box, bins = box.copy(), np.arange(box.shape[1])
            box[i] = (bins > edge) & (bins <= last) if side == "low" else (bins >= first) & (bins <= edge)
        return box


def _decimals(number: float) -> float:
    """The place of the last digit that is not 0: 1 for 2.5, and -1 for 20."""
    return -int(Decimal(str(number)).normalize().as_tuple().exponent) if number else -math.inf
