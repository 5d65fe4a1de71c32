"""What one learner is to learn, and the episodes that it learns from."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from waypost.learn.pilot import to_come
from waypost.model.simulator import Array
from waypost.model.spaces import Floats
from waypost.simulation.graph import Graph
from waypost.simulation.method import Task
from waypost.simulation.policy import Arrays, Policy
from waypost.simulation.rollout import Recording, Runs, each_array
from waypost.simulation.rules.network import Network, lever_ranges
from waypost.simulation.rules.plan import encode_plan, plans
from waypost.simulation.scenarios import FRESH_NOISE, Scenarios

RECORD: tuple[Recording, ...] = ("observations", "allowed", "nodes", "actions", "gains")


class Episodes(NamedTuple):
    """E episodes as a network meets them. The reward has H parts: one, unless preferences are open."""

    inputs: Array
    """[E, T, I]."""
    nodes: Array
    allowed: Array
    """bool [E, T, A], or None."""
    actions: Array
    """Places [E, T] on the menu, or continuous levers [E, T, L] from -1 to 1."""
    rewards: Array
    """[E, T, H], standardised."""
    live: Array
    """bool [E, T]."""


@dataclass(frozen=True, kw_only=True)
class Lesson:
    task: Task
    train: Scenarios
    validation: Scenarios
    seed: int
    curriculum: bool
    mix: bool
    discount: float
    rule: Network
    senses: Arrays
    """The arrays of one policy that learning leaves alone: its scaling and its menu."""
    limited: bool
    """Whether the model ever limits the actions."""
    graph: Graph | None
    pathway: Array | None
    """The actions [T] of the map's best single pathway."""
    vectors: Floats
    """[K, H]: turns outcomes into the parts of the reward."""
    paired: bool
    offset: Floats
    scale: float

    def rng(self, *purpose: int) -> np.random.Generator:
        """Random numbers that depend on nothing drawn before, so that a checkpoint need not hold a generator."""
        return np.random.default_rng([self.task.seed, self.seed, *purpose])

    @property
    def sizes(self) -> tuple[int, int]:
        """How many inputs and outputs the network has."""
        spec = self.task.spec
        blank = (np.zeros((1, 1, len(names))) for names in (spec.observations, spec.levers))
        outputs = len(spec.levers) if self.rule.continuous else self.senses["menu"].shape[1]
        return self.rule.replayed(self.senses, spec, *blank).shape[-1], outputs

    def policy(self, arrays: Arrays, kind: type[Network] = Network) -> Policy:
        """The policies with these layers. Arrays whose first axis is 1 are shared by all."""
        count = max(map(len, arrays.values()))
        full = {name: np.broadcast_to(a, (count, *a.shape[1:])) for name, a in {**self.senses, **arrays}.items()}
        return Policy(kind(self.rule.memory, self.rule.continuous), full, ["the agent in training"] * count, self.graph)

    def reach(self, progress: float, count: int) -> int:
        """How many of `count` scenarios are in use: in the first half of a curriculum, half of them."""
        return -(-count // 2) if self.curriculum and progress < 0.5 else count

    def draw(self, rng: np.random.Generator, count: int, progress: float) -> Scenarios:
        """Training scenarios with fresh noise. Mixed ones take each uncertainty from a scenario of its own."""
        reach, codes = self.reach(progress, len(self.train)), self.train.codes
        drawn = with_fresh_noise(self.train[rng.integers(reach, size=count)], rng)
        if not self.mix:
            return drawn
        return replace(drawn, codes=np.take_along_axis(codes, rng.integers(reach, size=drawn.codes.shape), 0))

    def collect(self, explorers: Policy, scenarios: Scenarios) -> tuple[Episodes, Runs]:
        runs = self.task.runner.run(explorers, scenarios, RECORD)
        return self.episodes(runs, scenarios), runs

    def reference(self, scenarios: Scenarios) -> Floats:
        """What is taken from each step's reward, [S or 1, T, H]."""
        if not self.paired:
            return self.offset[None]
        idle = plans(encode_plan(self.task.spec)[None], ["idle"])
        gains = self.task.runner.run(idle, scenarios, record=["gains"]).gains
        return np.asarray(self.offset + gains[0] @ self.vectors)

    def blank(self, count: int) -> Episodes:
        """Room for episodes whose actions are on a menu."""
        grid, (inputs, actions) = (count, self.task.spec.horizon), self.sizes
        return Episodes(
            inputs=np.zeros((*grid, inputs), np.float32),
            nodes=np.zeros(grid, np.int32),
            allowed=np.zeros((*grid, actions), bool) if self.limited or self.graph else None,
            actions=np.zeros(grid, np.int32),
            rewards=np.zeros((*grid, self.vectors.shape[1]), np.float32),
            live=np.zeros(grid, bool),
        )

    def episodes(self, runs: Runs, scenarios: Scenarios) -> Episodes:
        """The episodes of recorded runs, policy after policy."""
        spec = self.task.spec
        reference = np.broadcast_to(self.reference(scenarios), (*runs.steps.shape, *self.offset.shape))
        runs, reference = each_array(lambda array: array.reshape(runs.steps.size, *array.shape[2:]), (runs, reference))
        left = runs.steps[:, None] - np.arange(spec.horizon)
        # A run that ends early still answers for all of the reference, which therefore cannot change what is best.
        reference = np.where((left == 1)[..., None], to_come(reference), reference)
        rewards = (runs.gains @ self.vectors - reference) * (left > 0)[..., None] / self.scale
        inputs = self.rule.replayed(self.senses, spec, runs.observations, runs.actions)
        return Episodes(inputs, runs.nodes, runs.allowed, self._taken(runs), rewards.astype(np.float32), left > 0)

    def _taken(self, runs: Runs) -> Array:
        if self.task.spec.actions:
            return runs.actions[..., 0].astype(np.int32)
        middle, half = lever_ranges(self.task.spec)
        if self.rule.continuous:
            return ((runs.actions - middle) / half).astype(np.float32)
        grids = [np.unique(column) for column in self.senses["menu"][0].T]
        places = [np.digitize(runs.actions[..., i], (grid[1:] + grid[:-1]) / 2) for i, grid in enumerate(grids)]
        return np.ravel_multi_index(places, list(map(len, grids))).astype(np.int32)


def with_fresh_noise(scenarios: Scenarios, rng: np.random.Generator) -> Scenarios:
    return replace(scenarios, noise=rng.integers(FRESH_NOISE, 1 << 32, len(scenarios)))


def salts(rng: np.random.Generator, count: int) -> Array:
    return rng.integers(1 << 32, size=count, dtype=np.uint32)
