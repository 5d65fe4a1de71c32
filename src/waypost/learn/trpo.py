"""One step of trust region policy optimisation (Schulman et al. 2015), for categorical and Gaussian policies."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jax.scipy.sparse.linalg import cg
from jax.scipy.stats import norm

from waypost.learn.fitting import Layers
from waypost.model.simulator import Array
from waypost.simulation.rules.network import forward

FISHER_STEPS = 1024
"""The curvature is estimated on this many of the steps."""
DAMPING, CG_ITERATIONS, BACKTRACKS = 0.03, 10, 10
OPENNESS = 0.02
"""The weight of the term that keeps a policy from becoming certain, after which it could learn nothing new."""


class Batch(NamedTuple):
    """N steps, in random order except that those with no weight come last."""

    inputs: Array
    nodes: Array
    allowed: Array
    actions: Array
    advantages: Array
    weights: Array

    def mean(self, values: Array) -> Array:
        return jnp.sum(values * self.weights) / jnp.sum(self.weights)


class Categorical(NamedTuple):
    log_chances: Array
    allowed: Array

    def log_likelihood(self, actions: Array) -> Array:
        return jnp.sum(self.log_chances * jax.nn.one_hot(actions, self.log_chances.shape[1]), 1)

    def divergence(self, other: "Categorical") -> Array:
        return jnp.sum(jnp.exp(self.log_chances) * (self.log_chances - other.log_chances), 1, where=self.allowed)

    def openness(self) -> Array:
        """A log barrier. Under an entropy bonus the chance of a poor action would still vanish exponentially."""
        return jnp.sum(self.log_chances, 1, where=self.allowed) / jnp.maximum(self.allowed.sum(1), 1)


class Gaussian(NamedTuple):
    mean: Array
    log_std: Array

    def log_likelihood(self, actions: Array) -> Array:
        """An action at an end of its range stands for all the draws beyond it (Fujita and Maeda 2018)."""
        z = (actions - self.mean) / jnp.exp(self.log_std)
        at_end = jnp.abs(actions) > 1 - 1e-5
        return jnp.sum(jnp.where(at_end, norm.logcdf(-jnp.sign(actions) * z), norm.logpdf(z) - self.log_std), 1)

    def divergence(self, other: "Gaussian") -> Array:
        spread = (jnp.exp(2 * self.log_std) + (self.mean - other.mean) ** 2) / jnp.exp(2 * other.log_std)
        return jnp.sum(other.log_std - self.log_std + (spread - 1) / 2, 1)

    def openness(self) -> Array:
        return jnp.sum(jnp.minimum(self.log_std, 0) - jax.nn.relu(jnp.abs(self.mean) - 1) ** 2, 1)


def distribution(layers: Layers, batch: Batch) -> Categorical | Gaussian:
    outputs, _ = forward(jnp, layers, batch.inputs, batch.nodes)
    if "log_std" in layers:
        return Gaussian(outputs, layers["log_std"])
    allowed = jnp.ones(outputs.shape, bool) if batch.allowed is None else batch.allowed
    return Categorical(jax.nn.log_softmax(jnp.where(allowed, outputs, -1e9)), allowed)


def improved(layers: Layers, batch: Batch, max_kl: Array) -> Layers:
    """The natural gradient step to the edge of the trust region, shortened until it keeps its promises."""
    start, unravel = ravel_pytree(layers)
    few = jax.tree.map(lambda array: array[:FISHER_STEPS], batch)
    old, old_few = distribution(layers, batch), distribution(layers, few)

    def gain_and_kl(point: Array) -> tuple[Array, Array]:
        new = distribution(unravel(point), batch)
        ratios = jnp.exp((new.log_likelihood(batch.actions) - old.log_likelihood(batch.actions)) * batch.weights)
        return batch.mean(ratios * batch.advantages + OPENNESS * new.openness()), batch.mean(old.divergence(new))  # type: ignore[arg-type]

    def kl_few(point: Array) -> Array:
        return few.mean(old_few.divergence(distribution(unravel(point), few)))  # type: ignore[arg-type]

    (gain, _), gradient = jax.value_and_grad(gain_and_kl, has_aux=True)(start)
    _, fisher = jax.linearize(jax.grad(kl_few), start)
    direction, _ = cg(lambda vector: fisher(vector) + DAMPING * vector, gradient, maxiter=CG_ITERATIONS)
    step = direction * jnp.sqrt(2 * max_kl / (direction @ gradient + 1e-12))

    def fails(tries: Array) -> Array:
        new_gain, kl = gain_and_kl(start + step * 0.7**tries)
        return (tries < BACKTRACKS) & ~((new_gain > gain) & (kl <= max_kl))

    tries = jax.lax.while_loop(fails, lambda tries: tries + 1, 0)
    better: Layers = unravel(jnp.where(tries < BACKTRACKS, start + step * 0.7**tries, start))
    return better
