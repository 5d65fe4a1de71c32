"""The online planner with passive adaptive management (Pei 2021, sections 2.5.4 and 7.4)."""

from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveInt

from waypost.errors import InputError
from waypost.model.spaces import Floats
from waypost.model.spec import Spec
from waypost.pathways.futures import Ranges, fresh
from waypost.simulation.graph import OFF, Graph
from waypost.simulation.method import Method, Solution, Task, check_map
from waypost.simulation.planner import standard
from waypost.simulation.policy import Policy
from waypost.simulation.rewards import Rewarded, signed
from waypost.simulation.rules import lookahead as rules
from waypost.simulation.rules.plan import plans
from waypost.simulation.scenarios import Scenarios

Sequel = Literal["same", "any"]
MENU, FEW_ACTIONS = 500, 12
NUMBERS = 100_000_000
"""The most observations of candidates that a map's policy may hold."""


class Lookahead(Rewarded):
    """At each step: replay the history under each candidate scenario, weigh the candidates by how well they explain
    what was observed, simulate the options from their states, and act.
    """

    follow: str | None = None
    """With a map the options are its routes. Without one, see `sequel`."""
    prior: Ranges = "train"
    """The ranges that the candidates come from. They are fresh draws, never the test scenarios."""
    candidates: Annotated[int, Field(ge=1, le=100_000)] | None = None
    samples: PositiveInt | None = None
    """How many of the likeliest candidates count."""
    depth: PositiveInt | None = None
    """How many steps an option is simulated for; by default to the end."""
    sequel: Sequel | None = None
    """An option is an action now, and then the "same" one or "any" one held. By default, "any" for a few named ones."""
    grid: Annotated[int, Field(ge=2, le=MENU)] = 11

    def needs(self) -> list[str]:
        return [self.follow] if self.follow else []

    def check(self, spec: Spec, earlier: Mapping[str, Method]) -> None:
        super().check(spec, earlier)
        if not spec.levers:
            raise InputError("the model has no actions to choose from")
        if self.follow:
            check_map(spec, self.follow, earlier[self.follow])
            for name in (name for name in ("depth", "sequel") if getattr(self, name)):
                raise InputError(f"{name} has no effect on a map, whose routes are the options; remove it")
        elif (actions := np.prod([len(each.grid(self.grid)) for each in spec.levers.values()], dtype=float)) > MENU:
            raise InputError(f"the levers make {actions:,.0f} actions, past the limit of {MENU}; lower grid")
        if self.samples and self.candidates and self.samples > self.candidates:
            raise InputError(f"samples is {self.samples}, but there are {self.candidates} candidates; lower it")

    def solve(self, task: Task) -> Solution:
        spec, simulator, weights = task.spec, task.runner.simulator, self.chosen_weights(task)
        usual = 2048 if simulator.traceable else 128
        if self.follow:
            usual = min(max(10 * len(task.train), 200), 2000)
        candidates = fresh(task, self.candidates or max(usual, self.samples or 0), "lookahead", self.prior)
        samples = self.samples or min(len(candidates), round(2.5 * len(candidates) ** 0.5) if self.follow else 8)
        task.say(f"{len(candidates):,} candidates from the {self.prior} ranges, of which the likeliest {samples} count")
        if self.follow:
            policy = on_map(task, task.earlier[self.follow].graph, candidates, signed(spec, weights), samples)
        else:
            policy = online(spec, candidates, signed(spec, weights), samples, self.depth, self.sequel, self.grid)
        return Solution({"weights": [weights]}, spec=spec, policy=policy, seeds=[1])


def online(
    spec: Spec,
    candidates: Scenarios,
    vector: Floats,
    samples: int,
    depth: int | None = None,
    sequel: Sequel | None = None,
    grid: int = 11,
) -> Policy:
    menu = spec.menu(grid)
    # With a numeric lever, "any" goes to the brink: each step it counts on cutting back in the next.
    sequel = sequel or ("any" if 0 < len(spec.actions) <= FEW_ACTIONS else "same")
    sequels = np.indices((len(menu), len(menu)))[1] if sequel == "any" else np.arange(len(menu))[:, None]
    arrays = {"codes": candidates.codes, "keys": candidates.keys, "vector": vector, "menu": menu, "sequels": sequels}
    rule = rules.Lookahead(samples, depth or spec.horizon)
    return Policy(rule, {name: array[None] for name, array in arrays.items()}, ["lookahead"])


def on_map(task: Task, graph: Graph, candidates: Scenarios, vector: Floats, samples: int) -> Policy:
    spec, routes = task.spec, graph.routes()
    tree = Graph.prefix_tree(routes, len(spec.actions))
    nodes = tree.along(routes)
    # Only where two routes still share their history is there anything to weigh.
    shared, first = np.unique(nodes, return_index=True)
    keep = (np.bincount(nodes.ravel())[shared] > 1) | (shared == 0)
    shared, (route, step) = shared[keep], np.divmod(first[keep], spec.horizon)
    if (size := len(shared) * len(candidates) * len(spec.observations)) > NUMBERS:
        raise InputError(f"this map and these candidates make {size:,} observations to keep; use fewer of either")
    policy, seen, rewards = plans(routes[..., None].astype(float)), [], []
    width = max(1, NUMBERS // 20 // (routes.size * (len(spec.observations) + 1)))
    for start in range(0, len(candidates), width):
        runs = task.runner.run(policy, candidates[start : start + width], ["observations"])
        seen.append(runs.observations[route, :, step].astype(np.float32))
        rewards.append(runs.outcomes @ vector)
        task.progress(min(start + width, len(candidates)), len(candidates))
    observations, values = np.concatenate(seen, 1), np.concatenate(rewards, 1)
    centre, spread = observations.mean(1, dtype=float), observations.std(1, dtype=float)
    expected = standard(np, observations, centre[:, None], spread[:, None])
    choice = np.where(shared[:, None] == nodes[:, step].T, routes[:, step].T, OFF)
    relevance = np.array([_relevance(each, values[own != OFF]) for each, own in zip(expected, choice, strict=True)])
    row = np.full(len(tree.successors) + 1, OFF)
    row[shared] = range(len(shared))
    arrays = {"tree": tree.successors, "row": row, "choice": choice, "rewards": values, "relevance": relevance}
    arrays |= {"centre": centre, "spread": spread, "expected": (expected * relevance[:, None]).astype(np.float32)}
    return Policy(
        rules.MapLookahead(samples), {name: each[None] for name, each in arrays.items()}, ["lookahead"], graph
    )


def _relevance(observations: Floats, rewards: Floats) -> Floats:
    """How much each observation [C, D] says about which of the routes [R, C] is better.

    Without this, the many that say nothing would decide which candidates count as alike.
    """
    from sklearn.ensemble import ExtraTreesRegressor

    advantages = (rewards - rewards.mean(0)).T
    if not (observations.any() and advantages.std(0).any()):
        return np.zeros(observations.shape[1])
    forest = ExtraTreesRegressor(24, min_samples_leaf=8, max_features=0.5, random_state=0)
    importance = forest.fit(observations, advantages / advantages.std()).feature_importances_
    return np.asarray(importance / (np.linalg.norm(importance) or 1))
