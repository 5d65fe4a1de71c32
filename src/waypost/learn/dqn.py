"""Deep Q-learning on whole episodes.

Each round adds a batch of episodes to the replay memory, works out λ-returns for a sample of it with the network held
still (Daley and Amato 2019; this takes the place of a target network), and fits the network to them.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from waypost.learn.fitting import Fit, Layers, descend, minibatches, new_layers, next_step, steps_of, traced_back
from waypost.learn.lesson import Episodes, Lesson, salts
from waypost.learn.methods import Dqn
from waypost.learn.training import Learner
from waypost.model.simulator import Array
from waypost.model.spaces import Floats
from waypost.simulation.policy import Arrays
from waypost.simulation.rules.explorers import Wandering
from waypost.simulation.rules.network import dense, forward, last_layer, masked

ROUNDS, UPDATES = 150, 30_000
EXPLORERS = 4
DARING = np.array([0.03, 0.1, 0.25, 0.5])
"""Each explorer's share of random actions. It falls to a third of this as training goes on."""
ROUND_STEPS, ROUND_EPISODES = 12_800, 64
"""A round's default size is the smaller of these. It learns from 3 times as much, out of a memory of 32 times."""
TRACE = 0.95
BLUNDER = 0.03
"""The loss, in standard returns, from which an action counts as not the agent's own."""
GAP = 0.1
"""Actions differ far less than states do, so advantages move at this share of the pace of values."""
DECAY = 0.15
"""Weight decay drops inputs that do not matter, which helps beyond the training ranges."""
OPEN_DECAY, OPEN_EFFORT = 0.03, 3
"""An agent with open preferences has many policies to hold, so it decays less and trains longer."""


class State(NamedTuple):
    fit: Fit
    replay: Any
    more: Any = None


class Pace(NamedTuple):
    """The numbers that one round learns with."""

    rate: float
    decay: float
    discount: float
    trust: float
    """How much of a return may pass back through a blunder."""


def plain(layers: Layers) -> Layers:
    """The layers of a duelling network (Wang et al. 2016) as ordinary ones: a state's value plus each advantage."""
    last = last_layer(layers)
    merged = {name: array for name, array in layers.items() if not name.endswith(("_value", "_noise"))}
    for kind in "wb":
        value, own = layers[f"{kind}_value"], layers[f"{kind}{last}"]
        advantages = own.reshape(*own.shape[:-1], -1, value.shape[-1])
        advantages = advantages - advantages.mean(-2, keepdims=True)
        merged[f"{kind}{last}"] = (value[..., None, :] + GAP * advantages).reshape(own.shape)
    return merged


def q_values(layers: Layers, inputs: Array, nodes: Array, preferences: Array) -> tuple[Array, Array]:
    """Each action's returns [N, A, H] for an agent with the `preferences` [N, H], and the last hidden layer."""
    merged = plain(layers)
    if "w_preference" in merged:
        inputs = jnp.concatenate([inputs, _signal(preferences)], -1)
        merged["w0"] = jnp.concatenate([merged["w0"], merged["w_preference"]])
    outputs, hidden = forward(jnp, merged, inputs, nodes)
    return outputs.reshape(len(inputs), -1, preferences.shape[-1]), hidden


def _signal(preferences: Array) -> Array:
    """Weights that sum to 1, as inputs of about unit size."""
    return 2 * (preferences.shape[-1] * preferences - 1)


def of_action(values: Array, actions: Array) -> Array:
    """Out of the values [N, A, H], those of the actions [N]."""
    return jnp.sum(values * (actions[:, None] == jnp.arange(values.shape[1]))[..., None], 1)


def best_of(values: Array, allowed: Array | None, preferences: Array) -> Array:
    """Out of the values [N, A, H], those of the open actions that the preferences favour."""
    return of_action(values, jnp.argmax(masked(jnp, jnp.sum(values * preferences[:, None], -1), allowed), -1))


