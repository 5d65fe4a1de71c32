"""PRIM: Friedman and Fisher (1999), "Bump hunting in high-dimensional data".

Peeling works on counts by bin, from which the peeled runs are subtracted, so it reads each run only twice.
"""

import numpy as np
from numpy.typing import NDArray

from waypost.analysis.boxes import Box, Cases


def _histograms(cases: Cases, rows: NDArray[np.intp], width: int) -> NDArray[np.intp]:
    """The failures and the runs in each bin, [2, U, B]."""
    inputs = len(cases.axes)
    cells = cases.bins.take(rows, 1) + (width * np.arange(inputs))[:, None] + inputs * width * ~cases.failed[rows]
    counts = np.bincount(cells.ravel(), minlength=2 * inputs * width).reshape(2, inputs, width)
    counts[1] += counts[0]
    return counts


def peel(cases: Cases, share: float) -> list[Box]:
    """Ever smaller and denser boxes. Each step takes off about `share` of the runs at one side, or one category."""
    box, rows = cases.everything, np.arange(len(cases))
    counts, trajectory = _histograms(cases, rows, box.shape[1]), [box]
    bins, named = np.arange(box.shape[1]), np.array([[bool(axis.labels)] for axis in cases.axes])
    fewest = max(5, cases.failed.sum() // 20)
    while True:
        failures, runs = counts[:, 0].sum(1)
        below = counts.cumsum(2)
        above = below[..., -1:] - below + counts
        slices = np.stack([below, above, counts], 1)  # [2, 3, U, B]: what each way of peeling at each bin takes off
        enough = max(1, share * runs)
        offered = np.stack(
            [
                ~named & (bins == (below[1] < enough).sum(1, keepdims=True)),
                ~named & (bins == (above[1] >= enough).sum(1, keepdims=True) - 1),
                named & (counts[1] > 0),
            ]
        )
        candidates = np.argwhere(offered & (runs - slices[1] >= fewest))
        lost, taken = slices[:, *candidates.T]
        # The gain in density for each run taken off, which keeps a coarse input from winning by the size of its slices.
        gain = ((failures - lost) / (runs - taken) - failures / runs) / taken
        if not (gain > 0).any():
            return trajectory
        way, i, at = candidates[gain.argmax()]
        box = box.copy()
        box[i, (bins <= at, bins >= at, bins == at)[way]] = False
        stays = box[i].take(cases.bins[i].take(rows))
        counts -= _histograms(cases, rows[~stays], len(bins))
        rows = rows[stays]
        trajectory.append(box)


def paste(cases: Cases, box: Box, density: float | None) -> Box:
    """Move each limit to its best place given the others, until none moves. This undoes what peeling overshot."""
    everything, best, moved = cases.everything, cases.score(*cases.count(box), density), True
    while moved:
        moved = False
        for i in np.flatnonzero((box != everything).any(1)).tolist():
            size, counts = cases.axes[i].size, cases.along(box, i)
            order = np.arange(size)
            if cases.axes[i].labels:  # the best set of categories is a run of them in order of density
                order = np.argsort(counts[0] / np.maximum(counts[1], 1), kind="stable")
            sums = np.pad(counts[:, order].cumsum(1), ((0, 0), (1, 0)))
            low, high = np.triu_indices(size + 1, 1)
            failures, runs = sums[:, high] - sums[:, low]
            scores = cases.score(failures, runs, density)
            if scores.max() > best:
                box, best, moved = box.copy(), scores.max(), True
                box[i] = False
                box[i, order[low[scores.argmax()] : high[scores.argmax()]]] = True
    return box


def find_box(cases: Cases, share: float, density: float | None) -> tuple[Box, list[Box]]:
    """The best box of the trajectory, pasted and without needless limits, and the trajectory."""
    trajectory = peel(cases, share)
    box = max(trajectory, key=lambda box: float(cases.score(*cases.count(box), density)))
    box = cases.pruned(paste(cases, box, density), density)
    return cases.pruned(paste(cases, box, density), density), trajectory
