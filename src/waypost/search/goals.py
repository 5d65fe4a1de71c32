"""What a search is after: robust objectives and constraints."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from waypost.analysis.conditions import Condition
from waypost.analysis.robustness import DEFAULT_MEASURE, Measure, MeasureLike, best_of
from waypost.errors import InputError, at
from waypost.model.spaces import Floats
from waypost.model.spec import Spec
from waypost.simulation.method import Task
from waypost.simulation.rewards import pilot_plans, pilot_spread
from waypost.simulation.rules.plan import plans


@dataclass(frozen=True)
class Column:
    """One robust value of a candidate."""

    outcome: str
    position: int
    sign: int
    """The outcome's direction."""
    measure: Measure


@dataclass(frozen=True)
class Goals:
    objectives: list[str]
    columns: dict[str, Column]
    """The objectives, then any other values that constraints need."""
    conditions: list[tuple[Condition, int]]
    """Each with the position of its column."""
    scales: Mapping[str, float] = field(default_factory=dict)
    """Roughly how far plans move each column."""
    best: Floats | None = None
    """[S, C]: what regret is measured from."""

    @classmethod
    def of(
        cls,
        spec: Spec,
        objectives: Sequence[str] | None,
        robustness: MeasureLike | Mapping[str, MeasureLike],
        constraints: Sequence[str],
    ) -> "Goals":
        with at("robustness"):
            if isinstance(robustness, Mapping):
                given = {spec.position(name): Measure.parse(each) for name, each in robustness.items()}
            else:
                given = dict.fromkeys(range(len(spec.outcomes)), Measure.parse(robustness))

        def column(name: str, sign: int) -> Column:
            return Column(
                name, spec.position(name), sign, given.get(spec.position(name), Measure.parse(DEFAULT_MEASURE))
            )

        with at("objectives"):
            columns = {
                name: column(name, spec.sign(name)) for name in (spec.objectives if objectives is None else objectives)
            }
            if not columns:
                raise InputError("there are none; name one or more outcomes declared with wp.Minimize or wp.Maximize")
        names, conditions = list(columns), []
        for text in constraints:
            with at("constraints"):
                condition = Condition.parse(text, spec.outcomes)
            name = condition.outcome
            own = spec.outcomes[name].sign
            # An outcome without a direction is judged on the side that the limit guards.
            judged = column(name, own or (1 if ">" in condition.comparison else -1))
            if not judged.measure.in_outcome_terms:
                name, judged = f"{name} (mean)", replace(judged, measure=Measure.parse("mean"))
            if columns.get(name, judged) != judged:
                name = f"{name} (other side)"
            columns[name] = judged
            conditions.append((condition, list(columns).index(name)))
        return cls(names, columns, conditions)

    @cached_property
    def signs(self) -> Floats:
        """Which way each objective's robust value is better."""
        return np.array([self.columns[name].measure.sign(self.columns[name].sign) for name in self.objectives], float)

    def piloted(self, task: Task, needs_scales: bool) -> "Goals":
        """With what must be known before the search. It is fixed then, so no result depends on the order of others."""
        columns, needs_scales = list(self.columns.values()), needs_scales or len(self.conditions) > 1
        if not (needs_scales or any(column.measure.kind == "regret" for column in columns)):
            return self
        outcomes = task.runner.run(plans(pilot_plans(task.spec, task.seed)), task.train, remember=True).outcomes
        goals = replace(
            self, best=np.column_stack([best_of(outcomes[..., each.position], each.sign) for each in columns])
        )
        if not needs_scales:
            return goals
        spread, moved = pilot_spread(task), np.ptp(goals.values(outcomes), axis=0).tolist()
        scales = [_scale(each.measure, own, spread[each.position]) for each, own in zip(columns, moved, strict=True)]
        return replace(goals, scales=dict(zip(self.columns, scales, strict=True)))

    def values(self, outcomes: Floats) -> Floats:
        """The robust values [P, C] of the outcomes [P, S, K]."""
        return np.column_stack(
            [
                column.measure(
                    outcomes[..., column.position], column.sign, None if self.best is None else self.best[:, c]
                )
                for c, column in enumerate(self.columns.values())
            ]
        )

    def costs(self, values: Floats) -> Floats:
        return -self.signs * values[:, : len(self.objectives)]

    def violation(self, values: Floats) -> Floats:
        scales = [self.scales.get(name, 1.0) for name in self.columns]
        shortfalls = (condition.shortfall(values[:, c]) / scales[c] for condition, c in self.conditions)
        return np.asarray(sum(shortfalls, np.zeros(len(values))))

    def misses(self, values: Floats) -> str:
        """The constraints that one candidate's values [C] break, in words."""
        broken = [(condition, values[c]) for condition, c in self.conditions if not condition.holds(values[c])]
        return " and ".join(f"{each.outcome} = {value:.6g} against {each}" for each, value in broken)


def _scale(measure: Measure, moved: float, spread: float) -> float:
    """A column's scale, given how far the pilot plans moved it and how far they moved its outcome's mean.

    Plans may move a worst case far less than a mean, but a few plans may also fail to move it by chance.
    """
    if measure.kind == "domain":
        return 1.0
    return (moved or spread) if callable(measure.kind) else max(moved, spread / 10)
