"""Looking ahead: weigh candidate scenarios by how well they explain what was seen, and take the best option in them.

Both rules hold one policy, and see only observations and their own past actions.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from waypost.errors import InputError
from waypost.model.base import Model
from waypost.model.simulator import Array, Leaves, Simulator
from waypost.simulation.graph import OFF, Graph
from waypost.simulation.planner import RUNS_AT_ONCE, Planner, credence, planner_of, standard
from waypost.simulation.policy import Arrays, Rule, View
from waypost.simulation.rollout import each_array


@dataclass(frozen=True)
class Lookahead(Rule):
    """Simulates as it goes. Its arrays are the candidates' `codes` [1, C, U] and `keys`, the `vector` [1, K] of the
    reward, and the `menu` [1, A, L] of actions. An option takes one of them now, and then holds one of its
    `sequels` [1, A, n].
    """

    samples: int
    depth: int

    traceable = False
    simulates = True
    planner: ClassVar[Planner | None] = None
    """Set on a copy by `planning_with`. It is no setting, so it is never stored."""

    def planning_with(self, model: Model, simulator: Simulator) -> "Lookahead":
        if self.planner is not None:
            return self
        object.__setattr__(bound := replace(self), "planner", planner_of(model, simulator))
        return bound

    def _planner(self) -> Planner:
        if self.planner is None:
            raise InputError("a policy that looks ahead needs its model; give that too")
        return self.planner

    def start(self, arrays: Arrays, view: View) -> Leaves:
        # Groups of a fixed size fit the processor's cache, and compile once.
        runs = view.node.size
        size = RUNS_AT_ONCE if self._planner().simulator.traceable else min(runs, RUNS_AT_ONCE)
        world, belief = self._planner().begin({name: arrays[name][0] for name in ("codes", "keys")}, runs=size)
        return world, *[belief] * -(-runs // size)

    def act(self, arrays: Arrays, memory: Leaves, view: View) -> tuple[Array, Leaves]:
        outcomes, memory = self.foreseen(arrays, memory, view)
        scores = (outcomes * arrays["vector"][0]).sum(-1)
        if view.allowed is not None:
            scores = np.where(view.allowed, scores, -np.inf)
        return arrays["menu"][0][scores.argmax(-1)], memory

    def foreseen(self, arrays: Arrays, memory: Leaves, view: View) -> tuple[Array, Leaves]:
        """The expected outcomes [P, S, A, K] of each action with its best sequel, and the next memory."""
        planner, (world, *beliefs), menu, grid = self._planner(), memory, arrays["menu"][0], view.node.shape
        size = len(beliefs[0].misfit)
        rows = np.minimum(np.arange(len(beliefs) * size), view.node.size - 1).reshape(-1, size)
        previous, seen = (array.reshape(view.node.size, -1)[rows] for array in (view.previous, view.observation))
        sequels = arrays["sequels"][0]
        options = np.repeat(menu[sequels.ravel(), None], view.spec.horizon, 1)
        options[:, view.t] = menu.repeat(sequels.shape[1], 0)
        parts: list[Any] = []
        for i, belief in enumerate(beliefs):
            beliefs[i] = planner.update(world, belief, previous[i], seen[i], view.t, moves=view.t > 0)
            parts.append(planner.foresee(world, beliefs[i], options, view.t, samples=self.samples, depth=self.depth))
        outcomes, weights = each_array(lambda *arrays: np.concatenate(arrays)[: view.node.size], *parts)
        expected = (outcomes * weights[:, None, :, None]).sum(2).reshape(*grid, *sequels.shape, -1)
        best = (expected * arrays["vector"][0]).sum(-1).argmax(-1)
        return np.take_along_axis(expected, best[..., None, None], 3)[..., 0, :], (world, *beliefs)


@dataclass(frozen=True)
class MapLookahead(Rule):
    """On a map there are few histories and options, so all were simulated beforehand and no model is needed.

    `tree` [1, n, A] is the prefix tree of the routes. For a node with a choice at or after it, `row` [1, n + 1] points
    into `expected` [1, J, C, D], which holds the candidates' observations there made `standard` by `centre` and
    `spread` [1, J, D], times their `relevance`. `rewards` [1, R, C] are the routes', and `choice` [1, J, R] is the
    action that each takes at the node, or OFF if it does not pass.
    """

    samples: int

    traceable = False

    def start(self, arrays: Arrays, view: View) -> Leaves:
        return np.zeros_like(view.node), np.zeros((*view.node.shape, arrays["rewards"].shape[2]), np.float32)

    def act(self, arrays: Arrays, memory: Leaves, view: View) -> tuple[Array, Leaves]:
        scores, memory = self._weighed(arrays, memory, view)
        return scores.argmax(-1)[..., None], memory

    def scores(self, arrays: Arrays, memory: Leaves, view: View) -> Array:
        """The expected reward [P, S, A] of each action's best route, and -inf where it is closed."""
        return self._weighed(arrays, memory, view)[0]

    def _weighed(self, arrays: Arrays, memory: Leaves, view: View) -> tuple[Array, Leaves]:
        from scipy.spatial.distance import cdist

        own, (node, misfit) = {name: array[0] for name, array in arrays.items()}, memory
        if view.t:
            node = Graph(own["tree"]).after(node, view.previous[..., 0].astype(int))
        rows, misfit = own["row"][node], misfit.copy()
        # Where nothing is left to weigh, the idle action stands in; the map overrules it while the run is on it.
        scores = np.zeros((*node.shape, len(view.spec.actions)))
        scores[rows == OFF, int(view.spec.default_action[0])] = 1
        for j in np.unique(rows[rows != OFF]).tolist():
            here = rows == j
            seen = standard(np, view.observation[here], own["centre"][j], own["spread"][j]) * own["relevance"][j]
            known = ~np.isnan(seen).any(0) & (own["relevance"][j] > 0)
            if known.any():
                misfit[here] += cdist(seen[:, known], own["expected"][j][:, known], "sqeuclidean")
            fit, choice = misfit[here], own["choice"][j]
            edge = np.partition(fit, self.samples - 1, 1)[:, self.samples - 1, None]
            weights = credence(np, fit, fit.min(1, keepdims=True), edge)
            values = np.einsum("sc,rc->sr", weights, own["rewards"][choice != OFF])
            leads = choice[choice != OFF] == np.arange(scores.shape[-1])[:, None]
            scores[here] = np.where(leads, values[:, None], values.min(1)[:, None, None] - 1).max(-1)
        return scores if view.allowed is None else np.where(view.allowed, scores, -np.inf), (node, misfit)
