"""Small threshold trees, which read as rules (Herman and Giuliani 2018)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from waypost.model.simulator import Array, Leaves
from waypost.model.spaces import Choice, Floats
from waypost.model.spec import ACTION, Spec
from waypost.simulation.policy import Arrays, Policy, Rule, View


def input_names(spec: Spec) -> list[str]:
    """All that a closed-loop rule can see: the observations, then the number of the step, from 1."""
    return [*spec.observations, "step number" if "step" in spec.observations else "step"]


def seen(view: View, position: int) -> Array:
    """The input at a position among `input_names`, which broadcasts to [P, S]."""
    return view.observation[..., position] if position < len(view.spec.observations) else view.t + 1


@dataclass(frozen=True)
class Tree(Rule):
    """A complete binary tree of N splits, stored level by level.

    Split n goes on to 2n + 1 if the input `inputs[arrays["input"][p, n]]` is below `arrays["threshold"][p, n]`, and
    otherwise to 2n + 2. `arrays["leaves"]` [P, N + 1, L] holds the action codes.
    """

    inputs: tuple[int, ...]

    def act(self, arrays: Arrays, memory: Leaves, view: View) -> tuple[Array, Leaves]:
        xp, splits = view.xp, arrays["input"].shape[1]

        # Selecting is several times as fast as gathering in compiled code, and the trees are small.
        def action(node: int) -> Array:
            if node >= splits:
                return arrays["leaves"][:, node - splits, None]
            value = seen(view, self.inputs[0])
            for i, position in enumerate(self.inputs[1:], 1):
                value = xp.where(arrays["input"][:, node, None] == i, seen(view, position), value)
            below = value < arrays["threshold"][:, node, None]
            return xp.where(below[..., None], action(2 * node + 1), action(2 * node + 2))

        return action(0), memory


def pruned(inputs: Array, thresholds: Floats, leaves: Floats) -> dict[str, Array]:
    """The arrays of the trees, with the parts that make no difference blanked so that equal trees look equal."""
    count, splits = inputs.shape
    arrays = {"input": np.zeros((count, splits), np.int32), "threshold": np.zeros((count, splits))}
    arrays["leaves"] = np.zeros(leaves.shape)

    def write(p: int, node: int, tree: Any) -> None:
        if node >= splits:
            arrays["leaves"][p, node - splits] = tree
            return
        below = above = tree
        if isinstance(tree, tuple):
            arrays["input"][p, node], arrays["threshold"][p, node], below, above = tree
        write(p, 2 * node + 1, below)
        write(p, 2 * node + 2, above)

    for p, tree in enumerate(zip(inputs.tolist(), thresholds.tolist(), leaves.tolist(), strict=True)):
        write(p, 0, _nested(tree, 0, {}))
    return arrays


Ranges = dict[int, tuple[float, float]]
"""For some inputs, the values from one number up to but not including another."""


def _halves(ranges: Ranges, which: int, threshold: float) -> tuple[Ranges, Ranges]:
    low, high = ranges.get(which, (-np.inf, np.inf))
    return ranges | {which: (low, min(high, threshold))}, ranges | {which: (max(low, threshold), high)}


def _nested(flat: tuple[Any, ...], node: int, ranges: Ranges) -> Any:
    """A leaf's list of codes, or (input, threshold, below, above), without branches that are unreachable or alike."""
    inputs, thresholds, leaves = flat
    if node >= len(inputs):
        return leaves[node - len(inputs)]
    which, threshold = inputs[node], thresholds[node]
    branches = [
        _nested(flat, child, half)
        for child, half in enumerate(_halves(ranges, which, threshold), 2 * node + 1)
        if half[which][0] < half[which][1]
    ]
    below, above = branches[0], branches[-1]
    # A split is needless, too, if the next one on the same input puts the same thing beside it.
    if below == above or (isinstance(below, tuple) and (below[0], below[3]) == (which, above)):
        return below
    return (
        above
        if isinstance(above, tuple) and (above[0], above[2]) == (which, below)
        else (which, threshold, below, above)
    )


def rules(spec: Spec, policy: Policy) -> list[str]:
    """Each tree as text, with a line for each case."""
    assert isinstance(policy.rule, Tree)
    names = [input_names(spec)[position] for position in policy.rule.inputs]

    def lines(tree: Any, ranges: Ranges) -> Iterator[str]:
        if isinstance(tree, tuple):
            for branch, half in zip(tree[2:], _halves(ranges, *tree[:2]), strict=True):
                yield from lines(branch, half)
            return
        condition = " and ".join(_range_text(names[which], *ends) for which, ends in ranges.items())
        yield f"{f'if {condition}' if ranges else 'always'}: {_action_text(spec, tree)}"

    trees = zip(*(policy.arrays[name].tolist() for name in ("input", "threshold", "leaves")), strict=True)
    return ["\n".join(lines(_nested(tree, 0, {}), {})) for tree in trees]


def _range_text(name: str, low: float, high: float) -> str:
    if high == np.inf:
        return f"{name} >= {low:.12g}"
    return f"{name} < {high:.12g}" if low == -np.inf else f"{low:.12g} <= {name} < {high:.12g}"


def _action_text(spec: Spec, codes: list[float]) -> str:
    values = {
        name: space.labels[int(code)] if isinstance(space, Choice) else f"{code:.12g}"
        for (name, space), code in zip(spec.levers.items(), codes, strict=True)
    }
    return (
        values[ACTION] if list(values) == [ACTION] else ", ".join(f"{name} = {each}" for name, each in values.items())
    )
