"""One run of a search: its budget, its archive, when it stops, and the record of how it got on."""

import time
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from waypost.model.spaces import Floats
from waypost.search import forecast
from waypost.search.archive import NO_OPERATOR, Archive, Members
from waypost.search.encodings import Encoding
from waypost.search.goals import Goals
from waypost.search.ledger import Ledger, keys_of
from waypost.search.operators import nudge
from waypost.simulation.method import Task

MARASCO_GAIN, MARASCO_GENERATIONS = 0.02, 10
NEAR_TRIES, FAR_TRIES = 4, 12
"""A repeat is replaced by one of its neighbours or, failing that, by the end of a random walk from it."""
BARREN_GENERATIONS = 50
CURVE_GROWTH = 1.1
"""The curve gets a point each time that the evaluations have grown by this factor."""


class Problem(NamedTuple):
    encoding: Encoding
    goals: Goals
    epsilons: Floats | None
    budget: int
    stop: str
    shared: dict[bytes, Floats]
    surplus: int = 1
    """The children to breed for each one that is simulated."""


class Outcome(NamedTuple):
    """What a run leaves behind."""

    members: Members
    curve: list[dict[str, float]]
    fronts: list[Floats]
    """The feasible objective values at each point of the curve."""
    stopped: str


def stalled(means: Sequence[Floats]) -> bool:
    """Marasco's rule (2021, section 7.2.5): for 10 generations, no objective's mean cost has fallen by 2% in one."""
    recent = means[-MARASCO_GENERATIONS - 1 :]
    gains = ((old - new > 0) & (old - new >= MARASCO_GAIN * np.abs(old)) for old, new in pairwise(recent))
    return len(recent) > MARASCO_GENERATIONS and not any(gain.any() for gain in gains)


class Run:
    """An algorithm calls `evaluate` with each generation, for as long as the run has not `stopped`."""

    def __init__(self, task: Task, problem: Problem, number: int) -> None:
        self.problem, self.variables = problem, problem.encoding.variables
        self.rng = np.random.default_rng([task.seed, number, *b"search"])
        self.archive = Archive(problem.epsilons)
        self.stopped = ""
        """Why the run is over: "budget", "marasco" or "exhausted"."""
        self.shares: dict[str, float] = {}
        """Further columns for the curve."""
        self._task, self._started = task, time.perf_counter()
        self._ledger = Ledger(task, problem.goals, problem.shared)
        self._seen: set[bytes] = set()
        self._means: list[Floats] = []
        self._barren = 0
        self._recent: Members | None = None
        self._curve: list[dict[str, float]] = []
        self._fronts: list[Floats] = []

    def first_generation(self, size: int) -> Members:
        """The constant policies, filled up with a Latin hypercube."""
        constants = self.problem.encoding.constants(self.rng, size // 2)
        return self.evaluate(
            np.concatenate([constants, self.variables.sample(self.rng, max(size - len(constants), 0))])
        )

    def evaluate(self, genes: Floats, origin: NDArray[np.intp] | None = None) -> Members:
        """Evaluate the candidates and offer them to the archive.

        Repeats are changed until they are new, or dropped. Children, which come with an `origin`, are bred with the
        problem's `surplus`, and the most promising are taken.
        """
        encoding, goals, _, budget, *_ = self.problem
        done = len(self._seen)
        genes, fresh = self._without_repeats(genes)
        rows = sorted(fresh)
        if (
            self._recent is not None
            and origin is not None
            and len(rows) > (count := len(genes) // self.problem.surplus)
        ):
            shuffled = self.rng.permutation(rows)
            chosen = forecast.promising(genes[shuffled], count, self._recent, self.archive, goals)
            rows = sorted(shuffled[chosen].tolist())
        rows = rows[: budget - done]
        keys = [fresh[row] for row in rows]
        self._seen.update(keys)
        values = np.zeros((0, len(goals.columns)))
        if rows:
            total = min(budget, self.variables.size)
            values = self._ledger.values(
                encoding.policy(genes[rows]), keys, lambda n: self._task.progress(done + n, total)
            )
        origin = np.full(len(rows), NO_OPERATOR) if origin is None else origin[rows]
        members = Members(genes[rows], values, goals.costs(values), goals.violation(values), origin)
        self.archive.add(members)
        if self.problem.surplus > 1:
            self._recent = (members if self._recent is None else self._recent + members)[-forecast.RECENT :]
        self._barren = 0 if rows else self._barren + 1
        self.stopped = self._reason_to_stop()
        if self.stopped or not self._curve or len(self._seen) >= CURVE_GROWTH * self._curve[-1]["evaluations"]:
            self._record()
        return members

    def _without_repeats(self, genes: Floats) -> tuple[Floats, dict[int, bytes]]:
        """The genes, and the key of each row that is new."""
        originals, genes = genes, genes.copy()
        fresh: dict[bytes, int] = {}
        rows = list(range(len(genes)))
        for attempt in range(NEAR_TRIES + FAR_TRIES + 1):
            if attempt:
                genes[rows] = nudge(self.rng, self.variables, (originals if attempt <= NEAR_TRIES else genes)[rows])
            keys = zip(rows, keys_of(self.problem.encoding.policy(genes[rows])), strict=True)
            rows = [row for row, key in keys if key in self._seen or fresh.setdefault(key, row) != row]
            if not rows:
                break
        return genes, {row: key for key, row in fresh.items()}

    def _reason_to_stop(self) -> str:
        if len(self._seen) >= self.variables.size or self._barren >= BARREN_GENERATIONS:
            return "exhausted"
        if len(self._seen) >= self.problem.budget:
            return "budget"
        if self.problem.stop == "marasco" and self.archive.feasible:
            self._means.append(self.archive.members.costs.mean(0))
        return "marasco" if stalled(self._means) else ""

    def _record(self) -> None:
        point: dict[str, Any] = {
            "evaluations": len(self._seen),
            "steps": self._ledger.steps,
            "seconds": time.perf_counter() - self._started + self._ledger.seconds_saved,
            "epsilon_progress": self.archive.progress,
        }
        self._curve.append(point | self.shares)
        members = self.archive.front()
        self._fronts.append(members.values[members.violation == 0, : len(self.problem.goals.objectives)])

    def close(self) -> None:
        """Keep what has been simulated, even if the run was cut short."""
        self._ledger.save()

    def outcome(self) -> Outcome:
        return Outcome(self.archive.front(), self._curve, self._fronts, self.stopped)
