"""Evaluated candidates, and the ε-dominance archive of the best (Laumanns et al. 2002)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.analysis.fronts import non_dominated
from waypost.model.spaces import Floats

NO_OPERATOR = -1
END_SLACK = 3
"""An objective's very best is kept if it is within this many epsilons of a member in all the others."""


@dataclass(frozen=True)
class Members:
    """n candidates that have been evaluated."""

    genes: Floats
    """[n, V]."""
    values: Floats
    """[n, C]: the robust values of the objectives, then of any other constrained outcomes."""
    costs: Floats
    """[n, objectives], each to be minimised."""
    violation: Floats
    """[n]: how far each is from meeting the constraints."""
    origin: NDArray[np.intp]
    """[n]: the operator that made each or, once runs are merged, the run that found it."""

    def __len__(self) -> int:
        return len(self.genes)

    def __getitem__(self, index: Any) -> "Members":
        return Members(*(array[index] for array in vars(self).values()))

    def __add__(self, other: "Members") -> "Members":
        return Members(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


def compare(ours: Floats, theirs: Floats) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Whether our costs [objectives, ...] are nowhere higher than theirs, and whether nowhere lower."""
    no_higher, no_lower = ours[0] <= theirs[0], ours[0] >= theirs[0]
    for our, their in zip(ours[1:], theirs[1:], strict=True):
        no_higher &= our <= their
        no_lower &= our >= their
    return no_higher, no_lower


def _pairs(ours: Floats, theirs: Floats) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """`compare` for every pair [n, m] of the rows of two sets of costs."""
    return compare(ours.T[:, :, None], np.ascontiguousarray(theirs.T)[:, None])


def dominance(ours: Members, theirs: Members) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """For every pair [n, m], whether ours dominates and whether theirs does. A smaller violation comes first."""
    no_higher, no_lower = _pairs(ours.costs, theirs.costs)
    wins, loses = no_higher & ~no_lower, no_lower & ~no_higher
    if not (ours.violation.any() or theirs.violation.any()):
        return wins, loses
    gap = ours.violation[:, None] - theirs.violation
    return np.where(gap == 0, wins, gap < 0), np.where(gap == 0, loses, gap > 0)


class Archive:
    """One member for each box of size `epsilons` that no other box dominates; without epsilons, the exact front.

    Until a feasible candidate comes, it holds the nearest miss.
    """

    def __init__(self, epsilons: Floats | None) -> None:
        self.epsilons = epsilons
        self.members: Members
        self._ends: dict[int, Members] = {}
        self.progress = 0
        """ε-progress: how many times a new box has been taken, or the nearest miss has come nearer."""

    def __len__(self) -> int:
        return len(self.members) if self.progress else 0

    @property
    def feasible(self) -> bool:
        return bool(len(self) and self.members.violation[0] == 0)

    def add(self, candidates: Members) -> None:
        """Ends with the members that adding the candidates one at a time would."""
        if not len(candidates):
            return
        if candidates.violation.all():
            if not len(self) or candidates.violation.min() < self.members.violation[0]:
                self.members = candidates[[candidates.violation.argmin()]]
                self.progress += 1
            return
        rows = np.flatnonzero(candidates.violation == 0)
        self._note_ends(candidates, rows)
        boxes, distances = self._placed(candidates.costs[rows])
        order = np.argsort(distances, kind="stable")
        best = np.sort(order[non_dominated(boxes[order], -1)])  # which keeps the first in each box
        rows, boxes, distances = rows[best], boxes[best], distances[best]
        if not self.feasible:
            self.members = candidates[rows]
            self.progress += len(rows)
            return
        old_boxes, old_distances = self._placed(self.members.costs)
        covers, covered = _pairs(boxes, old_boxes)
        shared, rival = (same := covers & covered).any(1), same.argmax(1)
        accepted = np.where(shared, distances < old_distances[rival], ~covered.any(1))
        if accepted.any():
            self.members = self.members[~covers[accepted].any(0)] + candidates[rows[accepted]]
            self.progress += int((accepted & ~shared).sum())

    def front(self) -> Members:
        """The members, and the best of each objective: a box would trade a reliability of 1 for one of 0.999."""
        front = self.members
        if self.epsilons is None:
            return front
        for i, end in self._ends.items():
            near = (end.costs <= self.members.costs + END_SLACK * self.epsilons).all(1).any()
            if near and end.costs[0, i] < front.costs[:, i].min():
                front += end
        return front

    def _note_ends(self, candidates: Members, rows: NDArray[np.intp]) -> None:
        costs = candidates.costs[rows]
        for i, lowest in enumerate(costs.min(0).tolist()):
            if i in self._ends and lowest > self._ends[i].costs[0, i]:
                continue
            best = candidates[rows[np.lexsort((*costs.T[::-1], costs[:, i]))[:1]]]
            if i not in self._ends or (lowest, *best.costs[0]) < (self._ends[i].costs[0, i], *self._ends[i].costs[0]):
                self._ends[i] = best

    def _placed(self, costs: Floats) -> tuple[Floats, Floats]:
        """The boxes, and the squared distances from their best corners."""
        if self.epsilons is None:
            return costs, np.zeros(len(costs))
        scaled = costs / self.epsilons
        boxes = np.floor(scaled)
        return boxes, ((scaled - boxes) ** 2).sum(1)
