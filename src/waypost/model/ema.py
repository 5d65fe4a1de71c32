"""An EMA Workbench model as a model of one step."""

import copy
import shutil
import tempfile
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from waypost.errors import InputError, at, unknown
from waypost.model.base import Model
from waypost.model.outcomes import Info, Maximize, Minimize, Outcome
from waypost.model.spaces import Choice, Integer, Real, Space
from waypost.model.spec import ACTION

TAIL = 1e-9
"""How much is cut from each end of a distribution that has no bounds."""
REDUCTIONS: dict[str, Any] = {"sum": np.sum, "mean": np.mean, "share": np.mean, "min": np.min, "max": np.max}
REDUCTIONS["last"] = lambda values: np.mean(values[..., -1])


class WorkbenchModel(Model):
    def __init__(self, model: Any, outcomes: Mapping[str, Outcome]) -> None:
        from ema_workbench import ScalarOutcome

        self._model = model
        self.function = getattr(model, "function", type(model))
        self.files = [model.working_directory] if hasattr(model, "working_directory") else []
        self.uncertainties = {each.name: _space(each) for each in model.uncertainties}
        self.actions = {each.name: _space(each) for each in model.levers}
        declared = {each.name: each for each in model.outcomes}
        for name in outcomes.keys() - declared.keys():
            raise unknown("outcome", name, declared)
        kinds = {-1: Minimize(), 0: Info(), 1: Maximize()}
        scalars = {name: kinds[each.kind] for name, each in declared.items() if isinstance(each, ScalarOutcome)}
        self.outcomes = scalars | dict(outcomes)
        if arrays := [name for name in declared if name not in self.outcomes]:
            remedy = f'outcomes={{"{arrays[0]}": wp.Minimize(over_time="max")}}'
            if not self.outcomes:
                raise InputError(f"{self.name} has only arrays as outcomes; say how to reduce one, as in {remedy}")
            self.notes = [f"The array outcomes {', '.join(arrays)} are left out."]

    @property
    def name(self) -> str:
        return str(self._model.name)

    @cached_property
    def _working(self) -> Any:
        """This process's copy of the model and of its folder, since a run may write to both."""
        model = copy.deepcopy(self._model)
        model.policy = None
        if self.files:
            model.kept_folder = tempfile.TemporaryDirectory()
            model.working_directory = shutil.copytree(self.files[0], model.kept_folder.name, dirs_exist_ok=True)
        return model

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_working"}

    def step(self, state: Any, action: Any, scenario: Any, rng: Any) -> tuple[Any, Any]:
        from ema_workbench import Policy, Scenario

        levers, model = action if type(action) is dict else {ACTION: action}, self._working
        # The workbench sets a model up again whenever the policy's name changes.
        policy, future = Policy(repr(levers)), Scenario()
        policy.update(levers)
        future.update(scenario)
        model.run_model(future, policy)
        values = model.outcomes_output
        outcomes = {
            name: REDUCTIONS[each.over_time](np.atleast_1d(values[name])) for name, each in self.outcomes.items()
        }
        model.reset_model()
        return None, outcomes


def _space(parameter: Any) -> Space:
    with at(parameter.name):
        if hasattr(parameter, "categories"):
            return Choice([each.value for each in parameter.categories], nominal=parameter.default)
        distribution = parameter.dist
        ends = np.where(np.isfinite(distribution.support()), distribution.support(), distribution.ppf([TAIL, 1 - TAIL]))
        if distribution.dist.name in ("uniform", "randint"):
            ends, distribution = np.array([parameter.lower_bound, parameter.upper_bound]), None
        kind = Integer if hasattr(parameter.dist, "pmf") else Real
        return kind(*ends.tolist(), nominal=parameter.default, distribution=distribution)


def from_ema(model: Any, *, outcomes: Mapping[str, Outcome] | None = None) -> Model:
    """Wrap an EMA Workbench model, with its uncertainties, levers, constants and scalar outcomes.

    `outcomes` gives one another direction or a unit, or brings in an array outcome, reduced as its `over_time` says.
    """
    if not hasattr(model, "run_model"):
        raise InputError(f"a {type(model).__name__} is not an EMA Workbench model; for a function use wp.from_function")
    return WorkbenchModel(model, outcomes or {})
