"""EPOpt (Rajeswaran et al. 2017): TRPO on the worst episodes of each batch, after a warm-up on all of them."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from waypost.learn.fitting import Fit, Layers, descend, minibatches, new_layers, next_step, steps_of, traced_back
from waypost.learn.lesson import Episodes, Lesson, salts
from waypost.learn.methods import Epopt
from waypost.learn.training import Learner
from waypost.learn.trpo import Batch, improved
from waypost.model.simulator import Array
from waypost.model.spaces import Floats
from waypost.simulation.policy import Arrays
from waypost.simulation.rules.explorers import Sampling
from waypost.simulation.rules.network import forward

BATCH_STEPS, BATCH_EPISODES = 25_600, 128
"""An iteration's default size is the smaller of these."""
GRADIENT_STEPS = 8192
TRACE = 0.95


class State(NamedTuple):
    policy: Layers
    baseline: Fit


def _value_error(layers: Layers, batch: tuple[Array, ...]) -> Array:
    inputs, nodes, returns = batch
    return jnp.mean((forward(jnp, layers, inputs, nodes)[0][:, 0] - returns) ** 2)


@jax.jit
def _iterate(
    state: State, episodes: Episodes, kept: Array, weights: Array, rows: Array, discount: Array, max_kl: Array
) -> State:
    """Improve the policy on the steps `kept`, and the baseline on all. Advantages are GAE(λ)."""
    flat, live = steps_of(episodes), episodes.live
    values = forward(jnp, state.baseline.layers, flat.inputs, flat.nodes)[0].reshape(live.shape) * live
    errors = episodes.rewards[..., 0] + discount * next_step(values) - values
    advantages = traced_back(errors, discount * TRACE * next_step(live))
    some = jax.tree.map(lambda array: array[kept], (flat.inputs, flat.nodes, flat.allowed, flat.actions))
    batch = Batch(*some, advantages.ravel()[kept], weights)  # type: ignore[call-arg]
    # They are not centred: that the worst episodes are all below the baseline is the very thing to learn from.
    batch = batch._replace(advantages=batch.advantages / jnp.sqrt(batch.mean(batch.advantages**2) + 1e-8))
    data = flat.inputs, flat.nodes, (values + advantages).ravel()
    return State(improved(state.policy, batch, max_kl), descend(_value_error, state.baseline, data, rows, 0.003, 0.01))


@dataclass
class EpoptLearner(Learner):
    lesson: Lesson
    settings: Epopt

    def __post_init__(self) -> None:
        self.rounds = self.settings.iterations
        usual = np.clip(BATCH_STEPS // self.lesson.task.spec.horizon, 20, BATCH_EPISODES)
        count = -(-self.settings.episodes // self.rounds) if self.settings.episodes else int(usual)
        self.copies = 2 if self.lesson.paired else 1
        """Episodes in each scenario, which share the cost of its idle run."""
        self.width = -(-count // self.copies)

    def start(self) -> State:
        lesson, rng, hidden = self.lesson, self.lesson.rng(0), self.settings.hidden
        policy = new_layers(lesson, rng, hidden, lesson.sizes[1])
        if lesson.rule.continuous:
            policy["log_std"] = np.full(lesson.sizes[1], -0.5, np.float32)
        return State(policy, Fit.of(new_layers(lesson, rng, hidden, 1)))

    def advance(self, state: State, number: int) -> tuple[State, int]:
        lesson, settings, rng = self.lesson, self.settings, self.lesson.rng(1, number)
        arrays = {name: array[None] for name, array in jax.device_get(state.policy).items()}
        explorers = lesson.policy({**arrays, "salt": salts(rng, self.copies)}, Sampling)
        episodes, runs = lesson.collect(explorers, lesson.draw(rng, self.width, number / self.rounds))
        # Episodes are ranked by their own returns. Paired ones would rank them by regret.
        returns = (runs.outcomes @ lesson.vectors).ravel()
        alpha = 1 if number < settings.warm_up else settings.alpha
        usable = (episodes.live & (returns <= np.quantile(returns, alpha))[:, None]).ravel()
        places = rng.permutation(np.flatnonzero(usable))[:GRADIENT_STEPS]
        kept = np.resize(places, min(GRADIENT_STEPS, usable.size))
        weights = (np.arange(len(kept)) < len(places)).astype(np.float32)
        rows = minibatches(rng, episodes.live, 48, 128)
        return _iterate(state, episodes, kept, weights, rows, lesson.discount, settings.max_kl), int(runs.steps.sum())

    def layers(self, state: State) -> Layers:
        return state.policy

    def arrays(self, layers: Layers, preferences: Floats) -> Arrays:
        """The policy that is kept takes its likeliest action."""
        return super().arrays({name: array for name, array in layers.items() if name != "log_std"}, preferences)
