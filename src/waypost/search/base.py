"""The settings and the course that all searches share."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from waypost.analysis.robustness import DEFAULT_MEASURE
from waypost.errors import InputError, at, unknown
from waypost.model.spec import Spec
from waypost.search.encodings import Encoding, Plans, RadialBases, Trees, input_positions, pilot_inputs
from waypost.search.forecast import SURPLUS, suits
from waypost.search.goals import Goals
from waypost.search.merge import merged
from waypost.search.run import Outcome, Problem, Run
from waypost.simulation.method import Method, Solution, Task
from waypost.simulation.rewards import rounded

BOXES = {1: 1000, 2: 200}
MANY_BOXES = 100
"""By default the pilot's spread of an objective is cut into this many boxes, by the number of objectives."""


class Search(Method):
    """A search for the policies that no other beats in every robust objective."""

    objectives: list[str] | None = None
    robustness: Any = DEFAULT_MEASURE
    """A measure, or a mapping from outcomes to measures."""
    constraints: list[str] = []
    epsilons: dict[str, PositiveFloat] = {}
    reference: dict[str, float] = {}
    """The hypervolume's reference point; by default just past the worst of the front."""
    evaluations: PositiveInt = 10_000
    policy: Literal["plan", "rbf", "tree"] = "plan"

    extendable: ClassVar[tuple[str, ...]] = ("evaluations", "reference")

    @field_validator("objectives", "constraints", "observe", mode="before", check_fields=False)
    @classmethod
    def _listed(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("epsilons", "reference", mode="before")
    @classmethod
    def _keyed(cls, value: Any) -> Any:
        if not isinstance(value, Mapping):
            raise InputError("give each number with the name of its objective, such as { cost = 0.5 }")
        return value

    def gives_plans(self) -> bool:
        return self.policy == "plan"

    def goals(self, spec: Spec) -> Goals:
        return Goals.of(spec, self.objectives, self.robustness, self.constraints)

    def check(self, spec: Spec, earlier: Mapping[str, Method]) -> None:
        if not spec.levers:
            raise InputError(f"{spec.name} has no actions or levers to search; declare some")
        objectives = self.goals(spec).objectives
        for setting, names in (("epsilons", self.epsilons), ("reference", self.reference)):
            for name in (name for name in names if name not in objectives):
                with at(setting):
                    if name in spec.outcomes:
                        raise InputError(f"{name!r} is not an objective; remove it, or add it to objectives")
                    raise unknown("objective", name, objectives)

    @abstractmethod
    def evolve(self, run: Run) -> None:
        """Propose candidates until the run stops."""

    def _solve(self, task: Task, problem: Problem, seeds: int = 1) -> Solution:
        return merged(task, problem, task.parts(partial(self._run, problem), seeds), self.policy, self.reference)

    def _run(self, problem: Problem, task: Task, number: int) -> Outcome:
        run = Run(task, problem, number)
        try:
            self.evolve(run)
        finally:
            run.close()
        return run.outcome()


class Evolution(Search):
    """An evolutionary search over plans or closed-loop policies."""

    seeds: Annotated[int, Field(ge=1, le=1000)] = 1
    stop: Literal["budget", "marasco"] = "budget"
    """Marasco's rule may end the search before its budget does."""
    population: Annotated[int, Field(ge=4, le=10_000)] = 100
    """The size of the first population, and the smallest of any later one."""
    forecast: bool = True
    """Whether short plans of named actions are sifted by a forecast before they are simulated."""
    observe: Annotated[list[str], Field(min_length=1)] | None = None
    """What a closed-loop policy sees; by default every observation and the step."""
    bases: Annotated[int, Field(ge=1, le=32)] = 3
    shape: Literal["cubic", "gaussian"] = "cubic"
    depth: Annotated[int, Field(ge=1, le=6)] = 2

    extendable = (*Search.extendable, "seeds", "stop")

    def check(self, spec: Spec, earlier: Mapping[str, Method]) -> None:
        super().check(spec, earlier)
        needs = {"observe": ["rbf", "tree"], "bases": ["rbf"], "shape": ["rbf"], "depth": ["tree"]}
        for setting, kinds in needs.items():
            if self.policy not in kinds and getattr(self, setting) != type(self).model_fields[setting].default:
                raise InputError(f'{setting} has no effect on this policy; remove it, or set policy = "{kinds[0]}"')
        if self.policy != "plan":
            with at("observe" if self.observe else "policy"):
                input_positions(spec, self.observe)

    def solve(self, task: Task) -> Solution:
        goals = self.goals(task.spec)
        left_out = [name for name in goals.objectives if name not in self.epsilons]
        goals = goals.piloted(task, needs_scales=bool(left_out))
        boxes = BOXES.get(len(goals.objectives), MANY_BOXES)
        defaults = {name: rounded(goals.scales[name] / boxes) for name in left_out}
        if defaults:
            task.say("epsilons: " + ", ".join(f"{name} = {epsilon:g}" for name, epsilon in defaults.items()))
        epsilons = np.array([(defaults | self.epsilons)[name] for name in goals.objectives])
        encoding = self._encoding(task)
        surplus = SURPLUS if self.forecast and self.gives_plans() and suits(encoding.variables) else 1
        return self._solve(
            task, Problem(encoding, goals, epsilons, self.evaluations, self.stop, {}, surplus), self.seeds
        )

    def _encoding(self, task: Task) -> Encoding:
        if self.policy == "plan":
            return Plans(task.spec)
        inputs = pilot_inputs(task, self.observe)
        if self.policy == "tree":
            return Trees(task.spec, inputs, self.depth)
        return RadialBases(task.spec, inputs, self.bases, self.shape)
