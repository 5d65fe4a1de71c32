"""A pole of uncertain length on a cart (Barto, Sutton and Anderson 1983), as Pei (2021, chapter 4) poses it."""

import math
from typing import Any

import jax
import jax.numpy as jnp

from waypost.errors import unknown
from waypost.model.base import JaxModel
from waypost.model.outcomes import Maximize, Reward
from waypost.model.simulator import Array
from waypost.model.spaces import Choice, Real

GRAVITY, CART, POLE, FORCE, SECONDS = 9.8, 2.0, 0.1, 10.0, 0.02
FALLEN = math.radians(12)
FIXED_START = {"position": -0.042, "velocity": 0.045, "angle": -0.025, "angular_velocity": 0.020}


class Cartpole(JaxModel):
    """Keep the pole up for 200 steps. Falling ends the run, with a reward of -500.

    `problem` is "random" or "fixed" for the start, or "complex": a fixed start, rewarded only for not pushing.
    """

    horizon = 200
    uncertainties = {"length": Real(0.5, 10, nominal=0.75, train=(0.5, 2.5), unit="m")}  # to the pole's middle
    actions = Choice(["left", "none", "right"])
    idle = "none"

    def __init__(self, problem: str = "random") -> None:
        if problem not in ("random", "fixed", "complex"):
            raise unknown("problem", problem, ("random", "fixed", "complex"))
        self.problem = problem
        self.outcomes = {
            "utility": Maximize(unit="steps", objective=problem == "complex"),
            "reliability": Maximize(unit="steps"),
            "reward": Reward(),
        }

    def reset(self, scenario: Any, rng: Any) -> dict[str, Any]:
        if self.problem != "random":
            return FIXED_START
        return dict(zip(FIXED_START, jax.random.uniform(rng, (4,), minval=-0.05, maxval=0.05), strict=True))

    def observe(self, state: Any) -> dict[str, Array]:
        return {name: state[name] for name in FIXED_START}

    def step(self, state: Any, action: Array, scenario: Any, rng: Any) -> tuple[Any, dict[str, Array]]:
        length, spin = scenario["length"], state["angular_velocity"]
        sin, cos = jnp.sin(state["angle"]), jnp.cos(state["angle"])
        push = (FORCE * (action - 1) + POLE * length * spin**2 * sin) / (CART + POLE)
        turn = (GRAVITY * sin - cos * push) / (length * (4 / 3 - POLE * cos**2 / (CART + POLE)))
        rates = {
            "position": state["velocity"],
            "velocity": push - POLE * length * turn * cos / (CART + POLE),
            "angle": spin,
            "angular_velocity": turn,
        }
        after = {name: state[name] + SECONDS * rate for name, rate in rates.items()}
        fell, rested = self.done(after), action == 1
        reward = jnp.where(fell, -500, rested if self.problem == "complex" else 1)
        return after, {"utility": rested & ~fell, "reliability": ~fell, "reward": reward}

    def done(self, state: Any) -> Array:
        return jnp.abs(state["angle"]) > FALLEN
