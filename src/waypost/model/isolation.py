"""Keeping the runs of a plain-Python model apart: copies of state, noise of their own, and a limit on time."""

import copy
import gc
import random
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from waypost.model.loading import globals_used, is_users

MAIN = ModuleType("__main__")
"""Stands for the module of code that reached a worker by value."""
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


Source = random.Random | np.random.RandomState | np.random.Generator


def library_generator(which: int) -> Source:
    """The global generator of `random` (0) or of `numpy.random` (1)."""
    generator: Source = (random.random, np.random.random)[which].__self__  # type: ignore[attr-defined]
    return generator


def _sources(model: object) -> list[Source]:
    """The generators that a model can reach besides `rng`, in an order that is the same on every worker."""
    found = [library_generator(0), library_generator(1)]
    waiting: list[Any] = [vars(model), *type(model).__mro__]
    seen: dict[int, Any] = {id(each): each for each in found}
    while waiting:
        if id(each := waiting.pop()) not in seen:
            seen[id(each)] = each
            if isinstance(each, Source) and not isinstance(each, random.SystemRandom):
                found.append(each)
            else:
                waiting += _reached(each)
    return found


def _reached(part: Any) -> list[Any]:
    """What a part of the user's own code refers to."""
    if type(part) is dict:
        return [part[key] for key in sorted(part, key=str) if not str(key).startswith("__")] if len(part) < 1000 else []
    if isinstance(part, MethodType | BuiltinMethodType):
        return [getattr(part, "__self__", None), getattr(part, "__func__", None)]
    owner = part if isinstance(part, FunctionType | type) else type(part)
    if not is_users(part if isinstance(part, ModuleType) else sys.modules.get(owner.__module__, MAIN)):
        return []
    if isinstance(part, FunctionType):
        return [globals_used(part), *(part.__defaults__ or ()), *gc.get_referents(*part.__closure__ or ())]
    return [dict(getattr(part, "__dict__", {})), type(part)]


def _state(source: Source) -> Any:
    if isinstance(source, np.random.Generator):
        return source.bit_generator.state
    return source.getstate() if isinstance(source, random.Random) else source.get_state(legacy=False)


def _restore(source: Source, state: Any) -> None:
    if isinstance(source, np.random.Generator):
        source.bit_generator.state = state
    else:
        (source.setstate if isinstance(source, random.Random) else source.set_state)(state)


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, dict):
        return all(_same(first[key], second[key]) for key in first)
    return bool((first == second).all() if isinstance(first, np.ndarray) else first == second)


class Noise:
    """One generator, moved to the stream of each scenario and step: making a new one would cost ten times as much.

    Any other generator that the model is seen to draw from is seeded from the same stream.
    """

    def __init__(self, model: object) -> None:
        self._bits = np.random.Philox()
        self.rng = np.random.Generator(self._bits)
        self._state: Any = self._bits.state | {"buffer": [0, 0, 0, 0]}
        self._others = _sources(model)
        self.seeded: list[Source] = []

    def seek(self, key: Sequence[int], draw: int) -> None:
        self._state["state"] = {"counter": (0, 0, 0, draw), "key": key}
        for source in self.seeded:
            seed = [*key, draw, self._others.index(source)]
            if isinstance(source, np.random.Generator):
                source.bit_generator.state = type(source.bit_generator)(seed).state
            else:
                source.seed(str(seed)) if isinstance(source, random.Random) else source.seed(seed)
        self._bits.state = self._state

    @contextmanager
    def watching(self) -> Iterator[list[Source]]:
        """Put the other generators back afterwards. The list that is yielded then holds those that were used."""
        before = [_state(source) for source in self._others]
        used: list[Source] = []
        try:
            yield used
        finally:
            for source, state in zip(self._others, before, strict=True):
                if not _same(_state(source), state):
                    used.append(source)
                    _restore(source, state)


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
