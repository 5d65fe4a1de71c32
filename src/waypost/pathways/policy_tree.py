"""A tree of a few conditions that picks the action with the least regret."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from waypost.model.spaces import Floats

LEVELS, ROOTS = 32, 24
"""The thresholds tried for each input, and the first conditions from which a tree is grown."""
LEAST_GAIN, LEAST_CASES = 0.02, 3
"""A condition must remove this share of the regret that no conditions leave, and have these cases on each side."""


class Split(NamedTuple):
    signal: int
    level: float
    below: "Split | int"
    above: "Split | int"


Tree = Split | int
Mask = NDArray[np.bool_]


def splits(tree: Tree) -> list[Split]:
    return [tree, *splits(tree.below), *splits(tree.above)] if isinstance(tree, Split) else []


def leaves(
    tree: Tree, path: tuple[tuple[Split, bool], ...] = ()
) -> Iterator[tuple[tuple[tuple[Split, bool], ...], int]]:
    """Each action, with the conditions on the way to it and whether they hold."""
    if not isinstance(tree, Split):
        yield path, tree
        return
    yield from leaves(tree.above, (*path, (tree, True)))
    yield from leaves(tree.below, (*path, (tree, False)))


def clauses(tree: Tree) -> list[tuple[dict[int, float], int]]:
    """The tree as cases to try in order: the levels that inputs must reach, and the action."""
    cases: list[tuple[dict[int, float], int]] = []
    for path, action in reversed(list(leaves(tree))):
        # A condition that fails on the way here needs no mention: an earlier case has taken all in which it holds.
        levels = dict(sorted((test[:2] for test, holds in path if holds), key=lambda test: test[1]))
        falls_through = (
            cases and cases[0][1] == action and all(levels.get(s, -np.inf) >= x for s, x in cases[0][0].items())
        )
        if not falls_through:
            cases.insert(0, (levels, action))
    return cases


def round_between(low: float, high: float) -> float:
    """A number with few digits that is above `low` and at most `high`."""
    middle = (low + high) / 2
    return next((each for digits in range(1, 17) if low < (each := float(f"{middle:.{digits}g}")) <= high), high)


def _levels(values: Floats) -> list[float]:
    """Round thresholds that part the values evenly, and more finely in the tails, where much may be at stake."""
    distinct = np.unique(values)
    shares = np.sin(np.linspace(0, np.pi / 2, LEVELS + 1)) ** 2
    edges = distinct if len(distinct) <= LEVELS else np.unique(np.quantile(values, shares, method="nearest"))
    return [round_between(low, high) for low, high in zip(edges.tolist(), edges[1:].tolist(), strict=False)]


class Grower:
    """Fits trees to the `regrets` [N, A] of taking each action in cases with the `inputs` [N, I]."""

    def __init__(self, inputs: Floats, regrets: Floats) -> None:
        self.inputs, self.regrets = inputs, regrets
        self.tests = [(signal, level) for signal, values in enumerate(inputs.T) for level in _levels(values)]
        holds = np.array([inputs[:, signal] >= level for signal, level in self.tests], float)
        self.holds = holds.reshape(len(self.tests), len(inputs))
        self.least = max(LEAST_GAIN * regrets.sum(0).min(), 1e-9 * regrets.max(1).sum())

    def trees(self, most: int) -> list[Tree]:
        """The best trees found with at most 0, 1, ... `most` conditions."""
        everyone = np.ones(len(self.inputs), bool)
        best: list[Tree] = [self._leaf(everyone)] * (most + 1)
        gains, separations = self._gains(everyone)
        # A first condition may gain nothing itself, yet part cases that a second one then tells apart.
        for test in dict.fromkeys([*self._leading(gains), *self._leading(separations)]) if most else ():
            tree: Tree = self._split(test, everyone)
            for size in range(1, most + 1):
                tree = self._grown(tree, everyone)[1] if size > 1 else tree
                if self._cost(candidate := self._refined(tree)) < self._cost(best[size]):
                    best[size:] = [min(each, candidate, key=self._cost) for each in best[size:]]
        return best

    def _leading(self, merits: Floats) -> list[int]:
        """The best test of each of the most promising inputs."""
        order = [test for test in np.argsort(-merits, kind="stable").tolist() if np.isfinite(merits[test])]
        firsts: dict[int, int] = {}
        for test in order:
            firsts.setdefault(self.tests[test][0], test)
        return list(firsts.values())[: ROOTS // 2]

    def _leaf(self, cases: Mask) -> int:
        return int(self.regrets[cases].sum(0).argmin())

    def _gains(self, cases: Mask) -> tuple[Floats, Floats]:
        """For each test among these cases: the regret that it removes, and the variance in regret that it explains."""
        columns = np.column_stack([self.regrets, np.ones(len(cases))]) * cases[:, None]
        above = self.holds @ columns
        below = columns.sum(0) - above
        usable = np.minimum(above[:, -1], below[:, -1]) >= LEAST_CASES
        gains = columns[:, :-1].sum(0).min() - above[:, :-1].min(1) - below[:, :-1].min(1)
        explained = sum((side[:, :-1] ** 2).sum(1) / np.maximum(side[:, -1], 1) for side in (above, below))
        # Rounded, so that ties do not hang on the order in which a library sums.
        return np.where(usable, gains.astype(np.float32), -np.inf), np.where(usable, np.float32(explained), -np.inf)

    def _split(self, test: int, cases: Mask) -> Split:
        holds = self.holds[test] > 0
        return Split(*self.tests[test], self._leaf(cases & ~holds), self._leaf(cases & holds))

    def _grown(self, tree: Tree, cases: Mask) -> tuple[float, Tree]:
        """The tree with the best further condition, and what that gains."""
        if not isinstance(tree, Split):
            gains = self._gains(cases)[0]
            test = int(gains.argmax())
            return (gains[test], self._split(test, cases)) if gains[test] > self.least else (0.0, tree)
        holds = self.inputs[:, tree.signal] >= tree.level
        (low, below), (high, above) = self._grown(tree.below, cases & ~holds), self._grown(tree.above, cases & holds)
        return (low, tree._replace(below=below)) if low >= high else (high, tree._replace(above=above))

    def _refined(self, tree: Tree) -> Tree:
        """The tree with the first condition that best chooses between its two branches as they stand."""
        if not isinstance(tree, Split):
            return tree
        saved = self.holds @ (self._regrets(tree.below) - self._regrets(tree.above))
        signal, level = self.tests[int(saved.astype(np.float32).argmax())]
        return tree._replace(signal=signal, level=level)

    def _regrets(self, tree: Tree) -> Floats:
        if not isinstance(tree, Split):
            return self.regrets[:, tree]
        return np.where(self.inputs[:, tree.signal] >= tree.level, self._regrets(tree.above), self._regrets(tree.below))

    def _cost(self, tree: Tree) -> float:
        return float(self._regrets(tree).sum() + self.least * len(splits(tree)))
