"""DQN-URBE (Derman, Mankowitz, Mann and Mannor 2019): worst-case backups, explored by Thompson sampling."""

from dataclasses import dataclass, replace
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from waypost.learn.dqn import EXPLORERS, DqnLearner, State, best_of, log_mean_error, of_action, q_values
from waypost.learn.fitting import Fit, Layers, descend, minibatches, next_step, steps_of, traced_back
from waypost.learn.lesson import RECORD, Episodes, salts, with_fresh_noise
from waypost.learn.methods import DqnUrbe
from waypost.learn.pilot import to_come
from waypost.model.simulator import Array, Leaves, RunError, Simulator, World
from waypost.simulation.failure import RunFailed
from waypost.simulation.policy import Arrays
from waypost.simulation.rollout import Rollout, each_array
from waypost.simulation.rules.explorers import Thompson
from waypost.simulation.rules.network import Network, dense
from waypost.simulation.rules.plan import Plan
from waypost.simulation.scenarios import Scenarios, nominal_codes

BETAS = np.array([0.03, 0.15, 0.6, 2.0])
"""Each explorer's β, in standard returns."""
PRIOR = 1.0
"""μ: each action's Σ starts at μI."""
SAMPLED_BACKUPS = 16
ROUND_BACKUPS = 320_000
"""By default a round steps about this many states, or a hundredth of it where the model runs on the host."""


class Doubt(NamedTuple):
    precision: Array
    """[A, F, F]: the inverse of each action's Σ, for the F units of the Q-network's last hidden layer."""
    head: Fit
    """Gives log w from that layer, so w is never negative."""


class Visits(NamedTuple):
    """E runs at one step, or at all of them."""

    t: Array
    state: Leaves
    totals: Array
    """[E, K]: the outcomes so far."""
    ends: Array
    nodes: Array
    actions: Array
    inputs: Array


class Stakes(NamedTuple):
    """What a backup needs beside the model."""

    senses: Arrays
    successors: Array | None
    vectors: Array
    """[K, 1], already divided by the scale."""
    reference: Array
    """[2, T, 1]: what to take from the reward of a step that goes on, and of one that ends the run."""
    worst_reward: Array
    discount: Array


def successors(
    xp: ModuleType, simulator: Simulator, rule: Network, world: World, stakes: Stakes, at: Visits
) -> Episodes:
    """Where each of E runs would be, [E, B, ...], had this step been in each of B scenarios. The first is nominal."""
    spec, t, count = simulator.spec, at.t, len(at.ends)

    def spread(array: Array) -> Array:
        return xp.broadcast_to(array[:, None], (count, len(world.keys), *array.shape[1:]))

    plan = {"plan": xp.broadcast_to(at.actions[:, None], (count, spec.horizon, len(spec.levers)))}
    rollout = Rollout(xp, simulator, world, Plan(), plan, stakes.successors)
    first = rollout.begin((), count)
    before = [spread(total) for total in at.totals.T]
    totals = tuple(xp.where(t == 0, empty, total) for empty, total in zip(first.totals, before, strict=True))
    carry = first._replace(
        state=each_array(spread, at.state), totals=totals, end=spread(at.ends), node=spread(at.nodes)
    )
    after, _ = rollout.advance(carry, t)
    added = tuple(new - old for new, old in zip(after.totals, before, strict=True))
    own = rollout.finish(carry._replace(totals=added), {}).outcomes @ stakes.vectors
    done = simulator.done(after.state)
    done = xp.zeros(after.end.shape, bool) if done is None else done
    # The reward is the nominal one. But an ending has no next state to carry its penalty, so it keeps its own.
    rewards = xp.where((done | done[:, :1] | stakes.worst_reward)[..., None], own, own[:, :1])
    rewards = rewards - stakes.reference[done.astype(xp.int32), t]
    view = replace(rollout, rule=rule).view(after, t + 1)
    remembered = sum(frame.shape[-1] for frame in rule.start(stakes.senses, view))
    inputs, _ = rule.inputs(stakes.senses, (spread(at.inputs[:, :remembered]),), view)
    return Episodes(inputs, view.node, view.allowed, None, rewards, ~done & (t + 1 < spec.horizon))


