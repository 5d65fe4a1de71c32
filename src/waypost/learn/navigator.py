"""Q-learning on a metro map, from runs of all of its routes in every training scenario.

Nothing needs exploring or bootstrapping: at a junction the target for every line is the reward that really follows in
that scenario when the agent takes the line and then chooses for itself (as Longstaff and Schwartz 2001 value options).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from waypost.learn.fitting import Fit, Layers, descend, minibatches, new_layers, steps_of
from waypost.learn.lesson import RECORD, Lesson, with_fresh_noise
from waypost.learn.methods import Dqn
from waypost.learn.training import CHECKS, Learner
from waypost.model.simulator import Array
from waypost.model.spaces import Floats
from waypost.simulation.graph import OFF, Graph
from waypost.simulation.policy import Arrays, Policy
from waypost.simulation.rules.network import forward, last_layer, masked
from waypost.simulation.rules.plan import plans

ROUTES, TRIAL_SCENARIOS = 256, 200
"""The most routes that are tried, and in how many scenarios, to see which are worth learning about."""
FEW_ROUTES, COVERAGE = 16, 0.95
RUNS, UPDATES = 30_000, 5000
CLOSED = -100.0
"""The score, in standard returns, of a line that the agent has learnt nothing about."""
SHARPNESS, CALIBRATION = 10.0, 0.1
"""How hard the soft choice in the loss is, and the weight of the squared error beside it."""
STEPS_AT_ONCE = 50_000
DECAY = 0.3


def some_routes(graph: Graph, first: Array, limit: int, rng: np.random.Generator) -> Array:
    """The route `first` and others, [R, T]: all that there are, or `limit` of them.

    Each branches off an earlier one at a random place. Independent routes would seldom share a late junction.
    """
    routes: list[list[int]] = []
    branches: list[tuple[list[int], int, int]] = [([], 0, int(first[0]))]
    while branches and len(routes) < limit:
        route, node, action = branches.pop(rng.integers(len(branches)))
        begun = len(route)
        for t in range(begun, len(first)):
            offered = np.flatnonzero(graph.successors[node] != OFF).tolist()
            if t > begun or not routes:
                action = int(rng.choice(offered) if routes else first[t])
                branches += [(route, node, other) for other in offered if other != action]
            route, node = [*route, action], graph.successors[node, action]
        routes.append(route)
    return np.array(routes)


def worth_keeping(rewards: Array) -> list[int]:
    """Out of routes with the rewards [R, S], the first and a few more that hold nearly all of the gain of hindsight."""
    kept, ideal = [0], rewards.max(0).mean()
    while len(kept) < len(rewards):
        covered = rewards[kept].max(0)
        if len(kept) >= FEW_ROUTES and ideal - covered.mean() <= (1 - COVERAGE) * (ideal - rewards[0].mean()):
            break
        order = np.lexsort((-rewards.mean(1), -np.maximum(rewards, covered).mean(1)))
        kept.append(next(int(route) for route in order if route not in kept))
    return kept


class Junctions(NamedTuple):
    """The J places where routes part."""

    steps: Array
    """[J]."""
    members: Array
    """bool [J, R]: the routes that pass through."""
    lines: Array
    """[J, A]: a route that goes on with each action, or OFF."""

    @classmethod
    def of(cls, routes: Array, actions: int) -> "Junctions":
        found = []
        prefixes = np.zeros(len(routes), int)
        for t, taken in enumerate(routes.T):
            edges, examples, longer = np.unique(prefixes * actions + taken, return_index=True, return_inverse=True)
            lines = np.full((len(routes), actions), OFF)
            lines.flat[edges] = examples
            found += [(t, prefixes == p, lines[p]) for p in np.flatnonzero((lines != OFF).sum(1) > 1)]
            prefixes = longer
        # A map of one pathway has no junction; its start stands in, so that there is something to fit.
        found = found or [(0, prefixes == 0, np.where(np.arange(actions) == routes[0, 0], 0, OFF))]
        return cls(*map(np.array, zip(*found, strict=True)))

    def returns(self, rewards: Array, scores: Array) -> Array:
        """What each line earns [J, S, A], given the routes' rewards [R, S, T] and the agent's scores [J, S, A]."""
        returns, to_come = np.zeros(scores.shape, np.float32), np.zeros(rewards.shape[:2])
        for t in reversed(range(rewards.shape[2])):
            to_come += rewards[..., t]
            for j in np.flatnonzero(self.steps == t):
                returns[j] = to_come[self.lines[j]].T
                chosen = np.take_along_axis(returns[j], scores[j].argmax(1)[:, None], 1)[:, 0]
                through = self.members[j]
                to_come[through] = np.where(np.isfinite(scores[j]).any(1), chosen, to_come[through])
        return returns


class Experience(NamedTuple):
    inputs: Array
    """[J, S, I]."""
    nodes: Array
    open: Array
    """bool [J, S, A]."""
    rewards: Array
    """[R, S, T]."""


def _gap_error(layers: Layers, batch: tuple[Array, ...]) -> Array:
    """The error in the differences between lines, less what a soft choice by them earns.

    What a scenario adds to all lines is beside the point, and so is most of the error where the choice is clear.
    """
    inputs, nodes, lines, targets = batch
    scores = forward(jnp, layers, inputs, nodes)[0]
    errors = (scores - targets) * lines
    errors = (errors - errors.sum(1, keepdims=True) / lines.sum(1, keepdims=True)) * lines
    earned = jax.nn.softmax(SHARPNESS * scores, where=lines) * targets
    return jnp.mean(jnp.sum(CALIBRATION * errors**2 - earned, 1))


@jax.jit
def _scores(layers: Layers, inputs: Array, nodes: Array, lines: Array) -> Array:
    return masked(jnp, forward(jnp, layers, *steps_of((inputs, nodes)))[0].reshape(lines.shape), lines)


@jax.jit
def _learn(fit: Fit, data: tuple[Array, ...], rows: Array, rate: Array) -> Fit:
    return descend(_gap_error, fit, steps_of(data), rows, rate, DECAY)


@dataclass
class Navigator(Learner):
    lesson: Lesson
    settings: Dqn

    def __post_init__(self) -> None:
        lesson = self.lesson
        assert lesson.graph
        self.routes = some_routes(lesson.graph, lesson.pathway, ROUTES, lesson.rng(2))
        if len(self.routes) > FEW_ROUTES:
            outcomes = lesson.task.runner.run(self.pathways, lesson.train[:TRIAL_SCENARIOS]).outcomes
            self.routes = self.routes[worth_keeping(outcomes @ lesson.vectors[:, 0])]
        self.junctions = Junctions.of(self.routes, lesson.sizes[1])
        self.rounds = CHECKS

    @property
    def pathways(self) -> Policy:
        return replace(plans(self.routes[..., None].astype(float)), graph=self.lesson.graph)

    @cached_property
    def experience(self) -> Experience:
        lesson, (steps, members, lines) = self.lesson, self.junctions
        policy, parts = self.pathways, []
        count = len(lesson.train)
        if lesson.mix or self._noisy():
            count = max(count, (self.settings.episodes or RUNS) // len(policy))
        futures = lesson.draw(lesson.rng(3), count, 1)
        futures.codes[: len(lesson.train)] = lesson.train.codes
        width = max(1, STEPS_AT_ONCE // self.routes.size)
        for start in range(0, count, width):
            scenarios = futures[start : start + width]
            runs = lesson.task.runner.run(policy, scenarios, RECORD)
            episodes = replace(lesson, paired=False).episodes(runs, scenarios)  # lines are compared already
            grid = jax.tree.map(lambda array, runs=runs: array.reshape(*runs.steps.shape, *array.shape[1:]), episodes)
            here = jax.tree.map(lambda array: array[members.argmax(1), :, steps], grid)
            usable = here.allowed & (here.live & (here.nodes != OFF))[..., None] & (lines != OFF)[:, None]
            parts.append(Experience(here.inputs, here.nodes, usable, grid.rewards[..., 0]))
        return Experience(*(np.concatenate(arrays, 1) for arrays in zip(*parts, strict=True)))

    def _noisy(self) -> bool:
        """Whether running a scenario again with fresh noise would show anything new."""
        runner, some = self.lesson.task.runner, self.lesson.train[:16]
        twice = some, with_fresh_noise(some, self.lesson.rng(4))
        return not np.array_equal(*(runner.run(self.pathways, each).outcomes for each in twice))

    def start(self) -> Fit:
        lesson = self.lesson
        assert lesson.graph
        layers = new_layers(lesson, lesson.rng(0), self.settings.hidden, lesson.sizes[1])
        nodes = lesson.graph.along(self.routes)
        layers["node_out"][nodes] = CLOSED
        layers["node_out"][nodes, self.routes] = 0
        return Fit.of(layers)

    def advance(self, state: Fit, number: int) -> tuple[Fit, int]:
        (inputs, nodes, lines, rewards), progress = self.experience, number / self.rounds
        steps = 0 if number else rewards.size
        usable = lines.any(2) & (np.arange(lines.shape[1]) < self.lesson.reach(progress, lines.shape[1]))
        if not usable.any():
            return state, steps
        targets = self.junctions.returns(rewards, np.asarray(_scores(state.average, inputs, nodes, lines)))
        updates = -(-(self.settings.updates or UPDATES) // self.rounds)
        rows = minibatches(self.lesson.rng(1, number), usable, updates, self.settings.batch)
        rate = self.settings.rate(progress)
        return _learn(state, (inputs, nodes, lines, targets), rows, rate), steps

    def layers(self, state: Fit) -> Layers:
        return state.average

    def arrays(self, layers: Layers, preferences: Floats) -> Arrays:
        last = last_layer(layers)
        scaled = {name: layers[name] * np.float32(self.lesson.scale) for name in (f"w{last}", f"b{last}", "node_out")}
        return super().arrays(layers | scaled, preferences)
