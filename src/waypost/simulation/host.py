"""The driver for all other models: the rollout as a loop, in which plans with a common prefix share their steps."""

import sys
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from operator import itemgetter
from typing import Any

import cloudpickle
import numpy as np

from waypost.model.simulator import Array, Leaves, RunError, Simulator, World
from waypost.simulation.policy import Policy
from waypost.simulation.rollout import Carry, Recording, Rollout, Runs, each_array
from waypost.simulation.rules.plan import Plan
from waypost.simulation.scenarios import Scenarios

CACHE_BYTES = 400_000_000
CACHED_DEPTH = 8
"""Longer prefixes hardly ever come again."""


class PrefixCache:
    """Results by the number of steps that led to them. When full it keeps the shallow ones, which most plans share."""

    def __init__(self, limit: int = CACHE_BYTES) -> None:
        self._levels: dict[int, dict[Any, tuple[Any, int]]] = defaultdict(dict)
        self._free = limit
        self._lock = threading.Lock()

    def get(self, depth: int, key: Any) -> Any:
        with self._lock:
            return self._levels[depth].get(key, (None,))[0]

    def put(self, depth: int, key: Any, value: Any, size: int) -> None:
        with self._lock:
            for deeper in range(CACHED_DEPTH, depth, -1):
                while self._free < size and self._levels[deeper]:
                    self._free += self._levels[deeper].popitem()[1][1]
            if size <= self._free and key not in self._levels[depth]:
                self._levels[depth][key] = each_array(np.copy, value), size  # a view would keep its whole batch alive
                self._free -= size


def _bytes(tree: Any) -> int:
    def size(array: Array) -> int:
        if not (array.dtype.hasobject and array.size):
            return int(array.nbytes)
        return int(array.size * (sys.getsizeof(array.flat[0]) + len(cloudpickle.dumps(array.flat[0]))))

    sizes: list[int] = []
    each_array(lambda array: sizes.append(200 + size(array)), tree)
    return sum(sizes)


def loop(
    simulator: Simulator, policy: Policy, scenarios: Scenarios, record: Collection[Recording], cache: PrefixCache | None
) -> tuple[Runs, int]:
    """Run every policy in every scenario. Also returns the number of steps that were really simulated."""
    digest = scenarios.digest() if cache else ""
    start: tuple[World, Leaves] | None = cache.get(0, digest) if cache else None
    if start is None:
        world = World(simulator.prepare(scenarios.codes), scenarios.keys)
        start = world, simulator.reset(world)
        if cache:
            cache.put(0, digest, start, _bytes(start))
    successors = policy.graph and policy.graph.successors
    rollout = Rollout(np, simulator, start[0], policy.rule, policy.arrays, successors, record)
    spec = simulator.spec
    if isinstance(policy.rule, Plan) and spec.horizon > 1 and all(space.discrete for space in spec.levers.values()):
        carry, steps, count = _shared(rollout, start[1], None if record or policy.graph else cache, digest)
    else:
        carry, steps = rollout.begin(start[1], len(policy)), []
        for t in range(spec.horizon):
            if not record and (carry.end <= t).all():
                break
            with _at_step(t):
                carry, records = rollout.advance(carry, t)
            steps.append(records)
        count = int(carry.end.sum())
    joined: dict[str, Any] = {name: _joined(name, [step[name] for step in steps]) for name in record}
    return rollout.finish(carry, joined), count


def _joined(name: str, steps: list[Any]) -> Any:
    join = np.concatenate if name == "series" else np.stack
    return each_array(lambda *arrays: join(arrays, 2), *steps)


@contextmanager
def _at_step(t: int, policies: list[int] | None = None) -> Iterator[None]:
    """Complete a run's error with its step, and with its policy where rows stand for shared prefixes."""
    try:
        yield
    except RunError as error:
        policy = policies[error.policy] if policies else error.policy
        raise RunError(error.cause, policy, error.scenario, t) from error.__cause__


def _shared(
    rollout: Rollout, first: Leaves, cache: PrefixCache | None, digest: str
) -> tuple[Carry, list[dict[str, Any]], int]:
    """Step each distinct prefix once. A plan joins in after the longest of its prefixes that is in the cache."""
    plans = rollout.arrays["plan"]
    horizon = plans.shape[1]
    depths = range(1, min(horizon - 1, CACHED_DEPTH) + 1) if cache else range(0)
    carry = rollout.begin(first, 1)
    # Each plan's latest carry, as a batch and a row in it.
    places: list[tuple[Carry, int]] = [(carry, 0)] * len(plans)
    reached = [0] * len(plans)
    for p, plan in enumerate(plans):
        for depth in reversed(depths):
            if cache and (found := cache.get(depth, (digest, plan[:depth].tobytes()))):
                places[p], reached[p] = (found, 0), depth
                break
    steps, count = [], 0
    for t in range(horizon):
        groups: dict[bytes, list[int]] = defaultdict(list)
        for p, plan in enumerate(plans):
            if reached[p] <= t:
                groups[plan[: t + 1].tobytes()].append(p)
        if not groups:
            continue
        leaders = [group[0] for group in groups.values()]
        before = _gathered([places[p] for p in leaders])
        with _at_step(t, leaders):
            carry, records = replace(rollout, arrays={"plan": plans[leaders]}).advance(before, t)
        count += int((t < before.end).sum())
        size = _bytes(carry) // len(groups) if t + 1 in depths else 0
        for row, (prefix, group) in enumerate(groups.items()):
            for p in group:
                places[p] = carry, row
            if cache and size:
                cache.put(t + 1, (digest, prefix), each_array(itemgetter(slice(row, row + 1)), carry), size)
        steps.append(each_array(itemgetter([row for _, row in places]), records))
    return _gathered(places), steps, count


def _gathered(places: list[tuple[Carry, int]]) -> Carry:
    """One batch from rows of others."""
    batches = list({id(batch): batch for batch, _ in places}.values())
    starts = dict(zip(map(id, batches), np.cumsum([0] + [len(batch.end) for batch in batches]).tolist(), strict=False))
    rows = [starts[id(batch)] + row for batch, row in places]
    joined = batches[0] if len(batches) == 1 else each_array(lambda *arrays: np.concatenate(arrays), *batches)
    gathered: Carry = joined if rows == list(range(len(joined.end))) else each_array(itemgetter(rows), joined)
    return gathered
