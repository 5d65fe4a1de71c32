"""The classes that an analyst derives a model from."""

import datetime
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from numbers import Integral, Number
from os import PathLike
from typing import Any

import numpy as np

from waypost.errors import InputError, at
from waypost.files import limits
from waypost.model.outcomes import Outcome
from waypost.model.simulator import Simulator
from waypost.model.spaces import Choice, Real, Space
from waypost.model.spec import ACTION, Spec

RESERVED = ("scenario", "noise", "policy")
"""Columns that tables of runs have already."""


class Model:
    """A system described step by step in plain Python. Declare the attributes and write `reset` and `step`."""

    horizon: int = 1
    uncertainties: Mapping[str, Space] = {}
    actions: Space | Mapping[str, Space] = {}
    outcomes: Mapping[str, Outcome] = {}

    idle: Any = None
    """The action that means doing nothing: the default plan, and the reference for paired rewards."""
    dates: Sequence[Any] | None = None
    """When each step starts, and optionally when the last ends. Numbers and dates also give the steps' lengths."""
    periods: Sequence[Sequence[Any]] | None = None
    """For each step, the labels of finer periods. `step` then returns a list of outcome dicts, one for each."""
    notes: Sequence[str] = ()
    """Sentences that the report must show, such as which inputs are dated."""
    files: Sequence[str | PathLike[str]] = ()
    """Files that the results depend on and that Python does not open itself, such as an external program's."""
    transferable: bool = True
    """False if the state holds its scenario, so that it cannot be stepped under another."""
    timeout: float | None = None
    """The seconds after which one call of a plain-Python model counts as hung."""

    def prepare(self, scenario: Mapping[str, Any]) -> Any:
        """What `reset` and `step` receive as the scenario. Work out here what is constant in a run."""
        return scenario

    def reset(self, scenario: Any, rng: Any) -> Any:
        """The first state: any copyable value."""
        return None

    def step(self, state: Any, action: Any, scenario: Any, rng: Any) -> tuple[Any, Any]:
        """The next state and a dict of this step's outcomes."""
        raise NotImplementedError("write step(self, state, action, scenario, rng)")

    def observe(self, state: Any) -> Mapping[str, Any]:
        """What an adaptive policy sees beside the step number: names with numbers or arrays."""
        return {}

    def done(self, state: Any) -> Any:
        """Whether the run ends here."""
        return False

    def allowed(self, state: Any) -> Collection[Any]:
        """The named actions that are open."""
        return self.actions.options if isinstance(self.actions, Choice) else ()

    def simulator(self) -> Simulator:
        """The batched simulator. A model with a kernel of its own returns its own."""
        from waypost.model.python import PythonSimulator

        return PythonSimulator(self)

    @property
    def name(self) -> str:
        return type(self).__name__

    def defines(self, method: str) -> bool:
        """Whether the model has its own version of an optional method."""
        return getattr(getattr(self, method), "__func__", None) is not getattr(Model, method)

    def declared(self, observations: Sequence[str] = ()) -> Spec:
        """The declarations, checked."""
        with at(self.name):
            if not isinstance(self.horizon, Integral) or self.horizon < 1:
                raise InputError(f"horizon is {self.horizon!r}; make it a whole number of steps, 1 or more")
            limits.within(self.horizon, limits.HORIZON, "steps")
            levers = self.actions if isinstance(self.actions, Mapping) else {ACTION: self.actions}
            _check_parts("uncertainties", self.uncertainties, (Real, Choice), "wp.Real, wp.Integer or wp.Choice")
            _check_parts("actions", levers, (Real, Choice), "wp.Real, wp.Integer or wp.Choice")
            _check_parts("outcomes", self.outcomes, (Outcome,), "wp.Minimize(), wp.Maximize() or wp.Info()")
            if not self.outcomes:
                raise InputError('there are no outcomes; declare some, such as outcomes = {"cost": wp.Minimize()}')
            names = [*RESERVED, *self.uncertainties, *levers, *self.outcomes]
            if repeated := [name for name in names if names.count(name) > 1]:
                raise InputError(f"the name {repeated[0]!r} is taken by another column of the results; rename it")
            if self.defines("allowed") and not isinstance(self.actions, Choice):
                raise InputError("allowed() needs named actions; make actions one wp.Choice")
            dates, lengths = _calendar(self.dates, self.horizon)
            periods = [[str(label) for label in step] for step in self.periods or [[date] for date in dates]]
            if len(periods) != self.horizon or not all(periods):
                raise InputError(f"periods must hold a list of labels for each of the {self.horizon} steps")
            parts = dict(self.uncertainties), dict(levers), dict(self.outcomes)
            spec = Spec(self.name, *parts, list(observations), dates, lengths, periods, None)
            spec = replace(spec, notes=list(self.notes), transferable=self.transferable)
            with at("idle"):
                return spec if self.idle is None else replace(spec, idle=spec.encode_action(self.idle))


class JaxModel(Model):
    """A model written in `jax.numpy` for one run, which Waypost vectorises and compiles.

    Choices arrive as positions, `rng` is a JAX key, the state is a pytree of arrays, and `allowed` returns one
    boolean for each named action.
    """

    def simulator(self) -> Simulator:
        from waypost.model.jax import JaxSimulator

        return JaxSimulator(self)


def _check_parts(attribute: str, parts: Any, kinds: tuple[type, ...], remedy: str) -> None:
    if not isinstance(parts, Mapping):
        raise InputError(f"{attribute} must be a dict from names to {remedy}")
    for name, part in parts.items():
        if not isinstance(name, str) or not isinstance(part, kinds):
            raise InputError(f"{attribute}[{name!r}] is {part!r}; give it a name in text and use {remedy}")


def _calendar(dates: Sequence[Any] | None, horizon: int) -> tuple[list[str], list[float]]:
    """Each step's label and length. Without an end date, the last step is as long as the one before it."""
    dates = list(range(1, horizon + 1) if dates is None else dates)
    if len(dates) not in (horizon, horizon + 1):
        raise InputError(f"there are {len(dates)} dates; give one for each of the {horizon} steps, and maybe an end")
    lengths = [1.0] * horizon
    if len(dates) > 1 and isinstance(dates[0], Number | datetime.date | np.datetime64):
        day = 1 if isinstance(dates[0], Number) else np.timedelta64(1, "D")
        points = dates if isinstance(dates[0], Number) else [np.datetime64(date) for date in dates]
        gaps = [float((end - start) / day) for start, end in pairwise(points)]
        if min(gaps) <= 0:
            raise InputError("the dates must increase")
        lengths = [*gaps, gaps[-1]][:horizon]
    return [str(date) for date in dates[:horizon]], lengths


def observation_names(shapes: Mapping[str, tuple[int, ...]]) -> list[str]:
    """A name for each number in an observation whose parts have these shapes."""
    return [
        f"{name}[{','.join(map(str, index))}]" if shape else str(name)
        for name, shape in shapes.items()
        for index in np.ndindex(shape)
    ]


def outcome_mismatch(declared: Collection[str], returned: Any) -> str | None:
    """What is wrong with the outcomes that a step returned, if anything."""
    if not isinstance(returned, Mapping):
        return f"returned a {type(returned).__name__} as its outcomes; they must be a dict, by name"
    if missing := [name for name in declared if name not in returned]:
        return f"did not return the declared outcome {missing[0]!r}; it returned {list(returned)}"
    return None
