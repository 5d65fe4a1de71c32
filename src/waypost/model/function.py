"""A whole-run function as a model of one step."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from waypost.errors import InputError
from waypost.model.base import Model
from waypost.model.outcomes import Outcome
from waypost.model.spaces import Space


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
        arguments = scenario | (action if type(action) is dict else {"action": action})
        return None, self.function(**arguments, rng=rng) if self.takes_rng else self.function(**arguments)


def from_function(
    function: Callable[..., Mapping[str, Any]],
    *,
    uncertainties: Mapping[str, Space] | None = None,
    levers: Mapping[str, Space] | None = None,
    outcomes: Mapping[str, Outcome],
) -> Model:
    """Wrap a function that takes the uncertainties and levers by name (and `rng`, if it asks) and returns a dict."""
    return FunctionModel(function, uncertainties or {}, levers or {}, outcomes)