def lambda_returns(one_step: Array, best: Array, losses: Array, live: Array, pace: Pace) -> Array:
    """Targets [E, T, H], from one-step targets, the states' values, and what each action lost against the best.

    With a trust of 1 this is Peng's Q(λ), which is quick but charges the agent for the explorer's blunders. With 0 it
    is Watkins's, except that near ties do not cut the trace. Training moves from one to the other.
    """
    passed = pace.trust + (1 - pace.trust) * jnp.exp(-jnp.abs(losses) / BLUNDER)
    return best + traced_back(one_step - best, pace.discount * TRACE * next_step(passed * live)[..., None])


def _weighted_error(layers: Layers, batch: tuple[Array, ...]) -> Array:
    """Squared error, weighted down where it is expected to be large, plus the loss of the head that expects it.

    Otherwise the noise beside a -500 drowns differences of 1 elsewhere. A weight depends on the state and action but
    not on the target, so the fit is still the mean; a Huber loss would forget rare disasters.
    """
    inputs, nodes, preferences, actions, targets = batch
    values, hidden = q_values(layers, inputs, nodes, preferences)
    errors = of_action(values, actions) - targets
    log_noise = dense(jnp, jax.lax.stop_gradient(hidden), layers["w_noise"], layers["b_noise"])
    log_noise = of_action(log_noise.reshape(values.shape), actions)
    weights = jax.lax.stop_gradient((jnp.exp(log_noise) + 0.005) ** -1.5)
    fit = jnp.sum(weights * errors**2) / jnp.sum(weights)
    return fit + log_mean_error(log_noise, jax.lax.stop_gradient(jnp.abs(errors)))


def log_mean_error(logarithms: Array, targets: Array) -> Array:
    """A loss that is least where exp(logarithms) is the mean of the targets. Far too high, it is only linear."""
    excess = jax.nn.relu(logarithms - 10)
    return jnp.mean(jnp.exp(logarithms - excess) + (jnp.exp(10) * excess) - targets * logarithms)


@jax.jit
def learn(fit: Fit, episodes: Episodes, worst: Episodes | None, preferences: Array, rows: Array, pace: Pace) -> Fit:
    """One round's updates. Each step backs up the step after it or, where they are given, the `worst` successors."""
    flat, shape = steps_of(episodes), episodes.rewards.shape
    preferences = jnp.repeat(preferences, shape[1], 0)
    values, _ = q_values(fit.average, flat.inputs, flat.nodes, preferences)
    best = best_of(values, flat.allowed, preferences)
    losses = jnp.sum((best - of_action(values, flat.actions)) * preferences, -1).reshape(shape[:2])
    best = best.reshape(shape)
    if worst is None:
        one_step = episodes.rewards + pace.discount * next_step(best * episodes.live[..., None])
    else:
        after = steps_of(worst)
        later = best_of(q_values(fit.average, after.inputs, after.nodes, preferences)[0], after.allowed, preferences)
        one_step = worst.rewards + pace.discount * later.reshape(shape) * worst.live[..., None]
    targets = lambda_returns(one_step, best, losses, episodes.live, pace)
    data = flat.inputs, flat.nodes, preferences, flat.actions, steps_of(targets)
    return descend(_weighted_error, fit, data, rows, pace.rate, pace.decay)


