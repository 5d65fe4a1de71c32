"""How a network acts while it learns. `arrays["salt"]` and `arrays["daring"]` [P] are each explorer's own."""

from dataclasses import dataclass

import numpy as np

from waypost.model.simulator import Array, Leaves
from waypost.simulation.policy import Arrays, View
from waypost.simulation.rules.network import Network, dense, forward


def normal(view: View, salt: Array, count: int) -> Array:
    """[P, S, count] standard normal numbers, by the Box-Muller transform."""
    xp, uniform = view.xp, view.uniform(salt, 2 * count)
    return xp.sqrt(-2 * xp.log(uniform[..., :count])) * xp.cos(2 * np.pi * uniform[..., count:])


@dataclass(frozen=True)
class Wandering(Network):
    """Acts at random for about the share `daring` of its steps, holding each random action for a while.

    Single random steps cancel out in a slow system; held ones do not (Dabney, Ostrovski and Barreto 2021).
    """

    def start(self, arrays: Arrays, view: View) -> Leaves:
        xp, width = view.xp, len(view.spec.levers) if self.continuous else arrays["menu"].shape[1]
        held = xp.zeros((*view.node.shape, width), xp.float32)
        return *super().start(arrays, view), held, xp.zeros(view.node.shape, xp.float32)

    def act(self, arrays: Arrays, memory: Leaves, view: View) -> tuple[Array, Leaves]:
        xp, (held, left) = view.xp, memory[-2:]
        inputs, past = self.inputs(arrays, memory[:-2], view)
        draws = view.uniform(arrays["salt"], held.shape[-1] + 2)
        longest = max(2, view.spec.horizon // 10)
        mean = sum(1 / length for length in range(1, longest + 1))  # of floor(1 / uniform), cut at the longest
        daring = arrays["daring"][:, None]
        begins = (left <= 0) & (draws[..., 0] * (daring + (1 - daring) * mean) < daring)
        held = xp.where(begins[..., None], 2 * draws[..., 2:] - 1, held)
        left = xp.where(begins, xp.minimum(xp.floor(1 / draws[..., 1]), longest), left)
        outputs = xp.where(left[..., None] > 0, held, forward(xp, arrays, inputs, view.node)[0])
        return self.codes(arrays, outputs, view), (*past, held, left - 1)


@dataclass(frozen=True)
class Thompson(Network):
    """Takes the best of Q + daring · ζ · √w, for a standard normal ζ and the uncertainty head's w."""

    def act(self, arrays: Arrays, memory: Leaves, view: View) -> tuple[Array, Leaves]:
        xp = view.xp
        inputs, memory = self.inputs(arrays, memory, view)
        scores, hidden = forward(xp, arrays, inputs, view.node)
        spread = arrays["daring"][:, None, None] * xp.exp(dense(xp, hidden, arrays["doubt_w"], arrays["doubt_b"]) / 2)
        return self.codes(arrays, scores + spread * normal(view, arrays["salt"], scores.shape[-1]), view), memory


@dataclass(frozen=True)
class Sampling(Network):
    """Draws from a categorical policy (by the Gumbel-max trick), or from a Gaussian one with `arrays["log_std"]`."""

    def act(self, arrays: Arrays, memory: Leaves, view: View) -> tuple[Array, Leaves]:
        xp = view.xp
        inputs, memory = self.inputs(arrays, memory, view)
        outputs, _ = forward(xp, arrays, inputs, view.node)
        if self.continuous:
            noise = xp.exp(arrays["log_std"][:, None]) * normal(view, arrays["salt"], outputs.shape[-1])
        else:
            noise = -xp.log(-xp.log(view.uniform(arrays["salt"], outputs.shape[-1])))
        return self.codes(arrays, outputs + noise, view), memory
