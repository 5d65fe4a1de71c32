"""A few runs before learning, which set the scales of observations and rewards."""

from dataclasses import dataclass

import numpy as np

from waypost.model.simulator import Array
from waypost.model.spaces import Floats
from waypost.simulation.method import Task
from waypost.simulation.policy import Arrays
from waypost.simulation.rollout import Runs
from waypost.simulation.rules.network import FEW_STEPS
from waypost.simulation.rules.plan import encode_plan, plans
from waypost.simulation.scenarios import Scenarios

PLANS, SCENARIOS, STEPS = 16, 64, 100_000


@dataclass(frozen=True)
class Pilot:
    """The runs of the idle plan, and then of plans that change action from hardly ever to at every step."""

    runs: Runs

    @classmethod
    def fly(cls, task: Task, scenarios: Scenarios, menu: Floats) -> "Pilot":
        spec, rng = task.spec, np.random.default_rng([task.seed, len(menu)])
        steps = np.arange(spec.horizon)
        changes = rng.random((PLANS, spec.horizon)) < np.geomspace(0.5 / spec.horizon, 1, PLANS)[:, None]
        picks = rng.permuted(np.tile(np.arange(PLANS * len(menu)) % len(menu), (spec.horizon, 1)), axis=1)[:, :PLANS].T
        codes = menu[np.take_along_axis(picks, np.maximum.accumulate(changes * steps, axis=1), 1)]
        policy = plans(np.concatenate([encode_plan(spec)[None], codes[1:]]))
        some = scenarios[: np.clip(STEPS // (PLANS * spec.horizon), 2, SCENARIOS)]
        return cls(task.runner.run(policy, some, record=("observations", "allowed", "gains")))

    @property
    def live(self) -> Array:
        """bool [P, S, T]."""
        return np.arange(self.runs.gains.shape[2]) < self.runs.steps[..., None]

    def senses(self, components: int | None) -> Arrays:
        """The arrays with which one `Network` standardises observations, and maybe projects them."""
        seen, live = self.runs.observations.astype(float), self.live
        centre = seen[live].mean(0, keepdims=True)
        if live.shape[2] <= FEW_STEPS:
            # A trend that all scenarios share would hide the differences between them.
            counts = live.sum((0, 1))[:, None]
            centre = np.where(counts > 0, (seen * live[..., None]).sum((0, 1)) / np.maximum(counts, 1), centre)
        offsets = (seen - centre)[live]
        spread, size = offsets.std(0), np.abs(seen[live]).max(0)
        arrays = {"centre": centre, "scale": 1 / np.where(spread > 1e-6 * size, spread, np.where(size > 0, size, 1))}
        if components:
            standard = offsets * arrays["scale"]
            variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
            arrays["basis"] = (axes / np.sqrt(np.maximum(variances, 1e-2)))[:, : -components - 1 : -1]
        return {name: array[None] for name, array in arrays.items()}

    def pairing_helps(self, vectors: Floats) -> bool:
        """Whether taking away the idle plan's reward removes most of what differs between runs."""
        rewards = self.runs.gains @ vectors
        alone, paired = (to_come(each).var((0, 1)).sum() for each in (rewards[1:], rewards[1:] - rewards[0]))
        return bool(self.live.all() and paired < alone / 2)

    def reward_scale(self, vectors: Floats, paired: bool) -> tuple[Floats, float]:
        """What to take from each step's reward [T, H], and then divide it by, to make returns about standard."""
        rewards = self.runs.gains @ vectors
        rewards = rewards - paired * rewards[0]
        # Where runs end early the level of a reward is what makes going on worth while.
        offset = rewards.mean((0, 1)) * self.live.all()
        spread = np.sqrt(to_come(rewards - offset)[self.live].var(0).mean())
        return offset, float(spread if spread > 1e-9 * np.abs(rewards).max() else np.abs(rewards).max() or 1)


def to_come(rewards: Array) -> Array:
    """The sums of rewards [..., T, H] from each step on."""
    return np.flip(np.cumsum(np.flip(rewards, -2), -2), -2)
