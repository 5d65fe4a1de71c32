"""Asking a policy what it would do along histories that it did not choose."""

from collections.abc import Iterator

import numpy as np

from waypost.model.simulator import Array, Leaves
from waypost.model.spec import Spec
from waypost.simulation.policy import Policy, View
from waypost.simulation.rollout import open_actions


def replayed(
    spec: Spec, policy: Policy, observations: Array, actions: Array, allowed: Array | None = None
) -> Iterator[tuple[View, Leaves, Array]]:
    """At each step of S histories: what one policy sees, what it remembers, and the named action [S] that it takes.

    `observations` is [S, t, D], `actions` holds t - 1 or more steps, and `allowed` [S, t, A] is the model's.
    """
    count, graph = len(observations), policy.graph
    node, previous = np.zeros((1, count), np.int32), np.full((1, count, 1), spec.default_action[0])
    memory: Leaves = ()
    for t in range(observations.shape[1]):
        if t:
            previous = actions[None, :, t - 1, None].astype(float)
            node = graph.after(node, actions[None, :, t - 1]) if graph else node
        limits = open_actions(np, None if allowed is None else allowed[None, :, t], graph and graph.successors, node)
        view = View(np, spec, t, observations[None, :, t], limits, node, previous, np.zeros((count, 2), np.uint32))
        before = memory if t else policy.rule.start(policy.arrays, view)
        action, memory = policy.rule.act(policy.arrays, before, view)
        yield view, before, np.broadcast_to(action, previous.shape)[0, :, 0].astype(int)
