"""Noticing observations that lie outside everything seen in training."""

from typing import Any

import numpy as np

from waypost.files.spelling import readable
from waypost.model.spaces import Floats
from waypost.model.spec import Spec

MARGIN = 0.1
"""A value is unfamiliar once it is this share of the range seen beyond that range."""
ROUNDING = 1e-4
SHOWN = 3


def unfamiliar(spec: Spec, values: Floats, low: Floats, high: Floats) -> list[dict[str, Any]]:
    """The `values` [t, D] beyond the ranges [T, D] of their steps: the latest first, and then the furthest out.

    Nothing is said of a missing value, or of a step that no run reached, whose range is empty.
    """
    low, high = (np.where(low <= high, end, np.nan)[: len(values)] for end in (low, high))
    excess = np.maximum(low - values, values - high) / (MARGIN * (high - low) + ROUNDING * np.abs(high) + 1e-12)
    places = sorted(np.argwhere(excess > 1).tolist(), key=lambda place: (-place[0], -excess[tuple(place)]))
    return [
        {"observation": spec.observations[d], "step": t + 1}
        | {"value": float(values[t, d]), "low": float(low[t, d]), "high": float(high[t, d])}
        for t, d in places
    ]


def outside_sentence(outside: list[dict[str, Any]]) -> str:
    shown = [
        f"{each['observation']} is {readable(each['value'])} at step {each['step']} "
        f"(seen: {readable(each['low'])} to {readable(each['high'])})"
        for each in outside[:SHOWN]
    ] + [f"and {len(outside) - SHOWN} more"] * (len(outside) > SHOWN)
    return (
        f"This history lies outside everything seen in training: {'; '.join(shown)}. "
        "Check the units, and treat the advice as a guess."
    )
