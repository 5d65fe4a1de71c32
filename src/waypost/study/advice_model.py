"""Advice that runs the model: looking ahead from the history itself."""

from typing import Any

import numpy as np

from waypost.cases import find_model
from waypost.errors import InputError
from waypost.model.spaces import Floats
from waypost.pathways.futures import fresh
from waypost.pathways.lookahead import online
from waypost.pathways.replay import replayed
from waypost.simulation.method import Task
from waypost.simulation.rules.lookahead import Lookahead
from waypost.simulation.runner import Runner
from waypost.study.history import History
from waypost.study.results import Results

SAMPLES = 32


def foreseen(results: Results, source: Any, history: History, vector: Floats) -> Floats:
    """The expected outcomes [A, K] of each action now, in the candidate scenarios that best explain the history."""
    study = results.study
    options = study["options"] | study["training_options"] if isinstance(source, str | type) else None
    runner = Runner(find_model(source, options), workers=1)
    spec, described = runner.spec, results.spec
    for part in ("uncertainties", "actions", "outcomes", "observations", "dates"):
        if list(getattr(spec, part)) != list(getattr(described, part)):
            raise InputError(f"{spec.name} has other {part} than the model of {results.folder}; give that one")
    train = results.scenario_set("train", spec)
    count = min(max(5 * len(train), 100), 1000)
    candidates = fresh(Task(runner, train, train, study["seed"]), count, "lookahead")
    policy = online(spec, candidates, vector, SAMPLES).planning_with(runner.model, runner.simulator)
    assert isinstance(policy.rule, Lookahead)
    *_, (view, memory, _) = replayed(spec, policy, history.observations[None], history.actions[None])
    return np.asarray(policy.rule.foreseen(policy.arrays, memory, view)[0][0, 0], float)