@jax.jit
def worst_of(layers: Layers, options: Episodes, discount: Array) -> Episodes:
    """For each run, the successor whose reward and value together are least."""
    flat, ones = steps_of(options), jnp.ones((options.live.size, 1))
    values = best_of(q_values(layers, flat.inputs, flat.nodes, ones)[0], flat.allowed, ones)
    worst = jnp.argmin((flat.rewards + discount * values * flat.live[:, None]).reshape(options.live.shape), 1)
    chosen: Episodes = jax.tree.map(lambda array: array[jnp.arange(len(worst)), worst], options)
    return chosen


@partial(jax.jit, static_argnums=(0, 1))
def _traced_backups(
    simulator: Simulator, rule: Network, codes: Array, keys: Array, stakes: Stakes, layers: Layers, visits: Visits
) -> Any:
    world = World(simulator.prepare(codes), keys)
    step = partial(successors, jnp, simulator, rule, world, stakes)
    return jax.lax.map(lambda at: worst_of(layers, step(at), stakes.discount), visits)


def visited(precision: Array, features: Array, actions: Array, live: Array) -> Array:
    """The precisions after visits with the features [N, F]: the sum of their Sherman-Morrison updates of Σ."""
    own = (actions == jnp.arange(len(precision))[:, None]) & live
    return precision + jnp.einsum("anf,ng->afg", own[..., None] * features, features)


def uncertainty_targets(precision: Array, features: Array, episodes: Episodes, discount: Array) -> Array:
    """w [E, T], which solves w = ν + γ²w' along the actions really taken, with ν = φᵀΣφ."""
    covariance = jax.lax.map(jnp.linalg.inv, precision)  # as one batch it may hang; see `model.jax.LAPACK`
    local = jnp.einsum("nf,afg,ng->na", features, covariance, features)
    local = of_action(local[..., None], episodes.actions.ravel()).reshape(episodes.live.shape)
    return traced_back(jnp.maximum(local, 0) * episodes.live, discount**2 * next_step(episodes.live))


@jax.jit
def _doubted(doubt: Doubt, layers: Layers, episodes: Episodes, rows: Array, discount: Array) -> Doubt:
    def error(head: Layers, batch: tuple[Array, ...]) -> Array:
        features, actions, targets = batch
        return log_mean_error(of_action(dense(jnp, features, head["w"], head["b"])[..., None], actions)[:, 0], targets)

    flat = steps_of(episodes)
    _, features = q_values(layers, flat.inputs, flat.nodes, jnp.ones_like(flat.rewards))
    precision = visited(doubt.precision, features, flat.actions, flat.live)
    data = features, flat.actions, uncertainty_targets(precision, features, episodes, discount).ravel()
    return Doubt(precision, descend(error, doubt.head, data, rows, 0.01, 0.1))


