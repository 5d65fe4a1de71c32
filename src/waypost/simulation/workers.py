"""Threads, processes and Dask clusters, behind one ordered map."""

import hashlib
import io
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

from waypost.errors import InputError, ModelError, WaypostError
from waypost.model.isolation import library_generator

T = TypeVar("T")
LOSSES = 3
"""How often in a row workers may die before the model is blamed."""

_kept: dict[str, Any] = {}


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: Any) -> Any:
        """`from random import gauss` must mean the worker's global generator, and not a copy of this one."""
        for which in (0, 1):
            if obj is library_generator(which):
                return library_generator, (which,)
        return super().reducer_override(obj)


class Parcel:
    """Something that a worker unpacks once and then keeps."""

    def __init__(self, make: Callable[[], Any]) -> None:
        try:
            _Pickler(file := io.BytesIO()).dump(make)
        except Exception as error:
            raise ModelError(
                f"the model cannot be sent to workers ({error}); open such things in step, or use 1 worker"
            ) from error
        self._bytes = file.getvalue()
        self._digest = hashlib.sha256(self._bytes).hexdigest()

    def open(self) -> Any:
        if (content := _kept.get(self._digest)) is None:
            try:
                content = pickle.loads(self._bytes)()
            except Exception as error:
                raise ModelError(
                    f"a worker could not load the model ({error!r}); install what it needs there"
                ) from error
            _kept.clear()
            _kept[self._digest] = content
        return content


def in_order(submit: Callable[[T], Any], items: Iterable[T], ahead: int, cancel: bool = True) -> Iterator[Any]:
    """The results of the futures that `submit` makes, with few enough pending that results do not pile up."""
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending if cancel else ():
            future.cancel()


def in_processes(call: Callable[[T], Any], items: list[T], workers: int) -> Iterator[Any]:
    """Map in reusable processes. When one dies, what is unfinished goes to fresh ones."""
    from joblib.externals.loky import get_reusable_executor

    done = losses = 0
    while done < len(items):
        # Workers take their folder and import path when they start, so a change in either calls for new ones.
        setting = os.getpid(), Path.cwd(), tuple(sys.path)
        # A process of `multiprocessing` waits for its idle children before it exits.
        idle = 300 if multiprocessing.parent_process() is None else 2
        pool = get_reusable_executor(workers, timeout=idle, initializer=_follow, initargs=setting)
        try:
            # loky cannot shut down past a cancelled future, and shutting down ends them all anyway.
            for result in in_order(partial(pool.submit, call), items[done:], 4 * workers, cancel=False):
                done, losses = done + 1, 0
                yield result
        except BrokenExecutor as error:
            if (losses := losses + 1) == LOSSES:
                raise ModelError(
                    f"workers died {LOSSES} times in a row; the model may crash or run out of memory"
                ) from error
        except BaseException:
            # They may be busy or hung. loky's own way to kill them prints a traceback while work is queued.
            for child in multiprocessing.active_children() if done < len(items) else ():
                if child.name.startswith("LokyProcess"):
                    child.terminate()
            raise


def _follow(parent: int, *_: object) -> None:
    """End this worker when its parent is killed, and leave Ctrl-C to the parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def connect(cluster: Any) -> Any:
    """A Dask client for an address. A client is passed through."""
    if not isinstance(cluster, str):
        return cluster
    try:
        from distributed import Client
    except ImportError:
        raise WaypostError('a cluster needs Dask; install Waypost with its "dask" extra') from None
    try:
        return Client(cluster, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {cluster} ({error}); check the address") from None
