"""A neural network that scores the actions, or sets continuous levers.

Its arrays, each with P first:

- `centre` [1 or T, D] and `scale` [D] standardise an observation; `basis` [D, C], if any, holds principal components.
- `w0`, `b0`, `w1`, `b1`, ... are the layers, with ReLU between them.
- `menu` [A, L] holds the codes of the actions that are scored.
- On a map, `node_in` and `node_out` have a row for each node and a last one for OFF, which are added to the first
  layer and the last.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from waypost.model.simulator import Array, Leaves
from waypost.model.spec import Spec
from waypost.simulation.policy import Arrays, Rule, View

FEW_STEPS = 16
"""Up to this horizon each step is an input of its own, and has its own centre."""


def last_layer(arrays: Arrays) -> int:
    return max(int(name[1:]) for name in arrays if name[0] == "w" and name[1:].isdigit())


def dense(xp: ModuleType, inputs: Array, weights: Array, bias: Array) -> Array:
    return xp.einsum("...si,...io->...so", inputs, weights) + bias[..., None, :]


def forward(xp: ModuleType, arrays: Arrays, inputs: Array, node: Array) -> tuple[Array, Array]:
    """The outputs [..., S, O] and the last hidden layer, with or without the policy axis."""

    def at_node(name: str, values: Array) -> Array:
        if name not in arrays:
            return values
        return values + xp.take_along_axis(arrays[name], node[..., None] % arrays[name].shape[-2], -2)

    values = at_node("node_in", dense(xp, inputs, arrays["w0"], arrays["b0"]))
    for layer in range(1, last_layer(arrays) + 1):
        hidden = xp.maximum(values, 0)
        values = dense(xp, hidden, arrays[f"w{layer}"], arrays[f"b{layer}"])
    return at_node("node_out", values), hidden


def lever_ranges(spec: Spec) -> tuple[Array, Array]:
    """The middle [L] of each lever's range, and half its width."""
    low, high = np.array([space.bounds() for space in spec.levers.values()], float).T
    return (low + high) / 2, np.where(high > low, high - low, 1) / 2


@dataclass(frozen=True)
class Network(Rule):
    memory: int = 0
    """How many earlier steps it sees, with the actions taken."""
    continuous: bool = False
    """Whether the outputs are the levers themselves, with -1 and 1 for the ends of their ranges."""

    def start(self, arrays: Arrays, view: View) -> Leaves:
        return (view.xp.zeros_like(self._frame(arrays, view)),) * self.memory

    def act(self, arrays: Arrays, memory: Leaves, view: View) -> tuple[Array, Leaves]:
        inputs, memory = self.inputs(arrays, memory, view)
        return self.codes(arrays, forward(view.xp, arrays, inputs, view.node)[0], view), memory

    def scores(self, arrays: Arrays, memory: Leaves, view: View) -> Array:
        """The score [P, S, A] of each action on the menu, and -inf where it is closed. The highest is taken.

        A DQN's score is the reward still to come, up to a constant that the actions share. EPOpt's is a logit.
        """
        inputs, _ = self.inputs(arrays, memory, view)
        return masked(view.xp, forward(view.xp, arrays, inputs, view.node)[0], view.allowed)

    def codes(self, arrays: Arrays, outputs: Array, view: View) -> Array:
        """The action codes [P, S, L] that the outputs stand for."""
        xp = view.xp
        if not self.continuous:
            return xp.take_along_axis(arrays["menu"], xp.argmax(masked(xp, outputs, view.allowed), -1)[..., None], 1)
        middle, half = lever_ranges(view.spec)
        return xp.clip(middle + half * outputs, *np.array([space.bounds() for space in view.spec.levers.values()]).T)

    def inputs(self, arrays: Arrays, memory: Leaves, view: View) -> tuple[Array, Leaves]:
        """What the first layer receives, [P, S, I], and the next memory."""
        frames = self._frame(arrays, view), *memory
        return _joined(frames, view), frames[:-1]

    def replayed(self, arrays: Arrays, spec: Spec, observations: Array, actions: Array) -> Array:
        """The inputs [E, T, I] that one policy had in E recorded runs, all steps at once."""
        steps = observations.shape[1]
        first = np.broadcast_to(spec.default_action, actions[:, :1].shape)
        previous = np.concatenate([first, actions[:, : steps - 1]], 1)
        view = View(np, spec, np.arange(steps), observations, None, None, previous, None)
        padded = np.pad(self._frame(arrays, view), ((0, 0), (self.memory, 0), (0, 0)))
        return _joined([padded[:, self.memory - lag :][:, :steps] for lag in range(self.memory + 1)], view)

    def _frame(self, arrays: Arrays, view: View) -> Array:
        """One step's share of the inputs."""
        xp, centres = view.xp, arrays["centre"]
        seen = (view.observation - centres[:, xp.reshape(view.t, -1) % centres.shape[1]]) * arrays["scale"][:, None]
        if "basis" in arrays:
            seen = xp.einsum("...sd,...dc->...sc", seen, arrays["basis"])
        # Values far outside those of training stay in order, but cannot swamp the other inputs.
        parts = [xp.arcsinh(seen.astype(xp.float32))]
        if self.memory and view.spec.actions:
            parts.append(view.previous == xp.arange(len(view.spec.actions)))
        elif self.memory:
            middle, half = lever_ranges(view.spec)
            parts.append((view.previous - middle) / half)
        return xp.concatenate(parts, -1, dtype=xp.float32)


def masked(xp: ModuleType, scores: Array, allowed: Array | None) -> Array:
    return scores if allowed is None else xp.where(allowed, scores, -np.inf)


def _joined(frames: Sequence[Array], view: View) -> Array:
    xp, horizon = view.xp, view.spec.horizon
    t = xp.reshape(view.t, (-1, 1))
    clock = t == xp.arange(horizon) if horizon <= FEW_STEPS else 2 * t / (horizon - 1) - 1
    return xp.concatenate(
        [*frames, xp.broadcast_to(clock, (*frames[0].shape[:2], clock.shape[1]))], -1, dtype=xp.float32
    )
