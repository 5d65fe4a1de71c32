"""The one rollout: how any policy and any simulator take a step together, in NumPy or in JAX."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Literal, NamedTuple

import numpy as np

from waypost.model.simulator import Array, Leaves, Simulator, World
from waypost.simulation.graph import OFF
from waypost.simulation.policy import Arrays, Rule, View

Recording = Literal["observations", "allowed", "nodes", "actions", "states", "gains", "series"]


class Runs(NamedTuple):
    """The runs of P policies in S scenarios. Records hold padding at the steps after a run's end."""

    outcomes: Array
    """[P, S, K]."""
    steps: Array
    """[P, S]: how many steps each run took."""
    observations: Array = None
    """[P, S, T, D], before each step."""
    allowed: Array = None
    """bool [P, S, T, A]; None if nothing limits the actions."""
    nodes: Array = None
    """[P, S, T]: the place in the graph before each step."""
    actions: Array = None
    """[P, S, T, L], as taken."""
    states: Any = None
    """Leaves [P, S, T, ...], before each step."""
    gains: Array = None
    """[P, S, T, K]: what each step adds to each outcome, so that they sum to `outcomes`."""
    series: Array = None
    """[P, S, M, K]: each period's own values; NaN after a run's end."""


class Carry(NamedTuple):
    """All that passes from one step to the next. Every array starts with [P, S]."""

    state: Leaves
    totals: Leaves
    end: Array
    node: Array
    previous: Array
    memory: Leaves


def each_array(function: Callable[..., Any], *trees: Any) -> Any:
    """Map over the arrays of nested tuples and dicts, keeping None. `jax.tree.map` would mean importing JAX."""
    first = trees[0]
    if isinstance(first, dict):
        return {name: each_array(function, *(tree[name] for tree in trees)) for name in first}
    if isinstance(first, tuple):
        parts = [each_array(function, *branches) for branches in zip(*trees, strict=True)]
        return tuple(parts) if type(first) is tuple else type(first)(*parts)
    return None if first is None else function(*trees)