@dataclass
class DqnLearner(Learner):
    """The replay memory holds pairs: episodes, and their worst successors if the learner has any."""

    lesson: Lesson
    settings: Dqn

    trusting: ClassVar[float] = 0.5
    """The share of training by which returns no longer pass back through blunders."""

    def __post_init__(self) -> None:
        self.parts = self.lesson.vectors.shape[1]
        effort = 1 if self.parts == 1 else OPEN_EFFORT
        self.usual = max(EXPLORERS, min(ROUND_EPISODES, ROUND_STEPS // self.lesson.task.spec.horizon))
        episodes = self.settings.episodes or effort * ROUNDS * self.default_round()
        self.width = int(np.clip(episodes // (ROUNDS * EXPLORERS), 1, 64))
        """How many scenarios each explorer meets in a round."""
        self.rounds = -(-episodes // (self.width * EXPLORERS))
        # Short episodes give few steps, which more updates would only learn by heart.
        updates = np.clip(episodes * self.lesson.task.spec.horizon // 8, 3000, effort * UPDATES)
        self.updates = -(-(self.settings.updates or int(updates)) // self.rounds)

    def default_round(self) -> int:
        """The episodes in a round, unless the user sets a budget."""
        return self.usual

    def start(self) -> State:
        rng, hidden, count = self.lesson.rng(0), self.settings.hidden, self.width * EXPLORERS
        layers = new_layers(self.lesson, rng, hidden, self.lesson.sizes[1] * self.parts)
        for kind in "wb":
            last = layers[f"{kind}{len(hidden)}"]
            layers |= {f"{kind}_value": last[..., : self.parts], f"{kind}_noise": last}
        if self.parts > 1:
            layers["w_preference"] = rng.normal(0, 0.3, (self.parts, hidden[0])).astype(np.float32)
        capacity = min(self.rounds * count, 32 * max(count, self.usual))
        return State(Fit.of(layers), self.blank_replay(capacity))

    def blank_replay(self, capacity: int) -> tuple[Episodes, Episodes | None]:
        return self.lesson.blank(capacity), None

    def advance(self, state: State, number: int) -> tuple[State, int]:
        rng, progress, settings = self.lesson.rng(1, number), number / self.rounds, self.settings
        state, new, steps = self.explore(state, rng, progress)
        count, capacity = self.width * EXPLORERS, len(state.replay[0].live)
        places = (number * count + np.arange(count)) % capacity
        for memory, array in zip(jax.tree.leaves(state.replay), jax.tree.leaves(new), strict=True):
            memory[places] = array
        older = rng.integers(min(capacity, (number + 1) * count), size=3 * max(count, self.usual) - count)
        chosen = np.concatenate([places, older])
        sample = jax.tree.map(lambda memory: memory[chosen], state.replay)
        rows = minibatches(rng, sample[0].live, self.updates, settings.batch)
        decay = DECAY if self.parts == 1 else OPEN_DECAY
        pace = Pace(settings.rate(progress), decay, self.lesson.discount, max(0.0, 1 - progress / self.trusting))
        return state._replace(fit=learn(state.fit, *sample, self.preferences(rng, len(chosen)), rows, pace)), steps

    def explore(self, state: State, rng: np.random.Generator, progress: float) -> tuple[State, Any, int]:
        """The state, a new pair for the replay memory, and the steps that it took."""
        arrays = self.arrays(jax.device_get(state.fit.average), self.preferences(rng, EXPLORERS))
        daring = np.maximum(DARING * 0.3**progress, 1 - 10 * progress).astype(np.float32)
        explorers = self.lesson.policy({**arrays, "daring": daring, "salt": salts(rng, EXPLORERS)}, Wandering)
        episodes, _ = self.lesson.collect(explorers, self.lesson.draw(rng, self.width, progress))
        return state, (episodes, None), int(episodes.live.sum())

    def preferences(self, rng: np.random.Generator, count: int) -> Array:
        """Random weights [count, H]. Any episode can teach the agent about any of them."""
        return rng.dirichlet(np.full(self.parts, 0.7), count).astype(np.float32)

    def layers(self, state: State) -> Layers:
        return state.fit.average

    def arrays(self, layers: Layers, preferences: Floats) -> Arrays:
        """A preference is constant, so it folds into the first layer's bias and the last layer's weights."""
        merged, last = plain(layers), last_layer(layers)
        shift = merged.pop("w_preference", None)
        arrays = {name: array[None] for name, array in merged.items()}
        if shift is not None:
            arrays["b0"] = arrays["b0"] + _signal(preferences) @ shift
        for name in arrays.keys() & {f"w{last}", f"b{last}", "node_out"}:
            parts = merged[name].reshape(*merged[name].shape[:-1], -1, self.parts)
            arrays[name] = np.einsum("...h,ph->p...", parts, preferences * self.lesson.scale)
        return {name: array.astype(np.float32) for name, array in arrays.items()}
