"""The method that makes a small map from a search's front."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from waypost.errors import InputError, at
from waypost.model.spaces import Floats
from waypost.model.spec import Spec
from waypost.pathways.rejoin import Routes, rejoined
from waypost.pathways.thinning import Front
from waypost.search.goals import Goals
from waypost.simulation.graph import OFF, Graph
from waypost.simulation.method import Method, Solution, Task, check_map
from waypost.simulation.rewards import Rewarded, signed
from waypost.simulation.rules.plan import plans
from waypost.simulation.scenarios import Scenarios
from waypost.simulation.taken import as_taken

CONTENDERS = 10
TRIAL_SCENARIOS, TRIALS_A_ROUTE = 48, 8
"""Transfers are tried in this many training scenarios, on this many routes for each that the map may keep."""


class MetroMap(Rewarded):
    """A few `pathways` of the search `of`, which keep as much of its hypervolume as they can.

    Among them is the one with the best mean reward, which an agent on the map must beat. With `rejoin`, transfers
    between them are added, up to `routes` routes in all; the reward says which are of use.
    """

    of: str
    pathways: Annotated[int, Field(ge=1, le=1000)] = 8
    rejoin: bool = False
    routes: Annotated[int, Field(ge=1, le=2000)] | None = None
    """By default, four times the pathways."""

    def needs(self) -> list[str]:
        return [self.of]

    def gives_plans(self) -> bool:
        return True

    def check(self, spec: Spec, earlier: Mapping[str, Method]) -> None:
        super().check(spec, earlier)
        check_map(spec, self.of, earlier[self.of])
        if isinstance(earlier[self.of], MetroMap):
            raise InputError(f"of: {self.of!r} is a map already; name the search")
        if self.routes is not None and not self.rejoin:
            raise InputError("routes has no effect on a map whose lines never rejoin; remove it, or set rejoin = true")
        if self.routes is not None and self.routes < self.pathways:
            raise InputError(f"{self.routes} routes cannot hold {self.pathways} pathways; raise routes")

    def solve(self, task: Task) -> Solution:
        source = task.earlier[self.of]
        if (front := Front.of(source)) is None:
            raise InputError(f"of: {self.of!r} has no front; name a search, such as one that uses eps-nsga2")
        judge = _Judge(task, source)
        every = source.policy.arrays["plan"][..., 0].astype(np.int64)
        vector, trial = signed(task.spec, self.chosen_weights(task)), _Memo(task, task.train[:TRIAL_SCENARIOS])
        # A few scenarios pick out the contenders, and the validation scenarios choose between them.
        contenders = np.argsort(-(trial(every) @ vector).mean(1), kind="stable")[:CONTENDERS]
        best = contenders[(_Memo(task, task.validation)(every[contenders]) @ vector).mean(1).argmax()]
        rows = front.thinned(self.pathways, [int(best)])
        graph = tree = Graph.prefix_tree(every[rows], len(task.spec.actions))
        if self.rejoin:
            limit = self.routes or 4 * self.pathways
            graph = rejoined(tree, limit, TRIALS_A_ROUTE * limit, lambda routes: trial(routes) @ vector, judge.feasible)
        own = {route.tobytes() for route in every[rows]}
        added = np.array([route for route in graph.routes() if route.tobytes() not in own], np.int64)
        added = added.reshape(-1, task.spec.horizon)
        names = [source.policy.names[row] for row in rows] + [f"route-{len(every) + 1 + i}" for i in range(len(added))]
        table = source.tables["front"].iloc[rows]
        if len(added):
            values = pd.DataFrame(judge.values(added), columns=list(judge.goals.columns))
            table = pd.concat([table, values.assign(policy=names[len(rows) :])])
        policy = replace(plans(np.concatenate([every[rows], added])[..., None].astype(float), names), graph=graph)
        points = table[source.facts["objectives"]].to_numpy(float)
        volume = replace(front, points=points).volume(range(len(points)))
        lost = max(0.0, 1 - volume / (front.volume(range(len(every))) or np.inf)) if volume else front.lost(rows)
        transfers = int((graph.successors != OFF).sum() - (tree.successors != OFF).sum())
        facts = {name: source.facts[name] for name in ("objectives", "signs", "robustness", "constraints", "reference")}
        facts |= {"front_size": len(every), "pathways": len(rows), "transfers": transfers}
        facts |= {"hypervolume": volume, "hypervolume_lost": lost}
        opened = f"; {transfers} transfers make {len(policy)} routes" if self.rejoin else ""
        task.say(f"{len(rows)} of {len(every)} pathways{opened}; {lost:.1%} of the hypervolume is lost")
        seeds = [source.seeds[row] for row in rows] + [1] * len(added)
        return Solution(facts, {"front": table.reset_index(drop=True)}, spec=task.spec, policy=policy, seeds=seeds)


class _Memo:
    """The outcomes [n, S, K] of routes in some scenarios, with no route simulated twice."""

    def __init__(self, task: Task, scenarios: Scenarios) -> None:
        self._task, self._scenarios = task, scenarios
        self._known: dict[bytes, Floats] = {}

    def __call__(self, routes: Routes) -> Floats:
        new = np.array([route for route in np.unique(routes, axis=0) if route.tobytes() not in self._known])
        if len(new):
            task = self._task
            runs = task.runner.run(plans(new[..., None]), self._scenarios, remember=True, progress=task.progress)
            self._known |= {route.tobytes(): each for route, each in zip(new, runs.outcomes, strict=True)}
        return np.array([self._known[route.tobytes()] for route in routes])


class _Judge:
    """Judges new routes as the search judged its own: on the training scenarios, by its measures and constraints."""

    def __init__(self, task: Task, search: Solution) -> None:
        self._task, self._facts, self._outcomes = task, search.facts, _Memo(task, task.train)

    @cached_property
    def goals(self) -> Goals:
        facts, spec = self._facts, self._task.spec
        measures = {name: each for name, each in facts["robustness"].items() if name in spec.outcomes}
        with at("rejoin needs the search's measures, which must have names"):
            return Goals.of(spec, facts["objectives"], measures, facts["constraints"]).piloted(self._task, False)

    def values(self, routes: Routes) -> Floats:
        return self.goals.values(self._outcomes(routes))

    def feasible(self, routes: Routes) -> bool:
        codes = routes[..., None].astype(float)
        if (as_taken(self._task.runner, codes, self._task.train) != codes).any():
            return False
        return not (self.goals.conditions and self.goals.violation(self.values(routes)).any())
