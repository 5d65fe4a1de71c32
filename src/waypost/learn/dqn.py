"""Deep Q-learning on whole episodes.

Each round adds a batch of episodes to the replay memory, works out λ-returns for a sample of it with the network held
still (Daley and Amato 2019; this takes the place of a target network), and fits the network to them.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from waypost.learn.explore import Wandering
from waypost.learn.fitting import Fit, Layers, descend, minibatches, new_layers, next_step, steps_of, traced_back
from waypost.learn.lesson import Episodes, Lesson, salts
from waypost.learn.methods import Dqn
from waypost.learn.training import Learner
from waypost.model.simulator import Array
from waypost.model.spaces import Floats
from waypost.simulation.policy import Arrays
from waypost.simulation.rules.network import forward, last_layer, masked

ROUNDS = 100
DARING = np.array([0.03, 0.1, 0.25, 0.5])
"""Each round has one explorer with each of these shares of random actions."""
REMEMBERED, SAMPLED = 32, 3
"""The replay memory, and the sample of it that a round learns from, in rounds' worth of episodes."""
TRACE = 0.8
PENG = 0.0
GAP = 0.3
DECAY = 0.02


class State(NamedTuple):
    fit: Fit
    replay: Any


def unified(layers: Layers) -> Layers:
    """The plain layers of a duelling network (Wang et al. 2016): a state's value plus each action's advantage."""
    last = last_layer(layers)
    plain = dict(layers)
    for kind in "wb":
        value, own = plain.pop(f"{kind}_value"), layers[f"{kind}{last}"]
        advantages = own.reshape(*own.shape[:-1], -1, value.shape[-1])
        plain[f"{kind}{last}"] = (
            value[..., None, :] + GAP * (advantages - advantages.mean(-2, keepdims=True))
        ).reshape(own.shape)
    return plain


def q_values(layers: Layers, inputs: Array, nodes: Array, preferences: Array) -> tuple[Array, Array]:
    """Each action's returns [N, A, H] for an agent with the `preferences` [N, H], and the last hidden layer."""
    plain = unified(layers)
    if "w_preference" in plain:
        inputs = jnp.concatenate([inputs, _signal(preferences)], -1)
        plain["w0"] = jnp.concatenate([plain["w0"], plain["w_preference"]])
    outputs, hidden = forward(jnp, plain, inputs, nodes)
    return outputs.reshape(len(inputs), -1, preferences.shape[-1]), hidden


def _signal(preferences: Array) -> Array:
    """Weights that sum to 1, as inputs of about unit size."""
    return 2 * (preferences.shape[-1] * preferences - 1)


def of_action(values: Array, actions: Array) -> Array:
    """The values [N, A, H] of the actions [N]."""
    return jnp.sum(values * (actions[:, None] == jnp.arange(values.shape[1]))[..., None], 1)


def best_values(values: Array, allowed: Array | None, preferences: Array) -> Array:
    """The values [N, A, H] of the open actions that the preferences favour."""
    return of_action(values, jnp.argmax(masked(jnp, jnp.sum(values * preferences[:, None], -1), allowed), -1))


def lambda_returns(taken: Array, one_step: Array, live: Array, trace: Array) -> Array:
    """Q*(λ) targets [E, T, H] (Harutyunyan et al. 2016): each later step adds its own error, so exploring adds no bias."""
    return taken + traced_back((one_step - taken) * live[..., None], trace * next_step(live)[..., None])


def squared_error(layers: Layers, batch: tuple[Array, ...]) -> Array:
    inputs, nodes, preferences, actions, targets = batch
    return jnp.mean((of_action(q_values(layers, inputs, nodes, preferences)[0], actions) - targets) ** 2)


@jax.jit
def _learn(fit: Fit, episodes: Episodes, preferences: Array, rows: Array, rate: Array, discount: Array) -> Fit:
    flat, shape = steps_of(episodes), episodes.rewards.shape
    preferences = jnp.repeat(preferences, shape[1], 0)
    values, _ = q_values(fit.average, flat.inputs, flat.nodes, preferences)
    best = best_values(values, flat.allowed, preferences).reshape(shape)
    one_step = episodes.rewards + discount * next_step(best * episodes.live[..., None])
    taken = of_action(values, flat.actions).reshape(shape)
    targets = lambda_returns(taken + PENG * (best - taken), one_step, episodes.live, discount * TRACE)
    data = flat.inputs, flat.nodes, preferences, flat.actions, steps_of(targets)
    return descend(squared_error, fit, data, rows, rate, DECAY)


