"""A whole front from one agent. Importing this loads no JAX."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np
from pydantic import Field

from waypost.errors import InputError, at
from waypost.learn.agent import curves
from waypost.learn.methods import Dqn
from waypost.model.spaces import Floats
from waypost.model.spec import Spec
from waypost.simulation.method import Method, Solution, Task
from waypost.simulation.rewards import signed, spread_weights

PROBES = 8
"""An agent with open preferences is validated under this many of them."""


class PreferenceDqn(Dqn):
    """One robust DQN that is told the weights as an input. `weights` here only sets each objective's scale."""

    objectives: list[str] | None = None
    policies: int = Field(100, ge=2, le=10_000)

    def check(self, spec: Spec, earlier: Mapping[str, Method]) -> None:
        if self.sweep or self.reward:
            raise InputError(f"it learns all weights at once; remove {'sweep' if self.sweep else 'reward'}")
        if self.objectives is not None and self.weights is not None:
            raise InputError("both objectives and weights are given; keep one")
        with at("objectives"):
            names = {name for name in self._names(spec) if spec.sign(name)}
        if len(names) < 2:
            raise InputError("a front needs two or more objectives; name them in objectives, or use robust-dqn")
        self.model_copy(update={"weights": dict.fromkeys(names, 1.0)}).check_agent(spec, earlier)

    def check_agent(self, spec: Spec, earlier: Mapping[str, Method]) -> None:
        super().check(spec, earlier)

    def _names(self, spec: Spec) -> list[str]:
        return list(self.weights or self.objectives or spec.objectives)

    def preferences(self, parts: int) -> tuple[Floats, Floats]:
        weights = simplex(parts, self.policies)
        return weights[np.linspace(0, len(weights) - 1, min(PROBES, len(weights))).round().astype(int)], weights

    def solve(self, task: Task) -> Solution:
        spec, scales = task.spec, self.weights or spread_weights(task, self._names(task.spec))
        vectors = np.column_stack([signed(spec, {name: scale}) for name, scale in scales.items()])
        trained, policy = self.train(task, [vectors])
        tables = simplex(len(scales), self.policies) * list(scales.values())
        # Weights that lead to the same runs are one trade-off.
        outcomes = task.runner.run(policy, task.validation).outcomes.reshape(self.seeds, len(tables), -1)
        runs = [
            (seed, row) for seed, each in enumerate(outcomes, 1) for row in np.sort(np.unique(each, True, axis=0)[1])
        ]
        policy = policy[[(seed - 1) * len(tables) + row for seed, row in runs]]
        policy = replace(policy, names=[self._name(seed, row + 1) for seed, row in runs])
        weights = [
            {name: each for name, each in zip(scales, tables[row].tolist(), strict=True) if each} for _, row in runs
        ]
        seeds = list(range(1, self.seeds + 1))
        curve = {"curve": curves(trained, seeds, [self._name(seed, None) for seed in seeds])}
        return Solution(
            {"weights": weights, "objectives": list(scales)},
            curve,
            spec=spec,
            policy=policy,
            seeds=[seed for seed, _ in runs],
        )


def simplex(parts: int, limit: int) -> Floats:
    """The finest even lattice of weights [n, parts] that sum to 1 and number at most `limit`, or else the corners."""
    steps = 1
    while math.comb(steps + parts, parts - 1) <= limit:
        steps += 1
    bars = np.array(list(combinations(range(steps + parts - 1), parts - 1)))
    return np.asarray((np.diff(bars, prepend=-1, append=steps + parts - 1) - 1) / steps)
