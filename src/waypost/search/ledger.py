"""The record of every evaluation, which is also a search's whole checkpoint.

A search is a function of its seed and of the values that it is given. So it resumes, or takes a larger budget, by
running again from the start and reading here what was simulated before.
"""

import time
from collections.abc import Callable
from hashlib import sha256

import numpy as np

from waypost.model.spaces import Floats
from waypost.search.goals import Goals
from waypost.simulation.method import CHECKPOINT_SECONDS, Task
from waypost.simulation.policy import Policy

KEY_BYTES = 16
PIECE, COMPILED_PIECE, PIECE_RUNS = 16, 100, 500_000
"""Policies are simulated in multiples of the first, or for a JAX model of the second, and in at most so many runs."""


def keys_of(policy: Policy) -> list[bytes]:
    """A fingerprint of each policy's numbers."""
    rows = np.concatenate([array.reshape(len(policy), -1) for array in policy.arrays.values()], 1) + 0.0
    return [sha256(row).digest()[:KEY_BYTES] for row in rows]


class Ledger:
    """`shared` holds what other runs of the same search have simulated in this process."""

    def __init__(self, task: Task, goals: Goals, shared: dict[bytes, Floats]) -> None:
        self._task, self._goals, self._shared = task, goals, shared
        self._rows: dict[bytes, Floats] = {}
        """Robust values, then the steps and the seconds that they took."""
        self._piece = self._unit = COMPILED_PIECE if task.runner.simulator.traceable else PIECE
        self._unsaved = False
        self.steps = 0
        """The steps of all the runs asked for, whether simulated, shared with another plan or read back."""
        self.seconds_saved = 0.0
        if stored := task.checkpoint.load():
            self._rows = dict(zip(map(bytes, stored[1]["keys"]), stored[1]["rows"], strict=True))

    def values(self, policy: Policy, keys: list[bytes], progress: Callable[[int], None]) -> Floats:
        """The robust values [P, C]. `progress` is told how many are done."""
        missing = []
        for place, key in enumerate(keys):
            if (row := self._rows.get(key, self._shared.get(key))) is None:
                missing.append(place)
            else:
                self._unsaved |= key not in self._rows
                self._rows[key] = row
                self.seconds_saved += row[-1]
        while missing:
            piece, missing = missing[: self._piece], missing[self._piece :]
            self._simulate(policy if len(piece) == len(policy) else policy[piece], [keys[place] for place in piece])
            progress(len(keys) - len(missing))
        rows = np.array([self._rows[key] for key in keys])
        self.steps += int(rows[:, -2].sum())
        return rows[:, :-2]

    def _simulate(self, policy: Policy, keys: list[bytes]) -> None:
        task, start = self._task, time.perf_counter()
        runs = task.runner.run(policy, task.train, remember=True)
        values = self._goals.values(runs.outcomes)
        seconds = (time.perf_counter() - start) / len(policy)
        rows = dict(zip(keys, np.column_stack([values, runs.steps.sum(1), np.full(len(policy), seconds)]), strict=True))
        self._rows.update(rows)
        self._shared.update(rows)
        self._unsaved = True
        # A slow model's generation goes in pieces, so that an interruption loses little. No value depends on them.
        most = min(2 * CHECKPOINT_SECONDS / (seconds + 1e-9), PIECE_RUNS / len(task.train))
        self._piece = self._unit * max(1, int(most / self._unit))
        if task.checkpoint.due:
            self.save()

    def save(self) -> None:
        if self._unsaved and self._task.checkpoint.path:
            keys = np.frombuffer(b"".join(self._rows), np.uint8).reshape(-1, KEY_BYTES)
            self._task.checkpoint.save({}, {"keys": keys, "rows": np.array(list(self._rows.values()))})
            self._unsaved = False
