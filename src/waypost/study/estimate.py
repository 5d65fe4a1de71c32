"""Checking a model or a study, and estimating how long the study will take."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from waypost.cases import BUNDLED, find_model
from waypost.errors import ModelError, at
from waypost.simulation.checker import Checkup, Verdict, check_model, duration
from waypost.simulation.method import Method
from waypost.simulation.runner import Runner
from waypost.study import bundled
from waypost.study.settings import find_study, read_study
from waypost.study.stages import Schedule

FRONT = 50
"""The policies that a search is assumed to find."""
EPISODES, LEARNING_SECONDS = 20_000, 15
"""What training one agent is assumed to take, unless its episodes are given."""


def check(model: Any, options: Mapping[str, Any] | None = None, *, workers: int | None = None) -> Checkup:
    """Test a model. Given a study, test its settings and its model, and estimate its time."""
    named = isinstance(model, str | Path)
    if not (named and model not in BUNDLED and (model in bundled.BUNDLED or str(model).endswith(".toml"))):
        try:
            runner = Runner(find_model(model, options), workers)
        except ModelError as error:
            return Checkup([Verdict("fail", str(error))])
        checkup = check_model(runner)
        if checkup.seconds_a_run is None:
            return checkup
        each = checkup.seconds_a_run / runner.workers
        text = f"1,000 scenarios take about {duration(1000 * each)}, and a search of 1,000 plans in 200 of them up to"
        return replace(checkup, verdicts=[*checkup.verdicts, Verdict("ok", f"time: {text} {duration(200_000 * each)}")])
    study = read_study(find_study(model))
    try:
        with at(model):
            schedule = Schedule(study, workers, None)
    except ModelError as error:
        return Checkup([Verdict("fail", str(error))])
    checkup = check_model(schedule.full)
    training = checkup if schedule.training is schedule.full else check_model(schedule.training)
    if checkup.seconds_a_run is None or training.seconds_a_run is None:
        return training if checkup.seconds_a_run else checkup
    times = dict(_estimates(schedule, training.seconds_a_run, checkup.seconds_a_run))
    parts = ", ".join(f"{name} {duration(seconds)}" for name, seconds in times.items() if seconds >= 1)
    text = (
        f"time: roughly {duration(max(1, sum(times.values())))} on {schedule.full.workers} cores"
        + f" ({parts})" * bool(parts)
    )
    return replace(
        checkup, verdicts=[Verdict("ok", "study: its settings suit the model"), *checkup.verdicts, Verdict("ok", text)]
    )


def _estimates(schedule: Schedule, training: float, full: float) -> Iterator[tuple[str, float]]:
    """The seconds for each part, given those of a run. Shared prefixes make a search of named actions quicker."""
    workers = schedule.full.workers
    train, validation, test = (len(each) if each else 500 for each in schedule.given.values())
    if schedule.study.screen is not None:
        yield "screening", schedule.screen.samples * (1.5 * len(schedule.spec.uncertainties) + 3) * training / workers
    tested = 0.0
    for name, method in schedule.methods.items():
        policies, runs, learning = _work(method, train, validation)
        yield name, runs * training / workers + learning / min(workers, policies)
        cases = min(test, schedule.front(name) or test) if policies >= FRONT else test
        tested += policies * ((train + validation) * training + cases * full) / workers
    yield "stress test", tested


def _work(method: Method, train: int, validation: int) -> tuple[int, float, float]:
    """The policies that a method gives, the runs that it takes, and its seconds of learning."""
    settings = method.model_dump()
    count = settings.get("seeds", 1) * len(settings.get("sweep") or [None])
    if "evaluations" in settings:
        return FRONT, count * settings["evaluations"] * train, 0
    if "episodes" in settings:
        runs = FRONT * (train + validation) if settings["follow"] else settings["episodes"] or EPISODES
        return count, count * runs, count * LEARNING_SECONDS
    return count, FRONT * validation * bool(method.needs()), 0
