"""Long series of runs, made in pieces so that memory is bounded and an interruption loses little."""

import time
from collections.abc import Callable
from types import TracebackType

import numpy as np

from waypost.model.spaces import Floats
from waypost.model.spec import Spec
from waypost.simulation.method import Checkpoint
from waypost.simulation.policy import Policy
from waypost.simulation.runner import Progress, Runner
from waypost.simulation.scenarios import Scenarios

PERIODS = 200
PIECE_RUNS, PIECE_VALUES, PIECE_SECONDS = 4096, 8_000_000, 2.0


def followed_periods(spec: Spec) -> dict[int, str]:
    """The positions and labels of the periods that are followed: all, or an even spread of them if they are many."""
    labels = [label for step in spec.periods for label in step]
    places = np.linspace(0, len(labels) - 1, min(len(labels), PERIODS)).round().astype(int).tolist()
    return {place: labels[place] for place in places} if len(labels) > 1 else {}


class Batches:
    """Named arrays that are each worked out once, however often the work is interrupted. Use it in a `with`."""

    def __init__(self, runner: Runner, checkpoint: Checkpoint, progress: Progress | None, expected: int) -> None:
        self.runner, self._checkpoint, self._progress = runner, checkpoint, progress
        facts, self._arrays = checkpoint.load() or ({"runs": 0, "rows": 0}, {})
        self.runs: int = facts["runs"]
        self.expected = expected
        self._rows: int = facts["rows"]
        """How many rows of the array "unfinished" are filled."""
        self._piece = PIECE_RUNS if runner.simulator.compiled else 2 * runner.workers

    def __enter__(self) -> "Batches":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._save()

    def _save(self) -> None:
        self._checkpoint.save({"runs": self.runs, "rows": self._rows}, self._arrays)

    def get(
        self,
        name: str,
        policy: Policy,
        scenarios: Scenarios,
        over_time: bool = False,
        reduce: Callable[[Floats], Floats] = np.asarray,
    ) -> Floats:
        """`reduce` of the outputs [S, P, 1 + m, K]: the run's outcomes, then those of each followed period if asked."""
        if name not in self._arrays:
            reduced = reduce(self._outputs(policy, scenarios, over_time))
            self._rows = 0
            self._arrays = {key: array for key, array in self._arrays.items() if key != "unfinished"} | {name: reduced}
        return np.asarray(self._arrays[name])

    def _outputs(self, policy: Policy, scenarios: Scenarios, over_time: bool) -> Floats:
        spec = self.runner.spec
        periods = list(followed_periods(spec)) if over_time else []
        if not self._rows:
            self._arrays["unfinished"] = np.zeros((len(scenarios), len(policy), 1 + len(periods), len(spec.outcomes)))
        outputs: Floats = self._arrays["unfinished"]
        recorded = sum(map(len, spec.periods)) * len(spec.outcomes) if periods else 1
        while self._rows < len(scenarios):
            count = max(1, min(self._piece, PIECE_VALUES // recorded) // len(policy))
            rows, start = slice(self._rows, min(self._rows + count, len(scenarios))), time.monotonic()
            runs = self.runner.run(policy, scenarios[rows], record=["series"] if periods else [])
            outputs[rows, :, 0] = runs.outcomes.swapaxes(0, 1)
            if periods:
                outputs[rows, :, 1:] = _after_the_end(spec, runs.series)[:, :, periods].swapaxes(0, 1)
            self._rows, self.runs = rows.stop, self.runs + runs.steps.size
            # A run's result does not depend on its piece, so the size may follow the clock.
            if time.monotonic() - start < PIECE_SECONDS:
                self._piece = min(2 * self._piece, PIECE_RUNS)
            if self._checkpoint.due:
                self._save()
            if self._progress:
                self._progress(self.runs, max(self.runs, self.expected))
        return outputs


def _after_the_end(spec: Spec, series: Floats) -> Floats:
    """Fill the periods [P, S, M, K] after a run's end: with 0 where they add up, and otherwise with the last value."""
    if not (ended := np.isnan(series)).any():
        return series
    last = np.take_along_axis(series, (~ended).sum(2, keepdims=True) - 1, 2)
    adds = [each.over_time in ("sum", "share") for each in spec.outcomes.values()]
    return np.where(ended, np.where(adds, 0, last), series)
