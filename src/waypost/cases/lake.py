"""The shallow lake problem (Carpenter, Ludwig and Brock 1999), as Pei (2021, chapter 5) poses it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from waypost.errors import unknown
from waypost.model.base import JaxModel
from waypost.model.outcomes import Maximize, Minimize, Reward
from waypost.model.simulator import Array
from waypost.model.spaces import Real

BENEFIT = 0.4
"""The benefit of releasing one unit of phosphorus."""


class Water(NamedTuple):
    phosphorus: Array
    release: Array
    inertia: Array
    eutrophic: Array
    discount: Array


def recycled(phosphorus: Array, q: Array) -> Array:
    """x^q / (1 + x^q). The exponential and logarithm vectorise, which a power does not."""
    return 1 / (1 + jnp.exp(-q * jnp.log(phosphorus)))


class Lake(JaxModel):
    """A town chooses how much phosphorus to release each year; past a threshold, the lake tips for good.

    `problem` is "multi" (always 99 years) or "complex" (tipping ends the run, with a reward of -500).
    """

    horizon = 99
    uncertainties = {
        "b": Real(0.1, 0.45, nominal=0.42, train=(0.35, 0.45)),
        "q": Real(2, 4.5, nominal=2, train=(2, 2.8)),
        "mu": Real(0.01, 0.05, nominal=0.02, train=(0.01, 0.025)),
        "sigma": Real(0.001, 0.005, nominal=0.0017, train=(0.001, 0.002)),
        "delta": Real(0.93, 0.99, nominal=0.98, train=(0.97, 0.99)),
    }
    actions = Real(0, 0.1)
    idle = 0

    def __init__(self, problem: str = "multi") -> None:
        if problem not in ("multi", "complex"):
            raise unknown("problem", problem, ("multi", "complex"))
        self.stops = problem == "complex"
        self.outcomes = {
            "utility": Maximize(),
            "reliability": Maximize(over_time="share"),
            "peak_phosphorus": Minimize(over_time="max", objective=False),
        } | ({"reward": Reward()} if self.stops else {})

    def prepare(self, scenario: Any) -> Any:
        def halve(_: int, ends: tuple[Array, Array]) -> tuple[Array, Array]:
            middle = (ends[0] + ends[1]) / 2
            past = recycled(middle, scenario["q"]) > scenario["b"] * middle
            return jnp.where(past, ends[0], middle), jnp.where(past, middle, ends[1])

        # The threshold is where recycling first outruns removal.
        threshold, _ = jax.lax.fori_loop(0, 26, halve, (jnp.float32(0.01), jnp.float32(1.5)))
        variance = jnp.log1p((scenario["sigma"] / scenario["mu"]) ** 2)
        log_inflow = jnp.log(scenario["mu"]) - variance / 2, jnp.sqrt(variance)
        return {**scenario, "threshold": threshold, "log_inflow": log_inflow}

    def reset(self, scenario: Any, rng: Any) -> Water:
        return Water(phosphorus=0.0, release=0.0, inertia=0.0, eutrophic=False, discount=1.0)

    def observe(self, state: Water) -> dict[str, Array]:
        return {name: getattr(state, name) for name in ("phosphorus", "release", "inertia", "eutrophic")}

    def step(self, state: Water, action: Array, scenario: Any, rng: Any) -> tuple[Water, dict[str, Array]]:
        centre, spread = scenario["log_inflow"]
        inflow = jnp.exp(centre + spread * jax.random.normal(rng))
        x = (1 - scenario["b"]) * state.phosphorus + recycled(state.phosphorus, scenario["q"]) + action + inflow
        tipped = x >= scenario["threshold"]
        utility = BENEFIT * action * state.discount
        after = Water(x, action, action - state.release, tipped, state.discount * scenario["delta"])
        reward = jnp.where(tipped, -500, 100 * utility)
        return after, {"utility": utility, "reliability": ~tipped, "peak_phosphorus": x, "reward": reward}

    def done(self, state: Water) -> Array:
        return state.eutrophic

    def defines(self, method: str) -> bool:
        return self.stops if method == "done" else super().defines(method)
