"""Choosing which plans of named actions are worth simulating, by how like plans have done.

Names have no order, so no operator can take a small step in a good direction. Kernel regression on the number of steps
that two plans share supplies that sense of direction. It only picks candidates: every result is simulated.
"""

import numpy as np
from numpy.typing import NDArray

from waypost.model.spaces import Floats
from waypost.search.archive import Archive, Members
from waypost.search.goals import Goals
from waypost.search.variables import Variables

SURPLUS = 5
"""The children that are bred for each one that is simulated."""
BLIND = 0.1
"""The share of a generation that is taken without a forecast, in case the forecast misleads."""
LONGEST = 32
"""Longer plans differ in too many ways for a few hundred others to say much about them."""
RECENT, ELITE, RIDGE, PIECE = 1000, 300, 1e-4, 500


def suits(variables: Variables) -> bool:
    return bool(variables.named.all()) and len(variables) <= LONGEST


def _likeness(ours: Floats, theirs: Floats) -> Floats:
    length = ours.shape[1]
    differences = sum((ours[:, None, v] != theirs[:, v]).view(np.uint8) for v in range(length))
    return np.asarray(np.exp(-np.arange(length + 1) / length)[differences])


def promising(candidates: Floats, count: int, recent: Members, archive: Archive, goals: Goals) -> NDArray[np.intp]:
    """Of candidates [n, V] in random order, the rows of the `count` that seem to reach furthest past the archive."""
    known = recent + archive.members[:: -(-len(archive) // ELITE)]
    mean = known.values.mean(0)
    weights = np.linalg.solve(_likeness(known.genes, known.genes) + RIDGE * np.eye(len(known)), known.values - mean)
    front = archive.members.costs
    scale = np.maximum(np.ptp(front, axis=0), 0 if archive.epsilons is None else archive.epsilons)
    reach, violation = np.empty((2, len(candidates)))
    for start in range(0, len(candidates), PIECE):
        piece = slice(start, start + PIECE)
        values = mean + _likeness(candidates[piece], known.genes) @ weights
        # The additive ε-indicator: how far a candidate could fall back in every objective before a member covered it.
        gains = (front / scale).T[:, None] - (goals.costs(values) / scale).T[:, :, None]
        reach[piece], violation[piece] = gains.max(0).min(1), goals.violation(values)
    blind = int(BLIND * count)
    # Rounding hides the last digits, which depend on how many threads the linear algebra used.
    order = np.lexsort((-reach.astype(np.float32).round(4), violation.astype(np.float32)))
    return np.concatenate([np.arange(min(blind, len(candidates))), order[order >= blind]])[:count]
