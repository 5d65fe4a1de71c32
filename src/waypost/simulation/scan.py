"""The driver for JAX models: the rollout as one compiled scan."""

from collections.abc import Collection
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from waypost.model.simulator import Array, Simulator, World
from waypost.simulation.policy import Arrays, Policy, Rule
from waypost.simulation.rollout import Recording, Rollout, Runs, each_array
from waypost.simulation.scenarios import Scenarios

HEIGHTS = {4: 1, 40: 16}
"""The policies in a block, for grids of up to so many. Each height is compiled on its own, so there are few."""
TALL = 100
"""A block draws each scenario's noise once, which for a light model costs as much as running 30 policies."""


def scan(
    simulator: Simulator,
    rule: Rule,
    record: Collection[Recording],
    arrays: Arrays,
    successors: Array | None,
    world: World,
) -> Runs:
    """Run every policy in every scenario. Pure, so it may sit inside other compiled code."""
    rollout = Rollout(jnp, simulator, world, rule, arrays, successors, record)
    carry = rollout.begin(simulator.reset(world), len(next(iter(arrays.values()))))
    carry, records = jax.lax.scan(rollout.advance, carry, jnp.arange(simulator.spec.horizon))
    if "series" in records:
        records["series"] = records["series"][..., 0, :]
    return rollout.finish(carry, each_array(lambda array: jnp.moveaxis(array, 0, 2), records))


def block_shape(simulator: Simulator, policies: int, scenarios: int) -> tuple[int, int]:
    """The padded block for a grid. Blocks are whole SIMD vectors wide, so that every run is rounded alike."""
    height = next((height for most, height in HEIGHTS.items() if policies <= most), TALL)
    widest = simulator.block // 2 if height == TALL else simulator.block  # to stay in the processor's cache
    blocks = -(-scenarios // widest)
    return height, -(-scenarios // blocks // 16) * 16 if blocks <= 4 else widest


class Scanner:
    """Runs padded blocks, compiling once for each rule, record and shape."""

    def __init__(self, simulator: Simulator) -> None:
        def block(
            rule: Rule, record: Collection[Recording], arrays: Arrays, successors: Array, codes: Array, keys: Array
        ) -> Runs:
            return scan(simulator, rule, record, arrays, successors, World(simulator.prepare(codes), keys))

        # XLA leaves half of a 512-bit vector unit idle unless asked; narrower processors ignore the request.
        self._block: Any = jax.jit(block, static_argnums=(0, 1), compiler_options={"xla_cpu_prefer_vector_width": 512})

    def run(self, policy: Policy, scenarios: Scenarios, record: Collection[Recording], shape: tuple[int, int]) -> Runs:
        arrays = each_array(partial(_padded, shape[0]), dict(policy.arrays))
        world = (_padded(shape[1], array) for array in (scenarios.codes, scenarios.keys))
        runs = self._block(policy.rule, tuple(record), arrays, policy.graph and policy.graph.successors, *world)
        cut: Runs = each_array(lambda array: np.asarray(array)[: len(policy), : len(scenarios)], runs)
        return cut._replace(outcomes=cut.outcomes.astype(float))


def _padded(size: int, array: Array) -> Array:
    return array if len(array) == size else array[np.minimum(np.arange(size), len(array) - 1)]
