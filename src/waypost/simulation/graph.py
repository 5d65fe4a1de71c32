"""The graph of pathways that a policy may be held to."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

OFF = -1
"""The node of a run that has left the graph, and the mark of an action that a node does not offer."""


@dataclass(frozen=True)
class Graph:
    """`successors[node, action]` is where an action leads, or OFF. Node 0 is the start; all routes are equally long."""

    successors: NDArray[np.int32]

    @classmethod
    def prefix_tree(cls, plans: NDArray[np.integer], actions: int) -> "Graph":
        """The tree of the plans [n, T] of action positions. Nodes are numbered step by step, in order of prefix."""
        successors = np.full((plans.size + 1, actions), OFF, np.int32)
        nodes, count = np.zeros(len(plans), np.int64), 1
        for column in plans.T:
            edges, which = np.unique(nodes * actions + column, return_inverse=True)
            successors.flat[edges] = count + np.arange(len(edges))
            nodes, count = count + which, count + len(edges)
        return cls(successors[:count])

    def after(self, nodes: NDArray[np.integer], actions: NDArray[np.integer]) -> NDArray[np.int32]:
        """Where the actions lead from the nodes. A run that has left the graph stays OFF."""
        return np.where(nodes == OFF, OFF, self.successors[nodes, actions])

    def along(self, routes: NDArray[np.integer]) -> NDArray[np.int64]:
        """The node [R, T] before each step of the routes."""
        nodes = np.zeros(routes.shape, np.int64)
        for t in range(1, routes.shape[1]):
            nodes[:, t] = self.successors[nodes[:, t - 1], routes[:, t - 1]]
        return nodes

    def routes(self) -> NDArray[np.int64]:
        """Every route [n, T] from the start to an end, in order."""
        routes, nodes = np.zeros((1, 0), np.int64), np.zeros(1, np.int32)
        while (offered := self.successors[nodes] != OFF).any():
            rows, actions = np.nonzero(offered)
            routes, nodes = np.column_stack([routes[rows], actions]), self.successors[nodes[rows], actions]
        return routes
