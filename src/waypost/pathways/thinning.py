"""Choosing the few pathways that stand for a front."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from waypost.analysis.fronts import hypervolume, reference_point
from waypost.model.spaces import Floats
from waypost.simulation.method import Solution

SWAP_ROUNDS = 3
SWAP_WORK = 3000
"""Swapping is skipped when a round of it would take more hypervolumes than this."""


@dataclass(frozen=True)
class Front:
    """Points [n, objectives], which way each objective is better, and the hypervolume's reference point."""

    points: Floats
    signs: Floats
    reference: Floats

    @classmethod
    def around(cls, points: Floats, signs: Floats) -> "Front":
        return cls(points, signs, reference_point(points, signs))

    @classmethod
    def of(cls, solution: Solution) -> "Front | None":
        """The robust values that a search found, in the order of its policies; None if it is not a search's."""
        facts = solution.facts
        if "front" not in solution.tables or "reference" not in facts:
            return None
        names = list(facts["objectives"])
        points = solution.tables["front"].set_index("policy").loc[list(solution.policy.names), names].to_numpy(float)
        signs, reference = (np.array([facts[part][name] for name in names], float) for part in ("signs", "reference"))
        return cls(points, signs, reference)

    def volume(self, rows: Sequence[int]) -> float:
        return hypervolume(self.points[list(rows)], self.signs, self.reference)

    def lost(self, rows: Sequence[int]) -> float:
        """The share of the hypervolume that goes when only these rows are kept."""
        whole = self.volume(range(len(self.points)))
        return max(0.0, 1 - self.volume(rows) / whole) if whole > 0 else 0.0

    def thinned(self, count: int, keep: Sequence[int] = ()) -> list[int]:
        """`count` rows, among them `keep`, with much hypervolume: added greedily, then improved by swaps."""
        everything = range(len(self.points))
        if count >= len(everything):
            return list(everything)

        def best_addition(rows: list[int]) -> int:
            return max((row for row in everything if row not in rows), key=lambda row: self.volume([*rows, row]))

        chosen = list(dict.fromkeys(keep))[:count]
        kept = len(chosen)
        while len(chosen) < count:
            chosen.append(best_addition(chosen))
        for _ in range(SWAP_ROUNDS if count * len(everything) <= SWAP_WORK else 0):
            before = list(chosen)
            for place in range(kept, count):
                chosen[place] = best_addition(chosen[:place] + chosen[place + 1 :])
            if chosen == before:
                break
        return sorted(chosen)
