"""The batched simulator: all that a method sees of a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from waypost.errors import ModelError
from waypost.model.spec import Spec

Array = Any
"""A NumPy array, or a JAX one where the simulator is traceable."""

Leaves = tuple[Array, ...]
"""A value held as arrays that share their leading axes, so that it can be indexed like one array."""


class World(NamedTuple):
    """What is constant in each of S scenarios."""

    constants: Leaves
    """[S, ...], from `Simulator.prepare`."""
    keys: Array
    """uint32 [S, 2]: the seed and the scenario's noise id. A step's noise depends on these and the step alone."""


class RunError(ModelError):
    """One run of a grid failed. The runner turns the positions into names."""

    def __init__(self, cause: str, policy: int, scenario: int, step: int | None) -> None:
        super().__init__(cause, policy, scenario, step)
        self.cause, self.policy, self.scenario, self.step = cause, policy, scenario, step

    def __str__(self) -> str:
        return f"the model {self.cause}"


class Simulator(ABC):
    """Steps a grid of P policies by S scenarios. See `Spec` for the letters in shapes.

    A state is a value: no method changes its arguments, a state may be stepped under another scenario, and a run's
    result does not depend on the rest of its grid. Arguments may be read-only broadcast views.
    """

    spec: Spec
    traceable = False
    """Whether the methods are pure JAX functions, to be called under `jit`."""
    compiled = True
    """Whether the work releases the GIL, so that threads can share it."""
    one_thread = False
    """Whether calls must not overlap in one process."""
    block = 64
    """The most scenarios worth putting in one call."""

    @abstractmethod
    def prepare(self, codes: Array) -> Leaves:
        """The constants [S, ...] of the scenarios whose uncertainties have the `codes` [S, U]."""

    @abstractmethod
    def reset(self, world: World) -> Leaves:
        """The states [S, ...] at the first decision."""

    @abstractmethod
    def step(self, world: World, state: Leaves, action: Array, t: Array, live: Array) -> tuple[Leaves, Sequence[Array]]:
        """Take step `t` (from 0) from the states [P, S, ...] with the action codes [P, S, L].

        Returns the new states, and for each of the K outcomes its values [P, S, m] in the step's m periods. Where
        `live` [P, S] is false the state is kept and the values are ignored.
        """

    @abstractmethod
    def observe(self, state: Leaves) -> Array:
        """What an agent sees, [P, S, D]."""

    def allowed(self, state: Leaves) -> Array | None:
        """Which named actions are open, bool [P, S, A]; None if the model never limits them."""
        return None

    def done(self, state: Leaves) -> Array | None:
        """Which runs have ended, bool [P, S]; None if the model never ends early."""
        return None

    @property
    def on_host(self) -> "Simulator":
        """The same simulator taking and returning NumPy arrays."""
        return self
