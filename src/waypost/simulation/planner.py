"""Planning online: replay the history under every candidate scenario, and try the options from the likeliest."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from waypost.errors import ModelError
from waypost.model.base import Model
from waypost.model.simulator import Array, RunError, Simulator, World
from waypost.simulation.policy import Arrays
from waypost.simulation.rollout import Carry, Rollout, each_array
from waypost.simulation.rules.plan import Plan

ENDED = 1e6
"""The misfit of a candidate whose run is over while the real one goes on."""
RUNS_AT_ONCE = 16


def standard(xp: ModuleType, values: Array, centre: Array, spread: Array) -> Array:
    """Observations in units of their spread over the candidates. Far values stay in order, but cannot swamp the rest.

    What is the same in all candidates tells nothing about them, and neither does what was not observed.
    """
    tells = spread > 1e-6 * xp.abs(centre)
    return xp.where(tells, xp.arcsinh((values - centre) / xp.where(tells, spread, 1)), 0)


def credence(xp: ModuleType, misfit: Array, least: Array, edge: Array) -> Array:
    """Weights that fall from the `least` misfit to nothing at the `edge`, and sum to 1 along the last axis.

    This is approximate Bayesian computation by nearest neighbours (Beaumont, Zhang and Balding 2002), which needs no
    formula for the model's noise. Candidates that fit equally well count equally.
    """
    weights = xp.where(misfit <= least, 1, xp.maximum(edge - misfit, 0) / xp.where(edge > least, edge - least, 1))
    return weights / weights.sum(-1, keepdims=True)


class Belief(NamedTuple):
    """What N runs know about C candidates."""

    carry: Carry
    """[N, C]: where each would stand after the run's actions."""
    misfit: Array
    """[N, C]: how badly it has explained the run's observations."""


class Planner:
    """A model to plan with. `arrays` are those of one `Lookahead` policy, without their first axis."""

    def __init__(self, model: Model, simulator: Simulator | None = None) -> None:
        self.model = model
        if simulator is not None:
            self.simulator = simulator

    def __reduce__(self) -> tuple[Any, ...]:
        return Planner, (self.model,)

    @cached_property
    def simulator(self) -> Simulator:
        return self.model.simulator()

    @cached_property
    def xp(self) -> ModuleType:
        if not self.simulator.traceable:
            return np
        import jax.numpy

        return jax.numpy

    def _compiled(self, function: Callable[..., Any], *static: str) -> Callable[..., Any]:
        if self.simulator.traceable:
            import jax

            return jax.jit(function, static_argnames=static)

        def guarded(*arguments: Any, **settings: Any) -> Any:
            try:
                return function(*arguments, **settings)
            except RunError as error:  # its place is in the planner's grid, not the caller's
                raise ModelError(f"looking ahead in a candidate scenario, {error}") from error

        return guarded

    @cached_property
    def begin(self) -> Callable[..., tuple[World, Belief]]:
        return self._compiled(self._begin, "runs")

    @cached_property
    def update(self) -> Callable[..., Belief]:
        return self._compiled(self._update, "moves")

    @cached_property
    def foresee(self) -> Callable[..., tuple[Array, Array]]:
        return self._compiled(self._foresee, "samples", "depth")

    def _rollout(self, world: World, plans: Array) -> Rollout:
        return Rollout(self.xp, self.simulator, world, Plan(), {"plan": plans})

    def _begin(self, arrays: Arrays, runs: int) -> tuple[World, Belief]:
        world = World(self.simulator.prepare(arrays["codes"]), arrays["keys"])
        carry = self._rollout(world, None).begin(self.simulator.reset(world), runs)
        return world, Belief(carry, self.xp.zeros(carry.end.shape))

    def _update(self, world: World, belief: Belief, previous: Array, seen: Array, t: Array, moves: bool) -> Belief:
        """Take the actions `previous` [N, L] if the runs have moved, and compare with what they see [N, D] at `t`."""
        xp, carry = self.xp, belief.carry
        if moves:
            plans = xp.broadcast_to(previous[:, None], (len(previous), self.simulator.spec.horizon, previous.shape[1]))
            carry = self._rollout(world, plans).advance(carry, t - 1)[0]
        expected, misfit = self.simulator.observe(carry.state), belief.misfit + ENDED * (carry.end <= t)
        for d in range(expected.shape[2]):
            values = expected[..., d]
            centre, spread = values.mean(1, keepdims=True), values.std(1, keepdims=True)
            scaled = partial(standard, xp, centre=centre, spread=spread)
            misfit += xp.nan_to_num(scaled(values) - scaled(seen[:, d, None])) ** 2
        return Belief(carry, misfit)

    def _foresee(
        self, world: World, belief: Belief, options: Array, t: Array, samples: int, depth: int
    ) -> tuple[Array, Array]:
        """The outcomes [N, O, n, K] of the `options` [O, T, L] in each run's n likeliest candidates, and weights."""
        xp, spec, runs = self.xp, self.simulator.spec, len(belief.misfit)
        if self.simulator.traceable:
            import jax

            picks: Array = jax.lax.top_k(-belief.misfit, samples)[1]
        else:
            picks = np.argsort(belief.misfit, axis=1, kind="stable")[:, :samples]
        misfit = xp.take_along_axis(belief.misfit, picks, 1)
        weights = credence(xp, misfit, misfit[:, :1], misfit[:, -1:])

        def picked(array: Array) -> Array:
            lanes = array[xp.arange(runs).repeat(samples), picks.ravel()]
            return xp.broadcast_to(lanes, (len(options), *lanes.shape))

        rollout = self._rollout(each_array(lambda array: array[picks.ravel()], world), options)
        carry, end = each_array(picked, belief.carry), xp.minimum(t + depth, spec.horizon)
        if self.simulator.traceable:
            carry = jax.lax.fori_loop(t, end, lambda step, carry: rollout.advance(carry, step)[0], carry)
        else:
            for step in range(t, end):
                carry = rollout.advance(carry, step)[0]
        outcomes = rollout.finish(carry, {}).outcomes
        return outcomes.reshape(len(options), runs, samples, -1).swapaxes(0, 1), weights


planner_of = lru_cache(maxsize=2)(Planner)
"""One planner for a model and its simulator, so that its code is compiled once."""
