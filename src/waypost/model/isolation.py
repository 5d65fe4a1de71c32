"""Keeping the runs of a plain-Python model apart: copies of state, noise of their own, and a limit on time."""

import copy
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

IMMUTABLE = frozenset({type(None), bool, int, float, complex, str, bytes, np.float64, np.float32, np.int64, np.bool_})


def copied(state: Any) -> Any:
    """A copy that the model may change in place. The common shapes skip `deepcopy`, which is ten times slower."""
    kind = type(state)
    if kind in IMMUTABLE:
        return state
    if kind is dict and IMMUTABLE.issuperset(map(type, state.values())):
        return state.copy()
    if (kind is list or kind is tuple) and IMMUTABLE.issuperset(map(type, state)):
        return state[:]
    if kind is np.ndarray and not state.dtype.hasobject:
        return state.copy()
    return copy.deepcopy(state)


class Noise:
    """One generator, moved to the stream of each scenario and step: making a new one would cost ten times as much."""

    def __init__(self) -> None:
        self._bits = np.random.Philox()
        self.rng = np.random.Generator(self._bits)
        self._state: Any = self._bits.state | {"buffer": [0, 0, 0, 0]}
        self.seeds_globals = False
        """Whether the global generators follow too, for a model that draws from them."""

    def seek(self, key: list[int], draw: int) -> None:
        self._state["state"] = {"counter": (0, 0, 0, draw), "key": key}
        self._bits.state = self._state
        if self.seeds_globals:
            first, second = self._bits.random_raw(2).tolist()
            random.seed(first)
            np.random.seed([second >> 32, second & 0xFFFFFFFF])
            self._bits.state = self._state


@contextmanager
def global_generators_kept() -> Iterator[Callable[[], bool]]:
    """Yields a test of whether `random` or `numpy.random` has been drawn from, and puts both back afterwards."""

    def states() -> tuple[Any, Any]:
        return random.getstate(), np.random.get_state()

    def used() -> bool:
        python, numpy = states()
        return bool(python != before[0] or numpy[2:] != before[1][2:] or (numpy[1] != before[1][1]).any())

    before = states()
    try:
        yield used
    finally:
        if used():
            random.setstate(before[0])
            np.random.set_state(before[1])


def with_patience(work: Callable[[], None], finished: Callable[[], int], seconds: float | None) -> None:
    """Do `work`, but raise TimeoutError once its count of `finished` calls has stood still for `seconds`."""
    if seconds is None:
        return work()
    errors: list[BaseException] = []

    def guarded() -> None:
        try:
            work()
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=guarded, daemon=True)  # a hung call cannot be stopped, only left behind
    thread.start()
    count, since = finished(), time.monotonic()
    while thread.is_alive():
        thread.join(seconds / 10)
        if finished() != count:
            count, since = finished(), time.monotonic()
        elif thread.is_alive() and time.monotonic() - since > seconds:
            raise TimeoutError(f"no answer within the limit of {seconds:g} s")
    if errors:
        raise errors[0]
    return None
