"""The test runs boiled down to what the report shows, in one pass and in bounded memory."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from waypost.analysis.comparison import Estimate, paired_difference
from waypost.analysis.robustness import Measure, best_of
from waypost.errors import InputError
from waypost.model.spaces import Floats
from waypost.study.results import Results

OUTCOMES = 12
"""Figures show this many objectives unless others are asked for."""
NUMBERS_AT_ONCE, BINS = 8_000_000, 85
MEASURES = ("mean", "median", "worst-decile", "cvar(10)", "worst", "best", "regret(10)")
BASELINES = ("fixed", "random", "best-pathway")


class Profile(NamedTuple):
    """One outcome of one method. All but `quartiles` describe its representative."""

    quartiles: Floats
    """[3, P]"""
    box: Floats
    """The 5th, 25th, 50th, 75th and 95th percentiles."""
    density: Floats
    """[BINS], with a peak of 1."""
    measures: dict[str, float]
    change: Estimate
    """Less the baseline, in the futures that both met."""


class Evidence:
    """Each method's representative, and how they fared. Every choice here is made on the validation scenarios."""

    def __init__(self, results: Results, outcomes: Sequence[str]) -> None:
        self.results, self.outcomes, self.methods = results, list(outcomes), results.methods
        self.chosen = {method: results.representative(method) for method in self.methods}
        self.futures = {method: results.tested(method) for method in self.methods}
        self.signs = {name: each.sign for name, each in results.spec.outcomes.items()}
        self.weights = {name: self.signs[name] * weight for name, weight in results.weights.items()}
        self.validation = results.means("validation")
        scores = self.validation[list(self.weights)] @ pd.Series(self.weights, dtype=float)
        self.leader = max(self.methods, key=lambda method: float(scores[method, self.chosen[method]]))
        uses = {method: results.study["methods"][method]["use"] for method in self.methods}
        simple = [method for use in BASELINES for method in self.methods if uses[method] == use]
        self.baseline = (simple or [each for each in self.methods if each != self.leader] or self.methods)[0]
        self.measures = _measures(results)
        self.profiles: dict[tuple[str, str], Profile] = {}
        self.grids: dict[str, Floats] = {}
        """For each outcome, the middles of the densities' bins."""
        self.lead: dict[str, tuple[Estimate, float]] = {}
        """For every objective, shown or not: the leader less the baseline, and the baseline's mean in those futures."""

        earned = {method: np.zeros(count) for method, count in self.futures.items()}
        for name, runs in self._runs():
            own = {method: values[self.row(method)] for method, values in runs.items()}
            for method, values in own.items():
                earned[method] += self.weights.get(name, 0) * values
            if name in results.objectives:
                ours, base = own[self.leader], own[self.baseline]
                self.lead[name] = paired_difference(ours, base), float(base[: len(ours)].mean())
            if name in self.outcomes:
                self._describe(name, runs, own)
        self.behind = {method: paired_difference(each, earned[self.leader]) for method, each in earned.items()}
        """Each representative's score less the leader's."""

    def tested_in_full(self, method: str) -> bool:
        return self.futures[method] == max(self.futures.values())

    def row(self, method: str) -> int:
        return list(self.results.solution(method).policy.names).index(self.chosen[method])

    def name(self, method: str, policy: str | None = None) -> str:
        """A policy in words; by default, the method's representative."""
        alone = len(self.results.solution(method).policy) == 1
        return method if alone else f"{method} ({policy or self.chosen[method]})"

    def _runs(self) -> Iterator[tuple[str, dict[str, Floats]]]:
        """Each outcome, with its values [P, S] under each method."""
        names = list(dict.fromkeys([*self.outcomes, *self.results.objectives, *self.weights]))
        runs = sum(len(self.results.solution(method).policy) * count for method, count in self.futures.items())
        at_once = max(1, NUMBERS_AT_ONCE // runs)
        for start in range(0, len(names), at_once):
            some = names[start : start + at_once]
            values = {method: self.results.outcomes(method, some) for method in self.methods}
            for k, name in enumerate(some):
                yield name, {method: each[..., k] for method, each in values.items()}

    def _describe(self, name: str, runs: dict[str, Floats], own: dict[str, Floats]) -> None:
        sign, shared = self.signs[name] or 1, min(self.futures.values())
        best = best_of(np.stack([values[:shared] for values in own.values()]), sign)
        # The far tails would squeeze everything else into a corner.
        ends = np.array([np.quantile(values, [0.01, 0.99]) for values in own.values()])
        low, high = ends.min(), ends.max()
        if high - low <= 1e-9 * abs(high):
            low, high = high + np.array([-1, 1]) * (abs(high) / 10 or 1)
        # Both ends and the middle are centres of bins, as runs often pile up there.
        edges = low + (np.arange(BINS + 1) - 2.5) * (high - low) / (BINS - 5)
        self.grids[name] = (edges[:-1] + edges[1:]) / 2
        for method, values in own.items():
            measures = {
                each.name: float(each(values[None, : shared if each.kind == "regret" else None], sign, best)[0])
                for each in self.measures
            }
            self.profiles[method, name] = Profile(
                np.quantile(runs[method], [0.25, 0.5, 0.75], axis=1),
                np.quantile(values, [0.05, 0.25, 0.5, 0.75, 0.95]),
                _density(values, edges),
                measures,
                paired_difference(values, own[self.baseline]),
            )


def _measures(results: Results) -> list[Measure]:
    """The usual measures, and those that the searches used, bar a user's own code."""
    names = [each for name in results.methods for each in results.solution(name).facts.get("robustness", {}).values()]
    measures = []
    for name in dict.fromkeys([*MEASURES, *names]):
        with suppress(InputError):
            measures += [] if ".py:" in name else [Measure.parse(name)]
    return measures


def _density(values: Floats, edges: Floats) -> Floats:
    """A histogram smoothed with a Gaussian kernel of Silverman's width, but never so wide as to hide a gap."""
    counts = np.histogram(values, edges)[0]
    spread = min(values.std(), np.ptp(np.quantile(values, [0.25, 0.75])) / 1.34)
    width = np.clip(0.9 * spread * len(values) ** -0.2 / (edges[1] - edges[0]), 0.5, 3)
    smooth = np.exp(-0.5 * (np.subtract.outer(np.arange(BINS), np.arange(BINS)) / width) ** 2) @ counts
    smooth *= (edges[1:] >= values.min()) & (edges[:-1] <= values.max())  # no cost may seem to fall below zero
    return np.asarray(smooth / (smooth.max() or 1))


def evidence(results: Results, outcomes: Sequence[str] | None = None) -> Evidence:
    if not results.methods:
        raise InputError(f"{results.folder} has no tested method; add one to the study, and run it to its end")
    names = [outcomes] if isinstance(outcomes, str) else outcomes or results.objectives[:OUTCOMES]
    for name in names:
        results.spec.position(name)
    return _evidence(results, tuple(dict.fromkeys(names)))


_evidence = lru_cache(maxsize=1)(Evidence)