@dataclass
class DqnLearner(Learner):
    lesson: Lesson
    settings: Dqn

    def __post_init__(self) -> None:
        episodes = self.settings.episodes or self.default_episodes()
        self.width = int(np.clip(episodes // (ROUNDS * len(DARING)), 1, 64))
        """The scenarios that each explorer meets in a round."""
        self.rounds = -(-episodes // (self.width * len(DARING)))
        self.updates = -(-self.settings.updates // self.rounds)
        self.parts = self.lesson.vectors.shape[1]

    def default_episodes(self) -> int:
        return ROUNDS * len(DARING) * int(np.clip(3200 // self.lesson.task.spec.horizon, 1, 16))

    def start(self) -> State:
        rng, hidden = self.lesson.rng(0), self.settings.hidden
        layers = new_layers(self.lesson, rng, hidden, self.lesson.sizes[1] * self.parts)
        layers["w_value"] = np.zeros((hidden[-1], self.parts), np.float32)
        layers["b_value"] = np.zeros(self.parts, np.float32)
        if self.parts > 1:
            layers["w_preference"] = rng.normal(0, 0.3, (self.parts, hidden[0])).astype(np.float32)
        fit = Fit.of(layers)
        # One episode shows the shapes of all, and whether the model limits its actions.
        return State(fit, jax.tree.map(partial(self._blank, REMEMBERED), self.explore(State(fit, None), rng, 1, 0)[0]))

    def _blank(self, rounds: int, array: Array) -> Array:
        return np.zeros((min(rounds, self.rounds) * self.width * len(DARING), *array.shape[1:]), array.dtype)

    def advance(self, state: State, number: int) -> tuple[State, int]:
        rng, progress = self.lesson.rng(1, number), number / self.rounds
        new, steps = self.explore(state, rng, self.width, progress)
        count, capacity = self.width * len(DARING), len(jax.tree.leaves(state.replay)[0])
        places = (number * count + np.arange(count)) % capacity
        jax.tree.map(lambda memory, array: memory.__setitem__(places, array), state.replay, new)
        chosen = np.concatenate([places, rng.integers(min(capacity, (number + 1) * count), size=(SAMPLED - 1) * count)])
        sample = jax.tree.map(lambda memory: memory[chosen], state.replay)
        rate = self.settings.learning_rate * (1 - 0.95 * progress)
        return self.learn(state, sample, rng, rate), steps

    def explore(self, state: State, rng: np.random.Generator, width: int, progress: float) -> tuple[Any, int]:
        """New episodes for the replay memory, and the steps that they took."""
        arrays = self.arrays(jax.device_get(state.fit.average), self.preferences(rng, len(DARING)))
        daring = np.maximum(DARING, 1 - 10 * progress).astype(np.float32)
        explorers = self.lesson.policy({**arrays, "daring": daring, "salt": salts(rng, len(DARING))}, Wandering)
        episodes, _ = self.lesson.collect(explorers, self.lesson.draw(rng, width, progress))
        return episodes, int(episodes.live.sum())

    def learn(self, state: State, sample: Any, rng: np.random.Generator, rate: float) -> State:
        rows = minibatches(rng, sample.live, self.updates, self.settings.batch)
        preferences = self.preferences(rng, len(sample.live))
        return state._replace(fit=_learn(state.fit, sample, preferences, rows, rate, self.settings.discount))

    def preferences(self, rng: np.random.Generator, count: int) -> Array:
        """Random weights [count, H]. Any episode can teach the agent about any of them."""
        return rng.dirichlet(np.full(self.parts, 0.7), count).astype(np.float32)

    def layers(self, state: State) -> Layers:
        return state.fit.average

    def arrays(self, layers: Layers, preferences: Floats) -> Arrays:
        """A preference is constant, so it folds into the first layer's bias and the last layer's weights."""
        plain, last = unified(layers), last_layer(layers)
        shift = plain.pop("w_preference", None)
        arrays = {name: array[None] for name, array in plain.items()}
        if shift is not None:
            arrays["b0"] = arrays["b0"] + _signal(preferences) @ shift
        for name in arrays.keys() & {f"w{last}", f"b{last}", "node_out"}:
            parts = plain[name].reshape(*plain[name].shape[:-1], -1, self.parts)
            arrays[name] = np.einsum("...h,ph->p...", parts, preferences * self.lesson.scale)
        return {name: arrays[name].astype(np.float32) for name in plain}
