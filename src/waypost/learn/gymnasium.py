"""Any model as a Gymnasium environment."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Literal

import numpy as np

from waypost.cases import find_model
from waypost.errors import InputError, WaypostError, at, unknown
from waypost.learn.lesson import with_fresh_noise
from waypost.model.simulator import Array, World
from waypost.model.spaces import Floats
from waypost.simulation.rewards import signed
from waypost.simulation.rollout import Carry, Rollout
from waypost.simulation.rules.plan import Plan
from waypost.simulation.scenarios import Scenarios, ScenarioSource, from_values, sample, scenarios_from

try:
    from gymnasium import Env, spaces
    from gymnasium.envs.registration import EnvSpec
except ImportError:
    raise WaypostError('an environment needs Gymnasium; install Waypost with its "gymnasium" extra') from None

LARGEST = float(np.finfo(np.float32).max)


class Environment(Env[Any, Any]):
    """See `to_gymnasium`."""

    def __init__(
        self,
        model: Any,
        weights: Mapping[str, float] | Sequence[str] | None = None,
        reward: str | None = None,
        vector: bool = False,
        scenarios: ScenarioSource | None = None,
        ranges: Literal["train", "test"] = "train",
        grid: int | None = None,
        seed: int = 1,
    ) -> None:
        self.simulator = find_model(model).simulator().on_host
        self.declared = spec = self.simulator.spec
        if not spec.levers:
            raise InputError("the model has no actions to choose from")
        if weights is not None and reward is not None:
            raise InputError("both weights and reward are given; keep one")
        if ranges not in ("train", "test"):
            raise unknown("ranges", ranges, ("train", "test"))
        if grid is not None and grid < 2:
            raise InputError(f"grid is {grid}; give 2 or more values for each lever")
        names = [reward] if reward else spec.objectives if weights is None else weights
        if not names:
            raise InputError("there is nothing to maximise; weight an outcome that has a direction")
        self.weights = dict(names) if isinstance(names, Mapping) else dict.fromkeys(names, 1.0)
        with at("reward" if reward else "weights"):
            self._vectors = np.column_stack([signed(spec, {name: each}) for name, each in self.weights.items()])
        self._vector, self._ranges = vector, ranges
        self._scenarios = None if scenarios is None else scenarios_from(scenarios, spec, seed, ranges)
        self._menu = None if grid is None else spec.menu(grid)
        self._low, self._high = np.array([space.bounds() for space in spec.levers.values()], float).T
        self._whole = np.array([space.discrete for space in spec.levers.values()])
        self._carry: Carry | None = None

        counts = (self._high - self._low + 1).astype(int)
        if self._menu is not None:
            self.action_space = spaces.Discrete(len(self._menu))
        elif self._whole.all():
            self.action_space = spaces.Discrete(counts[0]) if len(counts) == 1 else spaces.MultiDiscrete(counts)
        else:
            self.action_space = spaces.Box(self._low.astype(np.float32), self._high.astype(np.float32))
        ends = np.float32([(-LARGEST, LARGEST)] * len(spec.observations) + [(0, 1)])  # type: ignore[arg-type]
        self.observation_space = spaces.Box(*ends.T)  # type: ignore[misc]
        if vector:
            self.reward_dim = len(self.weights)
            self.reward_space = spaces.Box(-np.inf, np.inf, (self.reward_dim,), np.float64)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        scenario = self._scenario((options or {}).get("scenario"))
        world = World(self.simulator.prepare(scenario.codes), scenario.keys)
        self._rollout = Rollout(np, self.simulator, world, Plan(), {})
        self._carry, self._t = self._rollout.begin(self.simulator.reset(world), 1), 0
        self._outcomes = np.zeros(len(self.declared.outcomes))
        values = zip(self.declared.uncertainties.items(), scenario.codes[0], strict=True)
        return self._seen(self._carry, {"scenario": {name: space.decode(code) for (name, space), code in values}})

    def step(self, action: Any) -> tuple[Array, Any, bool, bool, dict[str, Any]]:
        if self._carry is None or self._t >= self._carry.end[0, 0]:
            raise InputError("no episode is under way; call reset() first")
        spec = self.declared
        plan = np.broadcast_to(self._codes(action), (1, spec.horizon, len(spec.levers)))
        self._carry, _ = replace(self._rollout, arrays={"plan": plan}).advance(self._carry, self._t)
        self._t += 1
        outcomes = self._rollout.finish(self._carry, {}).outcomes[0, 0]
        rewards, self._outcomes = (outcomes - self._outcomes) @ self._vectors, outcomes
        ended = bool(self._t >= self._carry.end[0, 0])
        final = {"outcomes": dict(zip(spec.outcomes, outcomes.tolist(), strict=True))} if ended else {}
        observation, info = self._seen(self._carry, final)
        # Nothing is earned past the horizon, so it is a true end as well as a time limit.
        return observation, rewards if self._vector else float(rewards.sum()), ended, self._t == spec.horizon, info

    def action_masks(self) -> Array:
        """Which named actions are open, as sb3-contrib's MaskablePPO asks."""
        allowed = None if self._carry is None else self.simulator.allowed(self._carry.state)
        return np.ones(len(self.declared.actions), bool) if allowed is None else np.array(allowed[0, 0])

    def _seen(self, carry: Carry, info: dict[str, Any]) -> tuple[Array, dict[str, Any]]:
        observation = np.append(self.simulator.observe(carry.state)[0, 0], self._t / self.declared.horizon)
        mask = {"action_mask": self.action_masks().astype(np.int8)} if self.declared.actions else {}
        return observation.astype(np.float32), info | mask

    def _scenario(self, wanted: Any) -> Scenarios:
        rng, spec, listed = self.np_random, self.declared, self._scenarios
        if isinstance(wanted, Mapping):
            return from_values(spec, wanted, int(rng.integers(1 << 32)))
        if wanted is None and listed is None:
            return sample(spec, 1, int(rng.integers(1 << 32)), self._ranges)
        if listed is not None and wanted is None:
            return with_fresh_noise(listed[rng.integers(len(listed), size=1)], rng)
        if listed is not None and isinstance(wanted, Integral) and 0 <= int(wanted) < len(listed):
            return listed[np.array([wanted])]
        raise InputError(f"the scenario {wanted!r} is not known; give a mapping of values, or a row of scenarios")

    def _codes(self, action: Any) -> Floats:
        """A Box's action is clipped to the ranges, as policies with Gaussian noise expect."""
        given = np.ravel(action)
        if given.dtype.kind in "iuf" and isinstance(self.action_space, spaces.Box):
            if given.shape == self._low.shape and np.isfinite(given).all():
                return np.asarray(np.clip(np.where(self._whole, given.round(), given), self._low, self._high))
        elif self.action_space.contains(given[0] if given.size == 1 else given):
            return np.asarray(self._low + given if self._menu is None else self._menu[given[0]])
        raise InputError(f"the action {action!r} is not in {self.action_space}; give one that is")


def to_gymnasium(model: Any, **settings: Any) -> Environment:
    """The model as a Gymnasium environment. An observation is the model's, then the share of the horizon gone.

    The reward sums the step's gains in the objectives, each turned so that more is better. `weights` (a mapping, or a
    list of names) or `reward` chooses others, and `vector=True` keeps them apart, as MO-Gymnasium expects.

    Each episode has a new scenario from the "train" or "test" `ranges`, or one of the `scenarios` (a count drawn with
    `seed`, "nominal", a file or a table) with new noise. `reset(options={"scenario": ...})` takes values, or a row of
    `scenarios` with its own noise. `grid` makes the actions discrete, with that many values of each numeric lever.
    """
    environment = Environment(model, **settings)
    environment.spec = EnvSpec("Waypost-v0", partial(Environment, model, **settings), order_enforce=False)
    return environment
