"""The batched simulator of a `JaxModel`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import platformdirs

from waypost.errors import InputError, ModelError
from waypost.model.base import Model, observation_names, outcome_mismatch
from waypost.model.simulator import Array, Leaves, Simulator, World
from waypost.model.spaces import Space
from waypost.model.spec import ACTION

LAPACK = re.compile(r"= (lu|cholesky|eigh?|qr|geq(rf|p3)|svd|schur|hessenberg|(tridiagonal|triangular)(_solve)?)\b")
"""A batch of these waits in one of JAX's threads for the others, so batches from several callers can wait for ever."""


def keep_compiled_code() -> None:
    """Keep JAX's compiled code on disk, unless the user has chosen a place for it already."""
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(platformdirs.user_cache_path("waypost") / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
        jax.config.update("jax_raise_persistent_cache_errors", False)


def _named(spaces: Mapping[str, Space], codes: Array) -> dict[str, Array]:
    return {
        name: codes[i].astype(jnp.int32) if space.discrete else codes[i]
        for i, (name, space) in enumerate(spaces.items())
    }


def _key(key: Array, t: Array) -> Array:
    return jax.random.fold_in(jax.random.wrap_key_data(key, impl="threefry2x32"), t)


class JaxSimulator(Simulator):
    traceable = True
    block = 256

    def __init__(self, model: Model) -> None:
        keep_compiled_code()
        self.model = model
        self.spec = model.declared()
        if model.periods is not None:
            raise InputError(f"{model.name}: a JaxModel reports one period a step; remove periods")
        try:
            program = jax.make_jaxpr(self._trace)(
                *(jnp.zeros(len(each)) for each in (self.spec.uncertainties, self.spec.levers))
            )
        except ModelError:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
            raise ModelError(f"{model.name} cannot be compiled by JAX: {cause}") from error
        self.one_thread = bool(LAPACK.search(str(program)))

    def _trace(self, codes: Array, action: Array) -> None:
        """Learn the structure of the scenario, state and observation from one abstract step."""
        key = jax.random.key(0)
        scenario = self.model.prepare(_named(self.spec.uncertainties, codes))
        self._scenario: Any = jax.tree.structure(scenario)
        first = self.model.reset(scenario, key)
        state, outcomes = self.model.step(first, self._action(action), scenario, key)
        if mismatch := outcome_mismatch(self.spec.outcomes, outcomes):
            raise ModelError(f"{self.model.name} {mismatch}")
        if jax.tree.map(jnp.shape, first) != jax.tree.map(jnp.shape, state):
            raise ModelError(f"{self.model.name}: step must return a state with the structure and shapes of reset's")
        self._state: Any = jax.tree.structure(state)
        # A state that starts as the integer 0 and goes on as a float is a float throughout.
        self._types = jax.tree.leaves(jax.tree.map(jnp.result_type, first, state))
        shapes = {name: jnp.shape(value) for name, value in self.model.observe(state).items()}
        self.spec = replace(self.spec, observations=observation_names(shapes))

    def _action(self, codes: Array) -> Any:
        levers = _named(self.spec.levers, codes)
        return levers[ACTION] if list(levers) == [ACTION] else levers

    def _leaves(self, state: Any) -> Leaves:
        return tuple(jnp.asarray(leaf, kind) for leaf, kind in zip(jax.tree.leaves(state), self._types, strict=True))

    def _each(self, method: Any, state: Leaves) -> Any:
        return jax.vmap(jax.vmap(lambda leaves: method(self._state.unflatten(leaves[:-1]))))(state)

    def prepare(self, codes: Array) -> Leaves:
        def one(codes: Array) -> Leaves:
            return tuple(map(jnp.asarray, jax.tree.leaves(self.model.prepare(_named(self.spec.uncertainties, codes)))))

        return jax.vmap(one)(jnp.asarray(codes, float))

    def reset(self, world: World) -> Leaves:
        def one(constants: Leaves, key: Array) -> Leaves:
            state = self.model.reset(self._scenario.unflatten(constants), _key(key, 0))
            return *self._leaves(state), jnp.zeros(0)  # the empty leaf gives even an empty state its axes

        return jax.vmap(one)(*world)

    def step(self, world: World, state: Leaves, action: Array, t: Array, live: Array) -> tuple[Leaves, Sequence[Array]]:
        def one(constants: Leaves, key: Array, old: Leaves, action: Array, live: Array) -> tuple[Leaves, list[Array]]:
            scenario = self._scenario.unflatten(constants)
            after, values = self.model.step(
                self._state.unflatten(old[:-1]), self._action(action), scenario, _key(key, t + 1)
            )
            new = self._leaves(after)
            if self.model.defines("done"):
                new = tuple(jnp.where(live, leaf, kept) for leaf, kept in zip(new, old, strict=False))
            return (*new, old[-1]), [jnp.asarray(values[name], float).reshape(1) for name in self.spec.outcomes]

        # The policy axis leaves the keys unmapped, so noise is drawn once for each scenario.
        return jax.vmap(jax.vmap(one), in_axes=(None, None, 0, 0, 0))(*world, state, jnp.asarray(action, float), live)

    def observe(self, state: Leaves) -> Array:
        def one(state: Any) -> Array:
            parts = [jnp.ravel(jnp.asarray(value, float)) for value in self.model.observe(state).values()]
            return jnp.concatenate([jnp.zeros(0), *parts])

        return self._each(one, state)

    def allowed(self, state: Leaves) -> Array | None:
        if not self.model.defines("allowed"):
            return None
        return self._each(lambda one: jnp.asarray(self.model.allowed(one), bool), state)

    def done(self, state: Leaves) -> Array | None:
        if not self.model.defines("done"):
            return None
        return self._each(lambda one: jnp.asarray(self.model.done(one), bool), state)

    @cached_property
    def on_host(self) -> Simulator:
        return _OnHost(self)


class _OnHost(Simulator):
    """A JAX model behind NumPy arrays. Each method compiles once for each shape of grid."""

    def __init__(self, traced: JaxSimulator) -> None:
        self.spec, self.block = traced.spec, traced.block
        self._absent = {name for name in ("allowed", "done") if not traced.model.defines(name)}
        self._compiled = {
            name: jax.jit(getattr(traced, name)) for name in ("prepare", "reset", "step", "observe", "allowed", "done")
        }

    def _call(self, method: str, *arguments: Any) -> Any:
        if method in self._absent:
            return None
        return jax.tree.map(np.asarray, self._compiled[method](*arguments))  # `device_get` costs more than a small step

    def prepare(self, codes: Array) -> Any:
        return self._call("prepare", codes)

    def reset(self, world: World) -> Any:
        return self._call("reset", world)

    def step(self, world: World, state: Leaves, action: Array, t: Array, live: Array) -> Any:
        return self._call("step", world, state, action, t, live)

    def observe(self, state: Leaves) -> Array:
        return self._call("observe", state)

    def allowed(self, state: Leaves) -> Array | None:
        return self._call("allowed", state)

    def done(self, state: Leaves) -> Array | None:
        return self._call("done", state)
