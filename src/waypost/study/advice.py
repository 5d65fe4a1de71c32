"""Advice from a results folder: the next action after any history, what it will do, and why."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from waypost.errors import InputError
from waypost.pathways.advice import Advice
from waypost.study.advice_stage import Stored
from waypost.study.consultation import Consultation
from waypost.study.history import History, HistorySource, read_history
from waypost.study.results import Results


def advise(
    results: Results | str | Path, history: HistorySource | None = None, *, method: str | None = None, model: Any = None
) -> Advice:
    """The next action after a `history`; without one, the first action in a typical future.

    `method` names the agent or the map to ask. With a `model`, the options are simulated from the history instead.
    """
    results = results if isinstance(results, Results) else Results(results)
    stored = Stored.read(results)
    if history is None:
        typical = np.quantile(stored.cases.observations[:, :1], 0.5, axis=0, method="nearest").astype(float)
        return Consultation(results, stored, History(typical, np.zeros(0, int)), method, model).advice()
    return Consultation(results, stored, read_history(results.spec, history), method, model).advice()


def example_history(results: Results | str | Path, step: int | None = None, scenario: int = 1) -> pd.DataFrame:
    """The history of one simulated future up to the decision at `step`, by default halfway: a template to fill in."""
    results = results if isinstance(results, Results) else Results(results)
    cases = Stored.read(results).cases
    if not 1 <= scenario <= len(cases.steps):
        raise InputError(f"there is no scenario {scenario}; choose from 1 to {len(cases.steps)}")
    steps = int(cases.steps[scenario - 1])
    if not 1 <= (step := steps // 2 + 1 if step is None else step) <= steps:
        raise InputError(f"there is no step {step} in that scenario; choose from 1 to {steps}")
    history = History(cases.observations[scenario - 1, :step].astype(float), cases.actions[scenario - 1, : step - 1])
    return history.as_table(results.spec)
