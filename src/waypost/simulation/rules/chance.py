"""Baselines that decide by chance. `arrays["salt"]` [P] makes each policy's draws its own."""

from dataclasses import dataclass

from waypost.model.simulator import Array, Leaves
from waypost.simulation.policy import Arrays, Rule, View


@dataclass(frozen=True)
class RandomActions(Rule):
    """Each step, any allowed action with equal chance."""

    observes = False

    def act(self, arrays: Arrays, memory: Leaves, view: View) -> tuple[Array, Leaves]:
        xp = view.xp
        if view.allowed is not None:
            return xp.argmax(view.uniform(arrays["salt"], view.allowed.shape[-1]) * view.allowed, -1)[..., None], memory
        low, high, whole = xp.asarray([(*space.bounds(), space.discrete) for space in view.spec.levers.values()]).T
        codes = low + view.uniform(arrays["salt"], len(low)) * (high + whole - low)
        return xp.minimum(xp.where(whole > 0, xp.floor(codes), codes), high), memory


@dataclass(frozen=True)
class RandomPathway(Rule):
    """Each run, one of the pathways `arrays["pathways"]` [P, n, T] with equal chance."""

    observes = False

    def start(self, arrays: Arrays, view: View) -> Leaves:
        return ((view.uniform(arrays["salt"])[..., 0] * arrays["pathways"].shape[1]).astype(view.xp.int32),)

    def act(self, arrays: Arrays, memory: Leaves, view: View) -> tuple[Array, Leaves]:
        return view.xp.take_along_axis(arrays["pathways"][:, :, view.t], memory[0], 1)[..., None], memory