@dataclass
class UrbeLearner(DqnLearner):
    settings: DqnUrbe

    trusting = 0.1  # worst cases and blunders together would teach it to do nothing

    @property
    def backups(self) -> int:
        """How many training scenarios each state is stepped under."""
        available, traceable = len(self.lesson.train), self.lesson.task.runner.simulator.traceable
        return min(available, self.settings.backups or (available if traceable else SAMPLED_BACKUPS))

    def default_round(self) -> int:
        task = self.lesson.task
        budget = ROUND_BACKUPS // (1 if task.runner.simulator.traceable else 100)
        return int(np.clip(budget // (task.spec.horizon * self.backups), EXPLORERS, self.usual))

    def start(self) -> State:
        features, actions = self.settings.hidden[-1], self.lesson.sizes[1]
        head = {"w": np.zeros((features, actions), np.float32), "b": np.zeros(actions, np.float32)}
        precision = np.tile(np.eye(features, dtype=np.float32) / PRIOR, (actions, 1, 1))
        return super().start()._replace(more=Doubt(precision, Fit.of(head)))

    def blank_replay(self, capacity: int) -> tuple[Episodes, Episodes | None]:
        return self.lesson.blank(capacity), self.lesson.blank(capacity)._replace(actions=None)

    def explore(self, state: State, rng: np.random.Generator, progress: float) -> tuple[State, Any, int]:
        lesson, (layers, head) = self.lesson, jax.device_get((state.fit.average, state.more.head.average))
        doubt = {"doubt_w": head["w"][None], "doubt_b": head["b"][None], "salt": salts(rng, EXPLORERS)}
        doubt["daring"] = (BETAS * lesson.scale).astype(np.float32)
        explorers = lesson.policy({**self.arrays(layers, np.ones((1, 1))), **doubt}, Thompson)
        scenarios = lesson.draw(rng, self.width, progress)
        # A state that only other scenarios lead to must be visited too, or the value backed up from it is a guess.
        scenarios.codes[rng.random(self.width) < self.settings.nominal] = nominal_codes(lesson.task.spec)
        runs = lesson.task.runner.run(explorers, scenarios, (*RECORD, "states"))
        episodes = replace(lesson, paired=False).episodes(runs, scenarios)
        horizon = episodes.live.shape[1]
        by_step = each_array(
            lambda array: np.moveaxis(array.reshape(*episodes.live.shape, *array.shape[3:]), 1, 0),
            (
                runs.states,
                np.cumsum(runs.gains, 2) - runs.gains,
                runs.steps[..., None].repeat(horizon, 2),
                runs.nodes,
                runs.actions,
            ),
        )
        visits = Visits(np.arange(horizon), *by_step, episodes.inputs.swapaxes(0, 1))  # type: ignore[call-arg]
        others = self._others(rng, progress)
        worst = jax.tree.map(lambda array: np.swapaxes(array, 0, 1), self._backups(layers, visits, others, explorers))
        steps = int(episodes.live.sum())
        lesson.task.runner.steps += steps * len(others)
        rows = minibatches(rng, episodes.live, 32, 64)
        state = state._replace(more=_doubted(state.more, layers, episodes, rows, lesson.discount))
        return state, (episodes, worst), steps * (1 + len(others))

    def _others(self, rng: np.random.Generator, progress: float) -> Scenarios:
        """The nominal scenario and training ones. They share their noise, so that the worst is not just unlucky."""
        lesson = self.lesson
        rows = np.resize(rng.permutation(lesson.reach(progress, len(lesson.train)))[: self.backups], self.backups + 1)
        others = with_fresh_noise(lesson.train[np.roll(rows, 1)], rng)
        others.codes[0], others.noise[:] = nominal_codes(lesson.task.spec), others.noise[0]
        return others

    def _backups(self, layers: Layers, visits: Visits, others: Scenarios, explorers: Any) -> Any:
        """The worst successors [T, E, ...]."""
        lesson, settings, simulator = self.lesson, self.settings, self.lesson.task.runner.simulator
        reference = lesson.reference(others[:1])[0] / lesson.scale
        worth = lesson.vectors / lesson.scale, np.stack([reference, to_come(reference)])
        graph = lesson.graph and lesson.graph.successors
        stakes = Stakes(lesson.senses, graph, *worth, np.bool_(settings.worst_reward), lesson.discount)
        if simulator.traceable:
            return jax.device_get(
                _traced_backups(simulator, lesson.rule, others.codes, others.keys, stakes, layers, visits)
            )
        try:
            step = partial(successors, np, simulator, lesson.rule, World(simulator.prepare(others.codes), others.keys))
            steps = (each_array(lambda array, t=t: array[t], visits) for t in visits.t)
            found = [worst_of(layers, step(stakes, at), lesson.discount) for at in steps]
        except RunError as error:
            cause = f"{error.cause}, stepping a state from another scenario (if it cannot, set transferable = False)"
            raise RunFailed.of(RunError(cause, 0, error.scenario, error.step), explorers, others) from error.__cause__
        return jax.tree.map(lambda *arrays: np.stack(arrays), *found)
