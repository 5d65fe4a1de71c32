"""Every plan of a small space, which gives the exact front."""

import math
from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveInt

from waypost.errors import InputError
from waypost.model.spaces import Floats
from waypost.model.spec import Spec
from waypost.search.base import Search
from waypost.search.encodings import Plans
from waypost.search.run import Problem, Run
from waypost.simulation.method import Method, Solution, Task

BATCH = 1000


class Exhaustive(Search):
    """`evaluations` is the most plans that it will take on. Without `epsilons`, nothing on the front is left out."""

    policy: Literal["plan"] = "plan"
    evaluations: PositiveInt = 100_000
    points: Annotated[int, Field(ge=2, le=1_000_000)] | None = None
    """How many evenly spread values of each numeric lever to try. A real lever needs it."""

    def check(self, spec: Spec, earlier: Mapping[str, Method]) -> None:
        super().check(spec, earlier)
        if self.epsilons and (left_out := [name for name in self.goals(spec).objectives if name not in self.epsilons]):
            raise InputError(f"epsilons: {left_out[0]!r} has none; give one for each objective, or none at all")
        for name, space in spec.levers.items():
            if not (space.discrete or self.points):
                raise InputError(f"{name!r} is a real number; set points, such as points = 11, or use eps-nsga2")
        if (count := self._count(spec)) > self.evaluations:
            many = f"{count:,}" if count < 10**12 else f"about 10^{math.log10(count):.0f}"
            raise InputError(
                f"there are {many} plans, and evaluations allows {self.evaluations:,}; raise it, or use eps-nsga2"
            )

    def _count(self, spec: Spec) -> int:
        spaces = spec.levers.values()
        sizes = (len(each.grid(self.points)) if self.points else int(np.ptp(each.bounds())) + 1 for each in spaces)
        return int(math.prod(sizes) ** spec.horizon)

    def _values(self, spec: Spec) -> list[Floats]:
        """Each lever's codes, the default first: of plans that do equally well, the front keeps the first."""
        grids = (
            each.grid(self.points) if self.points else np.arange(each.bounds()[0], each.bounds()[1] + 1.0)
            for each in spec.levers.values()
        )
        return [
            grid[np.argsort(grid != code, kind="stable")] for grid, code in zip(grids, spec.default_action, strict=True)
        ]

    def solve(self, task: Task) -> Solution:
        goals = self.goals(task.spec).piloted(task, needs_scales=False)
        epsilons = np.array([self.epsilons[name] for name in goals.objectives]) if self.epsilons else None
        return self._solve(task, Problem(Plans(task.spec), goals, epsilons, self._count(task.spec), "budget", {}))

    def evolve(self, run: Run) -> None:
        spec = run.problem.encoding.spec
        # Counting with the last step fastest keeps plans with a common prefix in one batch.
        for start in range(0, run.problem.budget, BATCH):
            numbers, columns = np.arange(start, min(start + BATCH, run.problem.budget)), []
            for values in reversed(self._values(spec) * spec.horizon):
                numbers, digit = np.divmod(numbers, len(values))
                columns.append(values[digit])
            run.evaluate(run.variables.genes(np.column_stack(columns[::-1])))
