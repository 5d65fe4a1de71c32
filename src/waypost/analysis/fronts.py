"""Pareto fronts of points [n, objectives]. `signs` has +1 where more is better and -1 where less is."""

import moocore
import numpy as np
from numpy.typing import ArrayLike, NDArray

from waypost.model.spaces import Floats

EXACT_WORK = 3e7
"""Past 4 objectives the exact hypervolume of n points takes up to n^(objectives - 2) steps; this many are allowed."""
DIRECTIONS = 20_000


def _costs(points: ArrayLike, signs: ArrayLike) -> Floats:
    return np.asarray(-np.asarray(signs) * np.asarray(points, float))


def non_dominated(points: ArrayLike, signs: ArrayLike) -> NDArray[np.bool_]:
    """Which points no other beats. Of equal points, only the first is kept."""
    costs = _costs(points, signs)
    if len(costs) == 0 or costs.shape[1] == 1:
        return np.asarray(np.arange(len(costs)) == (costs.argmin() if len(costs) else 0))
    return np.asarray(moocore.is_nondominated(costs))


def hypervolume(points: ArrayLike, signs: ArrayLike, reference: ArrayLike) -> float:
    """The volume that the points dominate, up to the `reference`, which is in the objectives' own signs.

    It is exact unless there are many points in five or more objectives, and then it is a repeatable estimate.
    """
    corner = _costs(reference, signs)
    costs = _costs(np.reshape(points, (-1, len(corner))), signs)
    costs = costs[(costs < corner).all(1)]
    if not len(costs):
        return 0.0
    if len(corner) <= 4 or len(costs) <= max(10, EXACT_WORK ** (1 / (len(corner) - 2))):
        return float(moocore.hypervolume(costs, ref=corner))
    # The estimate looks in evenly spread directions, so the objectives need one scale.
    extent = corner - costs.min(0)
    return float(moocore.hv_approx((costs - corner) / extent, ref=0, nsamples=DIRECTIONS) * extent.prod())


def reference_point(points: ArrayLike, signs: ArrayLike, least: ArrayLike = 0.0) -> Floats:
    """A point just worse than all: past the worst of each objective by a tenth of its range, or by `least`."""
    costs = _costs(points, signs)
    margin = np.maximum(np.ptp(costs, axis=0) / 10, least)
    return _costs(costs.max(0) + np.where(margin > 0, margin, 1), signs)
