"""Signposts: at each junction, a few conditions on what has been observed say which way to go."""

from dataclasses import dataclass

from waypost.model.simulator import Array, Leaves
from waypost.simulation.policy import Arrays, Rule, View

CONDITIONS = 3


@dataclass(frozen=True)
class Signposts(Rule):
    """`junction` [P, n] holds the row J for each node of the map and a last for OFF or, without a map, for each step.

    Condition c holds if the observation `signal[p, j, c]` is at least `level[p, j, c]`; one past the last observation
    is the step's number. Bit c of an index into `action` [P, J, 8] says whether it holds.
    """

    on_map: bool

    def act(self, arrays: Arrays, memory: Leaves, view: View) -> tuple[Array, Leaves]:
        xp, policies = view.xp, view.xp.arange(len(view.node))[:, None]
        junction = arrays["junction"][policies, view.node if self.on_map else view.t + 0 * view.node]
        inputs = xp.concatenate([view.observation, xp.full((*view.node.shape, 1), view.t + 1.0)], -1)
        holds = (
            xp.take_along_axis(inputs, arrays["signal"][policies, junction], -1) >= arrays["level"][policies, junction]
        )
        case = (holds << xp.arange(CONDITIONS)).sum(-1)
        return arrays["action"][policies, junction, case][..., None], memory