@dataclass(frozen=True)
class Rollout:
    """`begin`, then `advance` once for each step, then `finish`. A driver supplies the loop."""

    xp: ModuleType
    simulator: Simulator
    world: World
    rule: Rule
    arrays: Arrays
    successors: Array | None = None
    """Those of the graph to follow."""
    record: Collection[Recording] = ()

    def begin(self, first: Leaves, policies: int) -> Carry:
        """The carry of `policies` runs from each of the states `first` [S, ...]."""
        xp, spec, grid = self.xp, self.simulator.spec, (policies, len(self.world.keys))
        empty = {"min": np.inf, "max": -np.inf}
        carry = Carry(
            state=tuple(xp.broadcast_to(leaf, (policies, *leaf.shape)) for leaf in first),
            totals=tuple(xp.full(grid, empty.get(each.over_time, 0), float) for each in spec.outcomes.values()),
            end=xp.full(grid, spec.horizon, xp.int32),
            node=xp.zeros(grid, xp.int32),
            previous=xp.broadcast_to(xp.asarray(spec.default_action, float), (*grid, len(spec.levers))),
            memory=(),
        )
        if type(self.rule).start is Rule.start:
            return carry
        return carry._replace(memory=self.rule.start(self.arrays, self.view(carry, 0)))

    def view(self, carry: Carry, t: Array) -> View:
        simulator, state = self.simulator, carry.state
        observation = simulator.observe(state) if self.rule.observes or "observations" in self.record else None
        allowed = open_actions(self.xp, simulator.allowed(state), self.successors, carry.node)
        return View(self.xp, simulator.spec, t, observation, allowed, carry.node, carry.previous, self.world.keys)

    def advance(self, carry: Carry, t: Array) -> tuple[Carry, dict[str, Any]]:
        """Take step `t`. Also returns that step's records."""
        xp, simulator, spec = self.xp, self.simulator, self.simulator.spec
        view, live = self.view(carry, t), t < carry.end
        action, memory = self.rule.act(self.arrays, carry.memory, view)
        action = xp.broadcast_to(xp.asarray(action, float), carry.previous.shape)
        if view.allowed is not None:
            action = _within(view, action)
        state, values = simulator.step(self.world, carry.state, action, t, live)
        done = simulator.done(state)
        length = xp.asarray(spec.lengths, float)[t]
        totals = tuple(
            _added(xp, each.over_time, total, value, length)
            for each, total, value in zip(spec.outcomes.values(), carry.totals, values, strict=True)
        )
        end, node = carry.end, carry.node
        if done is not None:
            totals = tuple(xp.where(live, new, old) for new, old in zip(totals, carry.totals, strict=True))
            end = xp.where(live & done, t + 1, end).astype(xp.int32)
        if self.successors is not None:
            node = xp.where(node == OFF, OFF, self.successors[node, action[..., 0].astype(xp.int32)])
        records: dict[Recording, Callable[[], Any]] = {
            "observations": lambda: view.observation,
            "allowed": lambda: view.allowed,
            "nodes": lambda: view.node,
            "actions": lambda: action,
            "states": lambda: carry.state,
            "gains": lambda: xp.stack(totals, -1),
            "series": lambda: xp.where(live[..., None, None], xp.stack(values, -1), np.nan),
        }
        return Carry(state, totals, end, node, action, memory), {name: records[name]() for name in self.record}

    def finish(self, carry: Carry, records: Mapping[str, Any]) -> Runs:
        """The runs, given the records with their steps stacked on the third axis (for series, their periods)."""
        xp, spec = self.xp, self.simulator.spec
        elapsed = xp.cumsum(xp.asarray(spec.lengths, float))
        divisors = {"mean": elapsed[carry.end - 1], "share": xp.full(carry.end.shape, elapsed[-1])}
        ones = xp.ones(carry.end.shape)
        divisor = xp.stack([divisors.get(each.over_time, ones) for each in spec.outcomes.values()], -1)
        totals = xp.stack(carry.totals, -1)
        # XLA divides by multiplying with a reciprocal, which would leave a full share just short of 1.
        runs = Runs(xp.where(totals == divisor, 1, totals / divisor), carry.end, **records)
        if runs.gains is None:
            return runs
        return runs._replace(gains=xp.diff(runs.gains, axis=2, prepend=0) / divisor[:, :, None])


def open_actions(xp: ModuleType, allowed: Array | None, successors: Array | None, node: Array) -> Array | None:
    """The actions that both the model and the graph allow. Where they share none, the run leaves the graph."""
    if successors is None:
        return allowed
    offered = (successors[node] != OFF) & (node != OFF)[..., None]
    allowed = xp.ones_like(offered) if allowed is None else allowed
    return xp.where((offered & allowed).any(-1, keepdims=True), offered & allowed, allowed)


def _within(view: View, action: Array) -> Array:
    """Replace an action that is not allowed by the default one if that is, and otherwise by the first that is."""
    xp, codes = view.xp, view.xp.arange(view.allowed.shape[-1])
    liking = 1 + (codes == view.spec.default_action[0]) + 2 * (codes == action)
    return xp.argmax(view.allowed * liking, -1)[..., None].astype(float)


def _added(xp: ModuleType, over_time: str, total: Array, values: Array, length: Array) -> Array:
    """The running total [P, S] after a step with the `values` [P, S, m]."""
    periods: Sequence[Array] = [values[..., m] for m in range(values.shape[-1])]
    if over_time == "last":
        return periods[-1]
    if over_time in ("min", "max"):
        for period in periods:
            total = xp.minimum(total, period) if over_time == "min" else xp.maximum(total, period)
        return total
    added = sum(periods[1:], periods[0])  # in a fixed order, whatever the layout of the array
    return total + (added if over_time == "sum" else added * (length / len(periods)))
