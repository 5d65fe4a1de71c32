"""What each action does from a situation, estimated from simulated cases like it.

Likeness is learnt: two situations are alike if a forest that predicts the actions' advantages puts them in the same
leaves (as in Meinshausen 2006). The forest is kept as plain arrays, so using it needs only NumPy.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waypost.model.spaces import Floats

TREES, LEAF_CASES = 48, 6
DOUBT = 0.5
"""The spread of an estimate over the trees, times this, is about its standard error."""
Integers = NDArray[Any]


def situations(observations: Floats, previous: Integers, counts: Integers) -> Floats:
    """What advice depends on, [..., D + 2A]: what is observed, the last action, and how often each has been taken."""
    last = previous[..., None] == np.arange(counts.shape[-1])
    return np.concatenate([observations, last, counts], -1, dtype=np.float32).astype(float)


@dataclass(frozen=True)
class Effects:
    """N cases at one step, and a forest of F nodes. A leaf is its own child."""

    outcomes: Floats
    """[N, A, K]: each case's run if it takes each action now and is advised from then on."""
    open: NDArray[np.bool_]
    """[N, A]: what the model allowed."""
    roots: Integers
    children: Integers
    """[F, 2]."""
    feature: Integers
    threshold: Floats
    advantage: Floats
    """[F, A]: the mean reward of each action over that of the average one."""
    leaves: Integers
    """[N, trees]: where the cases fall."""

    @classmethod
    def fit(cls, cases: Floats, outcomes: Floats, open_: NDArray[np.bool_], vector: Floats, seed: int) -> "Effects":
        """`cases` are `situations`, and the reward is the outcomes' product with `vector`."""
        from sklearn.ensemble import ExtraTreesRegressor

        rewards = outcomes @ vector
        advantages = rewards - rewards.mean(1, keepdims=True)
        spread = advantages.std() or 1.0
        # What is open counts as well, so that like cases also agree on that.
        targets = np.column_stack([advantages / spread, 4.0 * open_])
        leaf, tried = min(LEAF_CASES, max(1, len(cases) // 12)), min(cases.shape[1], max(cases.shape[1] // 2, 20))
        forest = ExtraTreesRegressor(TREES, min_samples_leaf=leaf, max_features=tried, random_state=seed)
        # The library takes a column that spans less than 1e-7 for a constant.
        low, span = cases.min(0), np.where(np.ptp(cases, axis=0) > 0, np.ptp(cases, axis=0), 1)
        trees = [each.tree_ for each in forest.fit((cases - low) / span, targets).estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        left, right, feature, threshold, value = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("children_left", "children_right", "feature", "threshold", "value")
        )
        children = np.where(left < 0, np.arange(len(left)), np.stack([left, right]) + np.repeat(roots, sizes)).T
        feature, advantage = feature.clip(0), value[:, : rewards.shape[1], 0] * spread
        leaves = forest.apply((cases - low) / span) + roots
        parts = children.astype(np.int32), feature.astype(np.int32), low[feature] + threshold * span[feature]
        return cls(
            outcomes.astype(np.float32), open_, roots, *parts, advantage.astype(np.float32), leaves.astype(np.int32)
        )

    def _fall(self, rows: Floats) -> Integers:
        nodes = np.broadcast_to(self.roots, (len(rows), len(self.roots)))
        while True:
            above = np.take_along_axis(rows, self.feature[nodes], 1) > self.threshold[nodes]
            if np.array_equal(lower := self.children[nodes, above.astype(int)], nodes):
                return nodes
            nodes = lower

    def scores(self, rows: Floats) -> Floats:
        """The expected advantage [n, A] of each action in each situation."""
        return np.asarray(self.advantage[self._fall(rows)].mean(1, dtype=float))

    def improved(self, rows: Floats, actions: Integers, allowed: NDArray[np.bool_]) -> Integers:
        """In each situation, the action [n] in hand, unless one of those `allowed` [n, A] is clearly better."""
        votes = self.advantage[self._fall(rows)].astype(float)
        leads = votes - np.take_along_axis(votes, actions[:, None, None], 2)
        sure = np.where(allowed, leads.mean(1) - DOUBT * leads.std(1), -np.inf)
        return np.where(sure.max(1) > 1e-6 * np.abs(votes).max((1, 2)), sure.argmax(1), actions)

    def likeness(self, row: Floats) -> Floats:
        """The weight [N] of each case in the estimate for one situation."""
        together = self.leaves == self._fall(row[None])
        return np.asarray((together / together.sum(0)).mean(1))

    @property
    def read(self) -> list[int]:
        """The parts of a situation that the forest looks at."""
        return list(np.unique(self.feature[self.children[:, 0] != np.arange(len(self.feature))]).tolist())
