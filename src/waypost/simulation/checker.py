"""Tests of a model before it is trusted with a study."""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal

import numpy as np

from waypost.errors import ModelError
from waypost.model.base import Model
from waypost.model.isolation import Noise, copied
from waypost.model.loading import is_users
from waypost.model.python import PythonSimulator, by_name
from waypost.simulation.fingerprint import digest
from waypost.simulation.policy import Policy
from waypost.simulation.rewards import pilot_plans
from waypost.simulation.rules.plan import plans
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import Scenarios, sample

SECONDS = 2.0
"""About how long the trial runs take."""


@dataclass(frozen=True)
class Verdict:
    level: Literal["ok", "note", "fail"]
    text: str


@dataclass(frozen=True)
class Checkup:
    verdicts: list[Verdict]
    seconds_a_run: float | None = None
    """On one core; None if the model does not run."""

    @property
    def passed(self) -> bool:
        return all(verdict.level != "fail" for verdict in self.verdicts)

    def __repr__(self) -> str:
        return "\n".join(f"{verdict.level:6}{verdict.text}" for verdict in self.verdicts)


def check_model(runner: Runner) -> Checkup:
    """Try constant and random plans on the full ranges."""
    runner, spec = runner.alone(), runner.spec
    policy = plans(pilot_plans(spec, 1) if spec.levers else np.zeros((1, spec.horizon, 0)))
    try:
        seconds = _timed(runner, policy[0], sample(spec, 1, 1))
        budget = SECONDS / 2 / seconds
        policy = policy[
            np.unique(np.linspace(0, len(policy) - 1, max(2, min(len(policy), int(budget / 2)))).astype(int))
        ]
        scenarios = sample(spec, int(np.clip(budget / len(policy), 3, 200)), 1)
        outcomes = runner.run(policy, scenarios, ["observations"]).outcomes
        runs = f"{outcomes[..., 0].size:,} runs"
        verdicts = [
            Verdict("ok", f"outcomes: the {len(spec.outcomes)} declared are all returned, and finite in {runs}")
        ]
        again = runner.run(policy[::-1], scenarios[::-1]).outcomes[::-1, ::-1]
        verdicts.append(
            Verdict("ok", "repeatable: the same runs in another order give the same outcomes")
            if np.allclose(outcomes, again, rtol=1e-5, atol=1e-12)
            else Verdict("fail", "repeatable: the same runs gave other outcomes; keep all that changes in the state")
        )
        if isinstance(runner.simulator, PythonSimulator):
            verdicts += _habits(runner, policy, scenarios)
        many = sample(spec, int(np.clip(budget / 2, 1, 2000)) * (16 if runner.simulator.traceable else 1), 2)
        seconds = _timed(runner, policy[-1], many)
    except ModelError as error:
        return Checkup([Verdict("fail", str(error))])
    if still := [name for name in spec.objectives if not np.ptp(outcomes[..., spec.position(name)])]:
        verdicts.append(Verdict("note", f"{', '.join(still)} never changed in these runs"))
    if spec.horizon > 1 and spec.levers and not spec.observations:
        verdicts.append(Verdict("note", "there is no observe(), so an adaptive policy sees only the step number"))
    if spec.actions and spec.idle is None:
        action = spec.actions[int(spec.default_action[0])]
        verdicts.append(Verdict("note", f"there is no idle action, so doing nothing means {action}"))
    verdicts += _misspelt(runner.model)
    verdicts.append(Verdict("ok", f"speed: {duration(seconds)} a run on one core"))
    return Checkup(verdicts, seconds)


def _misspelt(model: Model) -> Iterator[Verdict]:
    """Names of the model's own that are close to a declaration or method which it leaves out."""
    own = {name for kind in type(model).__mro__ if is_users(sys.modules.get(kind.__module__)) for name in vars(kind)}
    unused = [name for name in vars(Model) if name not in own | vars(model).keys() and not name.startswith("_")]
    for name in sorted(each for each in own - vars(Model).keys() if not each.startswith("_")):
        for meant in get_close_matches(name, unused, 1, 0.75):
            yield Verdict("note", f"{name} is not read; did you mean {meant}?")


def _timed(runner: Runner, policy: Policy, scenarios: Scenarios) -> float:
    if runner.simulator.compiled:  # leave compiling out of it
        runner.run(policy, scenarios[:1024])
    start = time.perf_counter()
    runner.run(policy, scenarios)
    return (time.perf_counter() - start) / len(scenarios)


def _habits(runner: Runner, policy: Policy, scenarios: Scenarios) -> Iterator[Verdict]:
    """Call the model directly, to see what the simulator otherwise makes up for."""
    model, spec, rng = runner.model, runner.spec, np.random.default_rng(0)
    scenario = model.prepare(by_name(spec.uncertainties, scenarios.codes[:1])[0])
    actions = runner.run(policy[-1], scenarios[:1], ["actions"]).actions[0, 0]
    in_place = False
    extra: set[Any] = set()
    with Noise(model).watching() as drawn:
        state = copied(model.reset(scenario, rng))
        for codes in actions:
            given, before = state, digest(state)
            state, outcomes = model.step(given, spec.decode_action(codes), scenario, rng)
            in_place |= digest(given) != before
            extra |= set(outcomes[0] if model.periods else outcomes) - spec.outcomes.keys()
            if model.done(state):
                break
    if extra:
        yield Verdict(
            "note", f"outcomes: {', '.join(sorted(map(str, extra)))} returned but not declared, so not recorded"
        )
    if in_place:
        yield Verdict("note", "state: step changes its state in place. Results are right, since it is given a copy")
    else:
        yield Verdict("ok", "state: step leaves the state that it is given alone")
    if drawn:
        yield Verdict("note", "noise: a global random generator is used. It is seeded for each step, but rng is faster")


def duration(seconds: float) -> str:
    units = ("days", 86400, 2), ("hours", 3600, 2), ("minutes", 60, 2), ("s", 1, 1), ("ms", 1e-3, 1), ("µs", 1e-6, 0)
    unit, size = next((unit, size) for unit, size, least in units if seconds >= size * least)
    return f"{float(f'{seconds / size:.2g}'):g} {unit}"
