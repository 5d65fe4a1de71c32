"""A whole-run function as a model of one step."""

import inspect
from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from waypost.errors import InputError
from waypost.model.base import Model, outcome_mismatch
from waypost.model.outcomes import Outcome
from waypost.model.python import Each, PythonSimulator, Unusable, by_name
from waypost.model.simulator import Array, Leaves, World
from waypost.model.spaces import Floats, Space


class FunctionModel(Model):
    def __init__(
        self,
        function: Callable[..., Mapping[str, Any]],
        uncertainties: Mapping[str, Space],
        levers: Mapping[str, Space],
        outcomes: Mapping[str, Outcome],
    ) -> None:
        self.function, self.uncertainties, self.actions, self.outcomes = function, uncertainties, levers, outcomes
        signature = inspect.signature(function)
        self.takes_rng = "rng" in signature.parameters
        try:
            signature.bind(**dict.fromkeys([*uncertainties, *levers, *["rng"] * self.takes_rng]))
        except TypeError as error:
            raise InputError(f"{self.name}() {error}; it must take each uncertainty and lever by name") from None

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "function")

    def step(self, state: Any, action: Any, scenario: Any, rng: Any) -> tuple[Any, Any]:
        """One run on its own, as the checker makes it."""
        arguments = scenario | (action if type(action) is dict else {"action": action})
        return None, self.function(**arguments, rng=rng) if self.takes_rng else self.function(**arguments)

    def simulator(self) -> "FunctionSimulator":
        return FunctionSimulator(self)


class FunctionSimulator(PythonSimulator):
    """With no state to copy and no scenario to protect, a run is one dict of arguments and one call."""

    model: FunctionModel
    block = 4096

    def prepare(self, codes: Array) -> Leaves:
        return (codes,)

    def _stepped(self, each: Each, states: Array, codes: Floats, world: World, t: int) -> tuple[Array, list[Any]]:
        spec, noise, function, takes_rng = self.spec, self._noise, self.model.function, self.model.takes_rng
        pick, seeded = itemgetter(*spec.outcomes), noise.seeded

        def one(arguments: dict[str, Any], seed: int, noise_id: int) -> Any:
            if takes_rng or seeded:
                noise.seek((seed, noise_id), t + 1)
            returned = function(**arguments, rng=noise.rng) if takes_rng else function(**arguments)
            try:
                return pick(returned)
            except (KeyError, TypeError, IndexError):
                raise Unusable(outcome_mismatch(spec.outcomes, returned)) from None

        rows = by_name({**spec.uncertainties, **spec.levers}, np.hstack([world.constants[0], codes]))
        return states, each(one, [rows, *world.keys.T.tolist()])


def from_function(
    function: Callable[..., Mapping[str, Any]],
    *,
    uncertainties: Mapping[str, Space] | None = None,
    levers: Mapping[str, Space] | None = None,
    outcomes: Mapping[str, Outcome],
) -> Model:
    """Wrap a function that takes the uncertainties and levers by name (and `rng`, if it asks) and returns a dict."""
    return FunctionModel(function, uncertainties or {}, levers or {}, outcomes)
