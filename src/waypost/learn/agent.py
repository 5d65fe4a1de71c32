"""What all learners share before and after learning. Importing this loads no JAX."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from waypost.errors import InputError, at
from waypost.learn.lesson import Lesson
from waypost.learn.pilot import Pilot
from waypost.model.spaces import Choice, Floats
from waypost.model.spec import Spec
from waypost.simulation.method import Method, Solution, Task, check_map
from waypost.simulation.policy import Policy
from waypost.simulation.rewards import Rewarded, signed
from waypost.simulation.rules.network import Network
from waypost.simulation.scenarios import Scenarios

if TYPE_CHECKING:
    from waypost.learn.training import Learner, Trained

MENU = 2000
"""The most actions that a network scores."""
Share = Annotated[float, Field(gt=0, le=1)]
Hidden = Annotated[tuple[Annotated[int, Field(gt=0, le=4096)], ...], Field(min_length=1)]


class Agent(Rewarded):
    """A method that trains a network for each seed and each table of weights."""

    sweep: list[dict[str, PositiveFloat]] | None = Field(None, min_length=1)
    follow: str | None = None
    seeds: PositiveInt = 1
    episodes: PositiveInt | None = None
    paired: bool | None = None
    curriculum: bool = False
    mix: bool = False
    pca: PositiveInt | None = None
    memory: NonNegativeInt = 0
    grid: int = Field(11, ge=2, le=MENU)
    hidden: Hidden = (64, 64)
    discount: Share | None = None

    def needs(self) -> list[str]:
        return [self.follow] if self.follow else []

    def check(self, spec: Spec, earlier: Mapping[str, Method]) -> None:
        if not spec.levers:
            raise InputError("the model has no actions to choose from")
        if self.sweep and (self.reward or self.weights is not None):
            raise InputError(f"both sweep and {'reward' if self.reward else 'weights'} are given; keep one")
        for number, weights in enumerate(self.sweep or (), 1):
            with at(f"table {number} of sweep"):
                self.model_copy(update={"sweep": None, "weights": weights}).check_reward(spec)
        if not self.sweep:
            self.check_reward(spec)
        if self.follow:
            check_map(spec, self.follow, earlier[self.follow])
        if self.paired and spec.idle is None:
            raise InputError("paired needs an action to compare with; declare the model's idle action")
        if (self.pca or 0) > len(spec.observations):
            raise InputError(f"pca is {self.pca}, but the model has {len(spec.observations)} observations; lower it")
        if self.memory >= spec.horizon:
            raise InputError(f"memory is {self.memory}, but a run has {spec.horizon} steps; lower it")
        actions = math.prod(len(space.grid(self.grid)) for space in spec.levers.values())
        if actions > MENU and not self.continuous(spec):
            raise InputError(
                f"the levers make {actions:,} actions, past the limit of {MENU:,}; lower grid, or use a search"
            )

    def check_reward(self, spec: Spec) -> None:
        super().check(spec, {})

    def continuous(self, spec: Spec) -> bool:
        """Whether the network sets the levers itself, in place of scoring a menu of actions."""
        return False

    def usual_discount(self, spec: Spec) -> float:
        """A model discounts its own outcomes where it should, so by default a learner adds no impatience."""
        return 1.0

    def scenarios(self, task: Task) -> tuple[Scenarios, Scenarios]:
        """Those to learn from, and those to choose a checkpoint on."""
        return task.train, task.validation

    def judge(self, rewards: Floats) -> float:
        """How good an agent with the validation rewards [P, S] is."""
        return float(rewards.mean())

    @abstractmethod
    def learner(self, lesson: Lesson) -> "Learner": ...

    def solve(self, task: Task) -> Solution:
        tables = self.sweep or [self.chosen_weights(task)]
        trained, policy = self.train(task, [signed(task.spec, weights)[:, None] for weights in tables])
        runs = [(seed, number) for seed in range(1, self.seeds + 1) for number in range(1, len(tables) + 1)]
        names = [self._name(seed, number if self.sweep else None) for seed, number in runs]
        seeds = [seed for seed, _ in runs]
        facts = {"weights": [dict(weights) for weights in tables] * self.seeds}
        curve = curves(trained, seeds, names)
        return Solution(facts, {"curve": curve}, spec=task.spec, policy=replace(policy, names=names), seeds=seeds)

    def _name(self, seed: int, number: int | None) -> str:
        return "agent" + (f"-{number}" if number else "") + (f"-seed-{seed}" if self.seeds > 1 else "")

    def train(self, task: Task, rewards: list[Floats]) -> tuple[list["Trained"], Policy]:
        """Train for each seed and, within it, each of the `rewards` [K, H]. The policy holds all that they gave."""
        spec, (train, validation) = task.spec, self.scenarios(task)
        rule = Network(self.memory, self.continuous(spec))
        menu = spec.menu(self.grid) if not rule.continuous else _corners(spec)
        if not rule.continuous and not all(isinstance(space, Choice) for space in spec.levers.values()):
            task.say(f"grid: {len(menu)} actions, with at most {self.grid} evenly spaced values of each numeric lever")
        graph = task.earlier[self.follow].graph if self.follow else None
        pilot = Pilot.fly(task, train, menu)
        senses = {**pilot.senses(self.pca), **({} if rule.continuous else {"menu": menu[None]})}
        shared = {"train": train, "validation": validation, "rule": rule, "senses": senses, "graph": graph}
        shared |= {"limited": pilot.runs.allowed is not None, "discount": self.discount or self.usual_discount(spec)}
        shared |= {"curriculum": self.curriculum, "mix": self.mix}
        if self.follow:
            pathways = task.earlier[self.follow].policy
            outcomes = task.runner.run(pathways, validation).outcomes
        lessons = []
        for vectors in rewards:
            paired = spec.idle is not None and pilot.pairing_helps(vectors) if self.paired is None else self.paired
            offset, scale = pilot.reward_scale(vectors, paired)
            pathway = None
            if self.follow and vectors.shape[1] == 1:
                best = np.argmax([self.judge(each.T) for each in outcomes @ vectors])
                pathway = pathways.arrays["plan"][best, :, 0].astype(int)
            lessons.append(
                shared | {"vectors": vectors, "paired": paired, "offset": offset, "scale": scale, "pathway": pathway}
            )
        trained = task.parts(partial(self._train_one, lessons), self.seeds * len(lessons))
        arrays = {name: np.concatenate([each.arrays[name] for each in trained]) for name in trained[0].arrays}
        return trained, Policy(rule, arrays, [""] * len(arrays["w0"]), graph)

    def _train_one(self, lessons: list[dict[str, Any]], task: Task, part: int) -> "Trained":
        from waypost.learn.training import train

        seed, number = divmod(part, len(lessons))
        lesson = Lesson(task=task, seed=seed, **lessons[number])
        return train(self.learner(lesson), self.judge, *self.preferences(lesson.vectors.shape[1]))

    def preferences(self, parts: int) -> tuple[Floats, Floats]:
        """The weights [P, H] on the parts of the reward under which an agent is validated, and those it is kept for."""
        return np.ones((1, 1)), np.ones((1, 1))


def _corners(spec: Spec) -> Floats:
    """Actions that span continuous levers, however many there are."""
    rng = np.random.default_rng(0)
    return np.column_stack([space.from_unit(rng.permutation(np.linspace(0, 1, 16))) for space in spec.levers.values()])


def curves(trained: list["Trained"], seeds: list[int], names: list[str]) -> pd.DataFrame:
    rows = [
        (seed, name, *point) for each, seed, name in zip(trained, seeds, names, strict=True) for point in each.curve
    ]
    return pd.DataFrame(rows, columns=["seed", "policy", "steps", "seconds", "reward"])
