"""The stage that stores what advice needs, so that giving it takes no model."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import PositiveInt

from waypost.errors import InputError, unknown
from waypost.files.write import read_arrays, write_arrays
from waypost.model.spaces import Floats
from waypost.model.spec import Spec
from waypost.pathways.adviser import FREE, Adviser, Cases, phases, prepared
from waypost.pathways.effects import Effects
from waypost.pathways.futures import fresh
from waypost.simulation.method import Findings, Method, Settings, Task
from waypost.simulation.policy import Policy
from waypost.simulation.rewards import signed
from waypost.simulation.rules.plan import Plan
from waypost.study.results import Results

BASELINES = ("fixed", "random", "best-pathway", "tipping-points")
CASES, STEPS = (40, 1000), 300_000
"""By default there are two cases for each training and validation scenario, within this range and these steps."""


class Advising(Settings):
    """A study's `[advice]` table."""

    enabled: bool = True
    method: str | None = None
    """Whose advice it is. By default, the adaptive policy that does best on the validation scenarios."""
    scenarios: PositiveInt | None = None

    def sources(self, spec: Spec, methods: Mapping[str, Method]) -> list[str]:
        """The methods that advice may draw on; none if the study gives no advice."""
        names = [name for name, method in methods.items() if method.use not in BASELINES]
        if self.method is not None and self.method not in names:
            raise unknown("agent or search", self.method, names)
        return names if self.enabled and spec.actions and any(each.sign for each in spec.outcomes.values()) else []


def adviser_for(results: Results, method: str, pathway: list[int], effects: Mapping[int, Effects]) -> Adviser:
    """The adviser that speaks for a method: its best policy if it has an agent, and its map if it has one."""
    solution = results.solution(method)
    if isinstance(solution.policy.rule, Plan):
        return Adviser(None, solution.graph, pathway, effects)
    return Adviser(agent_of(results, method), solution.policy.graph, pathway, effects)


def agent_of(results: Results, method: str) -> Policy:
    policy = results.solution(method).policy
    return policy if len(policy) == 1 else policy[results.representative(method)]


def _chosen(results: Results, sources: list[str]) -> str:
    stored = [name for name in sources if not results.solution(name).policy.rule.simulates]
    agents = [name for name in stored if not isinstance(results.solution(name).policy.rule, Plan)]
    if agents:
        return max(agents, key=lambda name: results.rewards(name, results.weights, "validation").mean(1).max())
    return (results.maps or stored or sources)[0]


def _best_pathway(results: Results, method: str, weights: dict[str, float]) -> list[int]:
    name = method if isinstance(results.solution(method).policy.rule, Plan) else results.followed(method)
    if (name := name or next(iter(results.maps), None)) is None:
        return [int(results.spec.default_action[0])] * results.spec.horizon
    best = results.rewards(name, weights, "validation").mean(1).argmax()
    return list(results.solution(name).policy.arrays["plan"][best, :, 0].astype(int).tolist())


def store_advice(settings: Advising, sources: list[str], results: Results, task: Task, folder: Path) -> None:
    spec, method = task.spec, settings.method or _chosen(results, sources)
    solution, weights = results.solution(method), results.weights
    if "weights" in solution.facts:
        weights = solution.facts["weights"][list(solution.policy.names).index(agent_of(results, method).names[0])]
    pathway = _best_pathway(results, method, weights)
    adviser = adviser_for(results, method, pathway, {})
    if solution.policy.rule.simulates:  # it cannot be asked without the model, so the estimates alone advise
        adviser = Adviser(None, None, pathway, {})
    each = sum(len(spec.actions) * (spec.horizon - phase[0]) for phase in phases(spec.horizon))
    affordable = STEPS * (3 if task.runner.simulator.traceable else 1) // each
    usual = max(CASES[0], min(2 * (len(task.train) + len(task.validation)), CASES[1], affordable))
    scenarios = fresh(task, settings.scenarios or usual, "advice")
    adviser, cases = prepared(task, adviser, signed(spec, weights), scenarios)

    # The range that counts as seen also covers the training scenarios themselves.
    own = adviser.policy(np.full((1, spec.horizon), FREE))
    trained = task.runner.run(own, task.train[: len(scenarios)], ["observations"])
    seen = np.concatenate([cases.observations, trained.observations[0]])
    live = np.arange(spec.horizon) < np.concatenate([cases.steps, trained.steps[0]])[:, None]
    arrays: dict[str, Any] = cases._asdict() | {
        "low": seen.min(0, where=live[..., None], initial=np.inf),
        "high": seen.max(0, where=live[..., None], initial=-np.inf),
    }
    for j, phase in enumerate(phases(spec.horizon)):
        for name, array in vars(adviser.effects[phase[0]]).items() if phase[0] in adviser.effects else ():
            arrays[f"{name}-{j}"] = array
    write_arrays(folder / "advice.npz", arrays)
    facts = {"method": method, "weights": weights, "pathway": pathway, "cases": len(scenarios)}
    Findings(facts).save(folder)


@dataclass(frozen=True)
class Stored:
    """What the stage left."""

    method: str
    weights: dict[str, float]
    pathway: list[int]
    effects: dict[int, Effects]
    cases: Cases
    low: Floats
    high: Floats
    """[T, D]: the range of the observations seen."""

    @classmethod
    def read(cls, results: Results) -> "Stored":
        if not results.spec.actions:
            raise InputError(f"{results.folder}: advice needs named actions, and {results.spec.name} has none")
        if "advice" not in results.stages and results.manifest.get("complete"):
            raise InputError(
                f"{results.folder} holds no advice; run the study with a search or an agent, and [advice] enabled"
            )
        facts, arrays = results.findings("advice").facts, read_arrays(results.folder / "advice" / "advice.npz")
        effects: dict[int, Effects] = {}
        for j, phase in enumerate(phases(results.spec.horizon)):
            if f"roots-{j}" in arrays:
                effects |= dict.fromkeys(phase, Effects(*(arrays[f"{each.name}-{j}"] for each in fields(Effects))))
        cases = Cases(*(arrays[name] for name in Cases._fields))
        return cls(facts["method"], facts["weights"], facts["pathway"], effects, cases, arrays["low"], arrays["high"])
