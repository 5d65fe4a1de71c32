"""The settings of each learner. Importing this loads no JAX."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from waypost.errors import InputError
from waypost.learn.agent import Agent, Hidden, Share
from waypost.learn.lesson import Lesson
from waypost.model.spaces import Floats
from waypost.model.spec import Spec
from waypost.simulation.method import Method, Task
from waypost.simulation.scenarios import Scenarios, nominal_codes

if TYPE_CHECKING:
    from waypost.learn.training import Learner


class Dqn(Agent):
    updates: PositiveInt | None = None
    batch: int = Field(128, gt=0, le=65_536)
    learning_rate: Share = 0.002

    def rate(self, progress: float) -> float:
        return self.learning_rate * (1 - 0.95 * progress)

    def learner(self, lesson: Lesson) -> "Learner":
        from waypost.learn.dqn import DqnLearner
        from waypost.learn.navigator import Navigator

        return DqnLearner(lesson, self) if lesson.pathway is None else Navigator(lesson, self)


class RobustDqn(Dqn):
    """DQN that meets one training scenario in each episode."""


class DeterministicDqn(Dqn):
    """DQN that believes the nominal scenario: it learns there, and chooses its checkpoint there."""

    def scenarios(self, task: Task) -> tuple[Scenarios, Scenarios]:
        train, validation = (
            replace(each, codes=nominal_codes(task.spec, len(each))) for each in (task.train, task.validation)
        )
        return train, validation


class DqnUrbe(Dqn):
    """DQN that backs up each step's worst successor among the training scenarios."""

    backups: PositiveInt | None = None
    nominal: float = Field(0.5, ge=0, le=1)
    worst_reward: bool = False

    def check(self, spec: Spec, earlier: Mapping[str, Method]) -> None:
        super().check(spec, earlier)
        if not spec.transferable:
            raise InputError(f"{spec.name}'s state cannot be stepped under another scenario; use robust-dqn or epopt")

    def usual_discount(self, spec: Spec) -> float:
        """The worst of many estimates is too low, and over a long horizon that would add up to despair."""
        return 1.0 if spec.horizon <= 32 else 0.97

    def judge(self, rewards: Floats) -> float:
        """Mostly the worst run. By that alone, agents that differ widely in all other runs would nearly tie."""
        return float(0.8 * rewards.min() + 0.2 * rewards.mean())

    def learner(self, lesson: Lesson) -> "Learner":
        from waypost.learn.urbe import UrbeLearner

        return UrbeLearner(lesson, self)


class Epopt(Agent):
    """TRPO on the share `alpha` of episodes with the lowest returns."""

    hidden: Hidden = (32, 32)
    alpha: Share = 0.1
    iterations: PositiveInt = 200
    warm_up: NonNegativeInt = 100
    max_kl: Share = 0.01
    distribution: Literal["categorical", "gaussian"] | None = None

    def check(self, spec: Spec, earlier: Mapping[str, Method]) -> None:
        if self.distribution == "gaussian" and any(space.discrete for space in spec.levers.values()):
            raise InputError('a gaussian policy needs levers that are all wp.Real; use distribution = "categorical"')
        if self.alpha < 1 and self.warm_up >= self.iterations:
            raise InputError(f"warm_up ({self.warm_up}) takes all {self.iterations} iterations; lower it")
        if self.episodes and self.episodes < 2 * self.iterations:
            raise InputError(
                f"{self.episodes} episodes are too few for {self.iterations} iterations; give 2 or more for each"
            )
        super().check(spec, earlier)

    def continuous(self, spec: Spec) -> bool:
        return self.distribution != "categorical" and not any(space.discrete for space in spec.levers.values())

    def judge(self, rewards: Floats) -> float:
        return float(np.sort(rewards, axis=None)[: math.ceil(self.alpha * rewards.size)].mean())

    def learner(self, lesson: Lesson) -> "Learner":
        from waypost.learn.epopt import EpoptLearner

        return EpoptLearner(lesson, self)
