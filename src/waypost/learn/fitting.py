"""New networks, and many steps of Adam in one compiled scan."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from waypost.learn.lesson import Lesson
from waypost.model.simulator import Array

Layers = dict[str, Array]
"""The arrays of one `Network` that learning changes, without the policy axis."""

ADAM = optax.scale_by_adam(eps=1e-6)


class Fit(NamedTuple):
    layers: Layers
    average: Layers
    """The mean of the layers over the last run of updates, which has far less of their noise."""
    moments: Any

    @classmethod
    def of(cls, layers: Layers) -> "Fit":
        return cls(layers, layers, ADAM.init(layers))


def new_layers(lesson: Lesson, rng: np.random.Generator, hidden: Sequence[int], outputs: int) -> Layers:
    """Random hidden layers under a last one of zeros, so that no action starts ahead."""
    layers = {}
    for i, shape in enumerate(pairwise([lesson.sizes[0], *hidden, outputs])):
        layers[f"w{i}"] = rng.normal(0, shape[0] ** -0.5, shape) * (i < len(hidden))
        layers[f"b{i}"] = rng.normal(0, 0.3, shape[1]) * (i == 0)
    if lesson.graph:
        rows = len(lesson.graph.successors) + 1
        layers |= {"node_in": np.zeros((rows, hidden[0])), "node_out": np.zeros((rows, outputs))}
    return {name: array.astype(np.float32) for name, array in layers.items()}


def descend(loss: Callable[[Layers, Any], Array], fit: Fit, data: Any, rows: Array, rate: Array, decay: Array) -> Fit:
    """One update for each minibatch `rows` [updates, batch] of the `data`. Only weights decay, not biases."""

    def update(fit: Fit, batch: Array) -> tuple[Fit, None]:
        steps, moments = ADAM.update(jax.grad(loss)(fit.layers, jax.tree.map(lambda a: a[batch], data)), fit.moments)
        layers = {
            name: array - rate * (steps[name] + decay * array * (name[0] == "w")) for name, array in fit.layers.items()
        }
        return Fit(layers, jax.tree.map(lambda mean, new: mean + new / len(rows), fit.average, layers), moments), None

    return jax.lax.scan(update, fit._replace(average=jax.tree.map(jnp.zeros_like, fit.average)), rows)[0]


def minibatches(rng: np.random.Generator, usable: Array, updates: int, batch: int) -> Array:
    """Random places [updates, batch] where the flattened `usable` is true."""
    return rng.choice(np.flatnonzero(usable).astype(np.int32), (updates, batch))


def steps_of(episodes: Any) -> Any:
    """Arrays [E, T, ...] as [E * T, ...]."""
    return jax.tree.map(lambda array: array.reshape(array.shape[0] * array.shape[1], *array.shape[2:]), episodes)


def traced_back(errors: Array, traces: Array) -> Array:
    """x[t] = errors[t] + traces[t] * x[t + 1] along the second axis: the sum behind λ-returns and advantages."""

    def back(later: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        return (now[0] + now[1] * later,) * 2

    by_step = errors.swapaxes(0, 1), traces.swapaxes(0, 1)
    return jax.lax.scan(back, jnp.zeros_like(errors[:, 0]), by_step, reverse=True)[1].swapaxes(0, 1)


def next_step(values: Array) -> Array:
    """Values [E, T, ...] moved one step earlier, with zeros after the horizon."""
    return jnp.concatenate([values[:, 1:], jnp.zeros_like(values[:, :1])], 1)
