"""The methods that others must beat."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import PositiveInt

from waypost.errors import InputError
from waypost.model.spec import Spec
from waypost.simulation.method import Method, Solution, Task, check_map
from waypost.simulation.policy import Policy
from waypost.simulation.rewards import Rewarded, signed
from waypost.simulation.rules.chance import RandomActions, RandomPathway
from waypost.simulation.rules.plan import encode_plan, plans


class Fixed(Method):
    """A given plan: one action for every step, or a list. By default, doing nothing."""

    plan: Any = None

    def gives_plans(self) -> bool:
        return True

    def check(self, spec: Spec, earlier: Mapping[str, Method]) -> None:
        encode_plan(spec, self.plan)

    def solve(self, task: Task) -> Solution:
        return Solution(spec=task.spec, policy=plans(encode_plan(task.spec, self.plan)[None], ["fixed"]), seeds=[1])


class Random(Method):
    """Random actions or, with `follow`, a random pathway of that method's map in each run."""

    follow: str | None = None
    seeds: PositiveInt = 1

    def needs(self) -> list[str]:
        return [self.follow] if self.follow else []

    def check(self, spec: Spec, earlier: Mapping[str, Method]) -> None:
        if not spec.levers:
            raise InputError("the model has no actions to choose from")
        if self.follow:
            check_map(spec, self.follow, earlier[self.follow])

    def solve(self, task: Task) -> Solution:
        seeds = list(range(1, self.seeds + 1))
        policy = Policy(RandomActions(), {"salt": np.array(seeds, np.uint32)}, [f"random-{seed}" for seed in seeds])
        if self.follow:
            pathways = np.tile(task.earlier[self.follow].graph.routes(), (self.seeds, 1, 1))
            policy = replace(policy, rule=RandomPathway(), arrays={**policy.arrays, "pathways": pathways})
        return Solution(spec=task.spec, policy=policy, seeds=seeds)


class BestPathway(Rewarded):
    """The plan of the method `follow` with the best mean reward on the validation scenarios."""

    follow: str

    def needs(self) -> list[str]:
        return [self.follow]

    def gives_plans(self) -> bool:
        return True

    def check(self, spec: Spec, earlier: Mapping[str, Method]) -> None:
        super().check(spec, earlier)
        if not earlier[self.follow].gives_plans():
            raise InputError(f"{self.follow!r} gives no plans; follow a method that does")

    def solve(self, task: Task) -> Solution:
        weights, candidates = self.chosen_weights(task), task.earlier[self.follow].policy
        outcomes = task.runner.run(candidates, task.validation, progress=task.progress).outcomes
        best = candidates[int(np.argmax(outcomes.mean(1) @ signed(task.spec, weights)))]
        return Solution({"weights": [weights]}, spec=task.spec, policy=replace(best, graph=None), seeds=[1])
