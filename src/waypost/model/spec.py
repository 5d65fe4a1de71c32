"""A model's declarations, checked and free of its code, so that stored results can be read without it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import product
from typing import Any

import numpy as np

from waypost.errors import InputError, at, unknown
from waypost.model.outcomes import Info, Maximize, Minimize, Outcome, Reward
from waypost.model.spaces import Choice, Floats, Integer, Real, Space

ACTION = "action"
"""The name of the lever of a model whose `actions` is one space."""

KINDS = {kind.__name__: kind for kind in (Real, Integer, Choice, Minimize, Maximize, Info, Reward)}


@dataclass(frozen=True)
class Spec:
    """The order of each mapping is the order of the matching array axis.

    Shapes throughout Waypost: P policies, S scenarios, T steps, U uncertainties, L levers, A named actions,
    D observations, K outcomes, and M periods (the steps, unless the model reports finer ones).
    """

    name: str
    uncertainties: Mapping[str, Space]
    levers: Mapping[str, Space]
    outcomes: Mapping[str, Outcome]
    observations: Sequence[str]
    dates: Sequence[str]
    """A label for each step."""
    lengths: Sequence[float]
    """Each step's weight in means over time."""
    periods: Sequence[Sequence[str]]
    """For each step, the labels of the periods that it reports."""
    idle: Sequence[float] | None
    """The codes [L] of the do-nothing action, if there is one."""
    notes: Sequence[str] = ()
    """What the report must say about the model."""
    transferable: bool = True
    """Whether a state may be stepped under another scenario than the one it came from."""

    @property
    def horizon(self) -> int:
        return len(self.dates)

    @property
    def actions(self) -> list[str]:
        """The labels of the named actions; empty unless the model's `actions` is one Choice."""
        space = self.levers.get(ACTION)
        return space.labels if len(self.levers) == 1 and isinstance(space, Choice) else []

    @property
    def objectives(self) -> list[str]:
        """The outcomes that are optimised unless a method says otherwise."""
        return [
            name for name, each in self.outcomes.items() if isinstance(each, Minimize | Maximize) and each.objective
        ]

    @property
    def default_action(self) -> list[float]:
        """The codes [L] of the idle action or, without one, of the nominal levers."""
        return self.encode_action({}) if self.idle is None else list(self.idle)

    @property
    def columns(self) -> dict[str, Any]:
        """What a table of runs carries in its `attrs`, so that it can be analysed and exported without the model."""
        return {
            "outcomes": list(self.outcomes),
            "units": {name: each.unit for name, each in {**self.uncertainties, **self.outcomes}.items()},
            "choices": [name for name, each in self.uncertainties.items() if isinstance(each, Choice)],
        }

    def position(self, outcome: str) -> int:
        """Where an outcome lies on the K axis."""
        if outcome not in self.outcomes:
            raise unknown("outcome", outcome, self.outcomes)
        return list(self.outcomes).index(outcome)

    def sign(self, outcome: str) -> int:
        """+1 if more of an outcome is better and -1 if less is."""
        if sign := list(self.outcomes.values())[self.position(outcome)].sign:
            return sign
        raise InputError(f"{outcome!r} has no direction; declare it with wp.Minimize or wp.Maximize")

    def menu(self, points: int = 11) -> Floats:
        """Every combination [n, L] of the levers, with at most `points` values for a numeric one."""
        return np.array(list(product(*(space.grid(points) for space in self.levers.values()))))

    def encode_action(self, action: Any) -> list[float]:
        """The codes [L] of an action: a value, or a mapping of levers in which those left out are nominal."""
        if not isinstance(action, Mapping):
            if len(self.levers) != 1:
                raise InputError(f"{action!r} must name its levers, from {', '.join(self.levers)}")
            action = dict.fromkeys(self.levers, action)
        for name in action.keys() - self.levers.keys():
            raise unknown("lever", name, self.levers)
        codes = []
        for name, space in self.levers.items():
            with at(name):
                codes.append(space.encode(action.get(name, space.nominal)))
        return codes

    def decode_action(self, codes: Sequence[float] | Floats) -> Any:
        """The action, as a model receives it, for the codes [L]."""
        action = {name: space.decode(code) for (name, space), code in zip(self.levers.items(), codes, strict=True)}
        return action[ACTION] if list(action) == [ACTION] else action

    def describe(self) -> dict[str, Any]:
        """Plain data for JSON. A SciPy distribution is left out."""

        def plain(part: Any) -> dict[str, Any]:
            data = {each.name: getattr(part, each.name) for each in fields(part) if each.name != "distribution"}
            if isinstance(part, Choice) and not all(np.isscalar(option) for option in part.options):
                label = dict(enumerate(part.labels))
                data |= {"options": part.labels, "nominal": label[int(part.encode(part.nominal))]}
                data["train"] = part.train and [label[int(part.encode(each))] for each in part.train]
            return {"kind": next(kind.__name__ for kind in type(part).__mro__ if kind in KINDS.values()), **data}

        return {
            name: {key: plain(part) for key, part in value.items()} if isinstance(value, Mapping) else value
            for name, value in vars(self).items()
        }

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> "Spec":
        def part(kind: str, **data: Any) -> Any:
            return KINDS[kind](**data)

        values: dict[str, Any] = {
            name: {key: part(**data) for key, data in value.items()} if isinstance(value, Mapping) else value
            for name, value in description.items()
        }
        return cls(**values)
