"""Runs grids of policies by scenarios on all the workers there are."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple, TypeVar

import numpy as np

from waypost.errors import InputError
from waypost.model.base import Model
from waypost.model.loading import send_own_modules_by_value
from waypost.model.simulator import RunError
from waypost.simulation.failure import RunFailed
from waypost.simulation.host import PrefixCache, loop
from waypost.simulation.policy import Policy
from waypost.simulation.rollout import Recording, Runs, each_array
from waypost.simulation.scenarios import Scenarios
from waypost.simulation.workers import Parcel, connect, in_order, in_processes

T = TypeVar("T")
R = TypeVar("R")
Progress = Callable[[float, float], None]
"""Told how much is done, out of how much."""

TILE_RUNS = 16_384
RECHECKS, RECHECK_EVERY = 8, 500
"""A plain-Python model repeats a few runs at first and then one in so many, to prove that runs do not interfere."""
PROCESS_START, PROCESS_CALL = 1.0, 0.03
"""The seconds of work that pay for starting processes, and for using them once started."""


class Tile(NamedTuple):
    policy: Policy
    scenarios: Scenarios
    record: tuple[Recording, ...]
    remember: bool
    padded: tuple[int, int] | None


class Runner:
    """A model, ready to run. Results are the same for any number of `workers`, and on a Dask `cluster`.

    Compiled models run in threads. Plain-Python ones run in processes, once there is enough work to pay for them.
    """

    def __init__(self, model: Model, workers: int | None = None, cluster: Any = None) -> None:
        if workers is not None and workers < 1:
            raise InputError(f"{workers} workers are too few; ask for 1 or more")
        self.model = model
        self.simulator = model.simulator()
        self.spec = self.simulator.spec
        self.client = connect(cluster)
        self._workers = 1 if self.simulator.one_thread else workers
        self.steps = 0
        """Simulator steps so far. A method that steps the simulator itself adds its own."""
        self._cache = PrefixCache()
        self._rechecks = {"first": True, "due": 0}  # shared with its twins
        self._seconds_a_run: float | None = None
        self._seconds_asked = 0.0
        if self.simulator.traceable:
            from waypost.simulation.scan import Scanner

            self._scanner = Scanner(self.simulator)

    @property
    def workers(self) -> int:
        if self.client is not None:
            return max(2, sum(self.client.nthreads().values()))
        if self._workers is None:
            from joblib import cpu_count

            self._workers = int(cpu_count())
        return self._workers

    def run(
        self,
        policy: Policy,
        scenarios: Scenarios,
        record: Collection[Recording] = (),
        remember: bool = False,
        progress: Progress | None = None,
    ) -> Runs:
        """Run every policy in every scenario. `remember` keeps states for later calls on the same scenarios."""
        policy, padded = policy.planning_with(self.model, self.simulator), None
        if self.simulator.traceable:  # even a rule that runs on the host needs blocks that ignore the workers
            from waypost.simulation.scan import block_shape

            padded = block_shape(self.simulator, len(policy), len(scenarios))
        spread = len(policy) * len(scenarios) > 1 and self._worth_spreading(policy, scenarios)
        height, width = padded or self._tile_shape(len(policy), len(scenarios), self.workers if spread else 1)
        rows = [slice(row, row + height) for row in range(0, len(policy), height)]
        columns = [slice(column, column + width) for column in range(0, len(scenarios), width)]
        policies = [policy] if len(rows) == 1 else [policy[row] for row in rows]
        tiles = [
            Tile(some, scenarios[column], tuple(record), remember, padded)
            for some, column in product(policies, columns)
        ]
        results = self.map(Runner._tile, tiles) if spread else map(self._tile, tiles)
        if len(tiles) == 1:
            return next(results)
        runs: Any = None
        for done, (place, part) in enumerate(zip(product(rows, columns), results, strict=True), 1):
            runs = runs or each_array(lambda a: np.empty((len(policy), len(scenarios), *a.shape[2:]), a.dtype), part)
            each_array(lambda whole, array, place=place: whole.__setitem__(place, array), runs, part)
            if progress:
                progress(done, len(tiles))
        return Runs(*runs)

    def map(self, function: Callable[["Runner", T], R], items: Iterable[T]) -> Iterator[R]:
        """`function(runner, item)` for each item, in order. On a worker, `runner` is that worker's own."""
        items = list(items)
        if self.client is not None:
            results = in_order(
                partial(self.client.submit, _remote, self._shipped, function, pure=False), items, 4 * self.workers
            )
        elif len(items) == 1 or self.workers == 1:
            yield from (function(self, item) for item in items)
            return
        elif self.simulator.compiled:
            results = in_order(
                partial(self._threads.submit, partial(_counted, self, function)), items, 4 * self.workers
            )
        else:
            results = in_processes(partial(_remote, self._parcel, function), items, self.workers)
        for result, steps in results:
            self.steps += steps
            yield result

    def alone(self) -> "Runner":
        """A twin that works in the calling thread and counts its own steps, but shares compiled code and cache."""
        twin = copy(self)
        twin.steps, twin._workers, twin.client = 0, 1, None
        return twin

    @cached_property
    def _threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.workers)

    @cached_property
    def _parcel(self) -> Parcel:
        send_own_modules_by_value(self.model)
        return Parcel(partial(Runner, self.model, 1))

    @cached_property
    def _shipped(self) -> Any:
        """The parcel as the result of a task, which Dask sends to each worker once and remakes if it is lost."""
        return self.client.submit(copy, self._parcel, pure=False)

    def _worth_spreading(self, policy: Policy, scenarios: Scenarios) -> bool:
        if self.client is not None or self.simulator.compiled or self.workers == 1:
            return self.workers > 1
        if self._seconds_a_run is None:
            start = time.perf_counter()
            self._loop(Tile(policy[0], scenarios[:1], (), False, None))
            self._seconds_a_run = time.perf_counter() - start
            self._seconds_a_run -= min(self._seconds_a_run * 0.95, 3e-4 * self.spec.horizon)  # the loop's own cost
        seconds = self._seconds_a_run * len(policy) * len(scenarios)
        self._seconds_asked += seconds
        return seconds > PROCESS_CALL and self._seconds_asked > PROCESS_START

    def _tile_shape(self, policies: int, scenarios: int, workers: int) -> tuple[int, int]:
        """Split the scenarios before the policies, which share prefixes."""
        pieces = 1 if workers == 1 else workers * (2 if self.simulator.compiled else 4)
        columns = -(-scenarios // self.simulator.block)
        width = -(-scenarios // (-(-columns // pieces) * pieces))
        rows = -(-pieces // -(-scenarios // width))
        return max(1, min(-(-policies // rows), TILE_RUNS // width)), width

    def _loop(self, tile: Tile) -> Runs:
        try:
            runs, steps = loop(self.simulator.on_host, *tile[:3], self._cache if tile.remember else None)
        except RunError as error:
            raise RunFailed.of(error, tile.policy, tile.scenarios) from error.__cause__
        self.steps += steps
        return runs

    def _tile(self, tile: Tile) -> Runs:
        if tile.padded and tile.policy.rule.traceable:
            runs = self._scanner.run(tile.policy, tile.scenarios, tile.record, tile.padded)
            self.steps += int(runs.steps.sum())
        else:
            runs = self._loop(tile)
        if not np.isfinite(runs.outcomes).all():
            raise self._not_finite(tile, runs)
        if not self.simulator.compiled:
            self._rechecks["due"] -= runs.steps.size
            if self._rechecks["due"] <= 0 and (runs.steps.size > 1 or tile.remember):
                self._recheck(tile, runs)
        return runs

    def _not_finite(self, tile: Tile, runs: Runs) -> RunFailed:
        p, s, k = np.argwhere(~np.isfinite(runs.outcomes))[0].tolist()
        policy, scenario = tile.policy[p], tile.scenarios[s : s + 1]
        gains = self._loop(Tile(policy, scenario, ("gains",), False, None)).gains[0, 0, :, k]
        cause = (
            f"returned {runs.outcomes[p, s, k]} for {list(self.spec.outcomes)[k]!r}, which must be one finite number"
        )
        return RunFailed.of(RunError(cause, 0, 0, int(np.isfinite(gains).argmin())), policy, scenario)

    def _recheck(self, tile: Tile, runs: Runs) -> None:
        """Repeat some runs on their own. In the tile they had others before and after them."""
        p, steps = len(tile.policy) - 1, self.steps
        count = min(max(1, len(tile.scenarios) // 4), RECHECKS) if self._rechecks["first"] else 1
        self._rechecks.update(first=False, due=RECHECK_EVERY)
        for s in np.linspace(0, len(tile.scenarios) - 1, count + 2)[1:-1].astype(int).tolist():
            policy, scenario = tile.policy[p], tile.scenarios[s : s + 1]
            alone = self._loop(Tile(policy, scenario, (), False, None)).outcomes[0, 0]
            if not np.allclose(alone, runs.outcomes[p, s], rtol=1e-6, atol=1e-12):
                cause = (
                    "gave another result when the run was repeated; keep all that changes in the state "
                    "(not in self, the scenario or a global), and draw random numbers from rng"
                )
                raise RunFailed.of(RunError(cause, 0, 0, None), policy, scenario)
        self.steps = steps


def _counted(runner: Runner, function: Callable[[Runner, T], R], item: T) -> tuple[R, int]:
    twin = runner.alone()
    return function(twin, item), twin.steps


def _remote(parcel: Parcel, function: Callable[[Runner, T], R], item: T) -> tuple[R, int]:
    return _counted(parcel.open(), function, item)
