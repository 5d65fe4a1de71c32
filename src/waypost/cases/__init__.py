"""The bundled models, and finding any model by name."""

from collections.abc import Mapping
from typing import Any

from waypost.errors import InputError, unknown
from waypost.model.base import Model
from waypost.model.loading import load_object, make_model

BUNDLED = {
    "victoria": ("waypost.cases.market:Market", "Victoria's electricity market, half-hourly to 2050"),
    "lake": ("waypost.cases.lake:Lake", "A lake that tips for good when too much phosphorus is released"),
    "cartpole": ("waypost.cases.cartpole:Cartpole", "A pole of uncertain length on a cart"),
}


def find_model(source: Any, options: Mapping[str, Any] | None = None) -> Model:
    """A model from a bundled name, `file.py:Name`, a model class or a model. `options` are its keyword arguments."""
    if isinstance(source, str):
        if source not in BUNDLED and ":" not in source and not source.endswith(".py"):
            raise InputError(f"{unknown('model', source, BUNDLED)} (or give file.py:Name)")
        source = load_object(BUNDLED[source][0] if source in BUNDLED else source)
    return make_model(source, options or {})
