"""One number to maximise: a weighted sum of outcomes, or one of the model's own rewards."""

from collections.abc import Iterable, Mapping

import numpy as np
from pydantic import PositiveFloat

from waypost.errors import InputError, at
from waypost.model.spaces import Floats
from waypost.model.spec import Spec
from waypost.simulation.method import Method, Task
from waypost.simulation.rules.plan import plans

PILOT_PLANS, PILOT_SCENARIOS = 8, 32


def pilot_plans(spec: Spec, seed: int) -> Floats:
    """A few constant plans and a few random ones, [n, T, L]."""
    rng = np.random.default_rng([seed, len(spec.levers)])
    spaces = list(spec.levers.values())
    unit = rng.random((2 * PILOT_PLANS, spec.horizon, len(spaces)))
    unit[:PILOT_PLANS] = np.stack([rng.permutation(np.linspace(0, 1, PILOT_PLANS)) for _ in spaces], -1)[:, None]
    codes = np.stack([space.from_unit(unit[..., i]) for i, space in enumerate(spaces)], -1)
    if len(spec.actions) > PILOT_PLANS:
        every = np.broadcast_to(spec.menu()[:, None], (len(spec.actions), *codes.shape[1:]))
        codes = np.concatenate([every[: 4 * PILOT_PLANS], codes[PILOT_PLANS:]])
    return np.unique(codes, axis=0)


def pilot_spread(task: Task) -> Floats:
    """How far plans move each outcome, [K]: the range of the pilot plans' means over some training scenarios.

    For an outcome that they hardly move it is a hundredth of the spread over scenarios, or failing that, 1.
    """
    outcomes = task.runner.run(plans(pilot_plans(task.spec, task.seed)), task.train[:PILOT_SCENARIOS]).outcomes
    spread = np.maximum(np.ptp(outcomes.mean(1), axis=0), outcomes.std((0, 1)) / 100)
    return np.asarray(np.where(spread > 1e-9 * np.abs(outcomes).max((0, 1)), spread, 1.0))


def rounded(value: float) -> float:
    """Two significant figures, so that a printed default can be typed back exactly."""
    return float(f"{value:.2g}")


def signed(spec: Spec, weights: Mapping[str, float]) -> Floats:
    """The vector [K] whose product with outcomes, or with a step's gains, is the reward."""
    vector = np.zeros(len(spec.outcomes))
    for name, weight in weights.items():
        vector[spec.position(name)] = spec.sign(name) * weight
    return vector


def spread_weights(task: Task, names: Iterable[str]) -> dict[str, float]:
    """The weights under which each outcome's pilot spread is worth 1."""
    spread = pilot_spread(task)
    weights = {name: rounded(1 / spread[task.spec.position(name)]) for name in names}
    task.say("weights: " + ", ".join(f"{name} = {weight:g}" for name, weight in weights.items()))
    return weights


class Rewarded(Method):
    """A method that maximises one reward. By default each objective's pilot spread is worth 1."""

    weights: dict[str, PositiveFloat] | None = None
    reward: str | None = None

    def check(self, spec: Spec, earlier: Mapping[str, Method]) -> None:
        if self.weights is not None and self.reward is not None:
            raise InputError("both weights and reward are given; keep one")
        with at("reward" if self.reward else "weights"):
            names = [self.reward] if self.reward else spec.objectives if self.weights is None else self.weights
            if not signed(spec, dict.fromkeys(names, 1.0)).any():
                raise InputError("there is nothing to maximise; weight an outcome that has a direction")

    def chosen_weights(self, task: Task) -> dict[str, float]:
        if self.reward or self.weights:
            return {self.reward: 1.0} if self.reward else dict(self.weights or {})
        return spread_weights(task, task.spec.objectives)
