"""A policy that can act after any history: it keeps to the agent or the map until another action is clearly better.

The effects are found backwards in time, each step's by simulating every action and then the advice already worked
out for the later steps (policy search by dynamic programming, Bagnell et al. 2003).
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from waypost.errors import ModelError
from waypost.model.simulator import Array, Leaves, RunError, World
from waypost.model.spaces import Floats
from waypost.model.spec import Spec
from waypost.pathways.effects import Effects, Integers, situations
from waypost.simulation.graph import OFF, Graph
from waypost.simulation.method import Task
from waypost.simulation.policy import Arrays, Policy, Rule, View
from waypost.simulation.rollout import Rollout, Runs, each_array, open_actions
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import Scenarios

FREE = -1
"""In place of a forced action: whatever is advised."""
PHASES = 12
"""A longer horizon is cut into this many phases, each with the effects of one step."""
WORTH_SPREADING = 0.2
"""Once through the cases takes a plain-Python model this many seconds before the rest is worth other processes."""


def phases(horizon: int) -> list[range]:
    return [range(each[0], each[-1] + 1) for each in np.array_split(range(horizon), min(horizon, PHASES))]


@dataclass(frozen=True, eq=False)
class Adviser(Rule):
    """`arrays["forced"]` [P, 1 or S, T] holds actions to take whatever the advice, or FREE.

    It keeps its own place on the map, so that a forced action may leave it.
    """

    agent: Policy | None
    graph: Graph | None
    pathway: Sequence[int]
    """The best single pathway, which is the action in hand off the map."""
    effects: Mapping[int, Effects]
    """By step."""

    traceable = False

    def policy(self, forced: Integers) -> Policy:
        """One policy for each row [P, T] of actions to take whatever the advice."""
        return Policy(self, {"forced": forced[:, None]}, [f"advice-{row + 1}" for row in range(len(forced))])

    def _own(self, agent: Policy, view: View) -> Arrays:
        count = len(view.previous)
        return {name: np.broadcast_to(array, (count, *array.shape[1:])) for name, array in agent.arrays.items()}

    def start(self, arrays: Arrays, view: View) -> Leaves:
        own = self.agent.rule.start(self._own(self.agent, view), view) if self.agent else ()
        return np.zeros_like(view.node), np.zeros((*view.node.shape, len(view.spec.actions)), np.int32), *own

    def act(self, arrays: Arrays, memory: Leaves, view: View) -> tuple[Array, Leaves]:
        node, counts, *own = memory
        codes, previous = np.arange(counts.shape[-1]), view.previous[..., 0].astype(int)
        if view.t > 0:
            counts = counts + (previous[..., None] == codes)
            node = self.graph.after(node, previous) if self.graph else node
        open_ = np.ones(counts.shape, bool) if view.allowed is None else view.allowed
        offered = open_actions(np, open_, self.graph and self.graph.successors, node)
        forced = np.broadcast_to(arrays["forced"][..., view.t], node.shape)
        chosen = np.full(node.shape, FREE)
        if self.agent:
            seen = view._replace(allowed=offered, node=node)
            codes, own = self.agent.rule.act(self._own(self.agent, view), tuple(own), seen)  # type: ignore[assignment]
            chosen = np.where(node == OFF, FREE, codes[..., 0]).astype(int)
        action, asked = forced.copy(), forced == FREE
        if asked.any():
            rows = situations(view.observation[asked], previous[asked], counts[asked])
            action[asked] = self.choose(view.t, rows, chosen[asked], offered[asked], open_[asked])[1]  # type: ignore[index]
        return action[..., None], (node, counts, *own)

    def choose(
        self, t: int, rows: Floats, chosen: Integers, offered: Integers, open_: Integers
    ) -> tuple[Integers, Integers]:
        """In n situations: the action in hand, and the one to advise.

        `chosen` is the agent's, or FREE. `open_` [n, A] is what the model allows, and `offered` the map too.
        """
        effects, pathway = self.effects.get(t), np.arange(offered.shape[1]) == self.pathway[t]
        guided = (chosen != FREE) & np.take_along_axis(offered, chosen[:, None], 1)[:, 0]
        held = np.where(guided, chosen, np.argmax(offered * (1 + pathway), 1))
        if effects is None:
            return held, held
        ask = ~guided & (offered.sum(1) > 1)
        held[ask] = effects.improved(rows[ask], held[ask], offered[ask])
        # Over a long horizon an estimate serves a whole phase, which is too coarse to overrule an agent.
        ask, advised = np.where(guided, len(self.pathway) <= PHASES, (offered != open_).any(1)), held.copy()
        advised[ask] = effects.improved(rows[ask], held[ask], open_[ask])
        return held, advised


class Cases(NamedTuple):
    """The N simulated histories that advice is drawn from."""

    observations: Floats
    """[N, T, D]."""
    actions: Integers
    """[N, T]."""
    steps: Integers


def _forced_histories(spec: Spec, adviser: Adviser, count: int, rng: np.random.Generator) -> Integers:
    """[count, T]: histories that keep to the advice or the map, that stray now and then, and that wander."""
    forced = np.full((count, spec.horizon), FREE)
    if adviser.graph:
        routes = adviser.graph.routes()
        some = forced[:: 2 if adviser.agent else 1]
        some[:] = routes[rng.integers(len(routes), size=len(some))]
    chance = np.array([0, 0, 1.5 / spec.horizon, 1.5 / spec.horizon, 0.7])[np.arange(count) % 5, None]
    return np.where(rng.random(forced.shape) < chance, rng.integers(len(spec.actions), size=forced.shape), forced)


def _simulate(runner: Runner, item: tuple[Adviser, Scenarios, Integers, int | None]) -> Runs:
    """Run the histories [S, T] and record them or, given a step, fork there into a run for each action."""
    adviser, scenarios, forced, fork = item
    simulator, spec = runner.simulator.on_host, runner.spec
    record = ("observations", "allowed", "actions") if fork is None else ()
    steps, t = [], 0
    try:
        world = World(simulator.prepare(scenarios.codes), scenarios.keys)
        rollout = Rollout(np, simulator, world, adviser, {"forced": forced[None]}, None, record)  # type: ignore[arg-type]
        carry = rollout.begin(simulator.reset(world), 1)
        for t in range(spec.horizon):
            if t == fork:
                branches = np.full((len(spec.actions), 1, spec.horizon), FREE)
                branches[:, 0, t] = range(len(branches))
                rollout = replace(rollout, arrays={"forced": branches})
                carry = each_array(lambda array: np.repeat(array, len(spec.actions), 0), carry)
            if fork is not None and t > fork and (carry.end <= t).all():
                break
            runner.steps += int((t < carry.end).sum())
            carry, records = rollout.advance(carry, t)
            steps.append(records)
    except RunError as error:
        values = scenarios[error.scenario : error.scenario + 1].table().to_dict("records")[0]
        raise ModelError(f"step {t + 1} of the scenario {values}: {spec.name} {error.cause}") from error
    return rollout.finish(carry, each_array(lambda *arrays: np.stack(arrays, 2), *steps))


def prepared(task: Task, adviser: Adviser, vector: Floats, scenarios: Scenarios) -> tuple[Adviser, Cases]:
    """The adviser with effects for every step, learnt in these scenarios for the reward `vector`."""
    runner, spec, rng = task.runner, task.spec, np.random.default_rng([task.seed, len(scenarios)])
    width = runner.simulator.block if runner.simulator.compiled else len(scenarios)

    def run(adviser: Adviser, forced: Integers, fork: int | None) -> Runs:
        parts = [slice(start, start + width) for start in range(0, len(scenarios), width)]
        runs = runner.map(_simulate, [(adviser, scenarios[part], forced[part], fork) for part in parts])
        return Runs(*each_array(lambda *arrays: np.concatenate(arrays, 1), *runs))

    began = time.perf_counter()
    runs = run(adviser, _forced_histories(spec, adviser, len(scenarios), rng), None)
    if not runner.simulator.compiled and time.perf_counter() - began > WORTH_SPREADING:
        width = -(-len(scenarios) // (2 * runner.workers))
    cases = Cases(runs.observations[0].astype(np.float32), runs.actions[0, ..., 0].astype(int), runs.steps[0])
    forks = [(phase, phase[len(phase) // 2]) for phase in phases(spec.horizon)]
    done, total = 0, sum(spec.horizon - t for _, t in forks)
    for phase, t in reversed(forks):
        if (live := cases.steps > t).any() or (live := cases.steps > (t := phase[0])).any():
            outcomes = run(adviser, cases.actions, t).outcomes.swapaxes(0, 1)[live]
            if not np.isfinite(outcomes).all():
                raise ModelError(f"{spec.name} returned an outcome that is not finite; find it with `waypost check`")
            rows = situation_at(spec, cases.observations[live, t], cases.actions[live, :t])
            open_ = np.ones(outcomes.shape[:2], bool) if runs.allowed is None else runs.allowed[0, live, t]
            effects = Effects.fit(rows, outcomes, open_, vector, int(rng.integers(1 << 31)))
            adviser = replace(adviser, effects={**adviser.effects, **dict.fromkeys(phase, effects)})
        task.progress(done := done + spec.horizon - t, total)
    return adviser, cases


def situation_at(spec: Spec, observations: Floats, actions: Integers) -> Floats:
    """The `situations` of n runs that observe [n, D] after the actions [n, t]."""
    previous = actions[:, -1] if actions.shape[1] else np.full(len(actions), int(spec.default_action[0]))
    return situations(observations, previous, (actions[..., None] == np.arange(len(spec.actions))).sum(1))
