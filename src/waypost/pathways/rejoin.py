"""Transfers that let a map's lines rejoin, so that choices stay open late."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from waypost.model.spaces import Floats
from waypost.simulation.graph import OFF, Graph

Routes = NDArray[np.int64]


class Link(NamedTuple):
    """At `node`, `action` boards the line that leads to `target`."""

    node: int
    action: int
    target: int


def _links(tree: Graph) -> Iterator[Link]:
    """Every change from one pathway to a line that another takes at the same date, the latest first."""
    levels = [[0]]
    while later := [int(node) for node in tree.successors[levels[-1]].flat if node != OFF]:
        levels.append(later)
    for nodes in reversed(levels):
        lines = [
            (action, int(tree.successors[nodes[i], action]))
            for i, action in np.argwhere(tree.successors[nodes] != OFF).tolist()
        ]
        for node in nodes:
            yield from (Link(node, *line) for line in lines if tree.successors[node, line[0]] == OFF)


def _with(graph: Graph, link: Link) -> Graph:
    successors = graph.successors.copy()
    successors[link.node, link.action] = link.target
    return Graph(successors)


def _new_routes(graph: Graph, linked: Graph) -> Routes:
    old = {route.tobytes() for route in graph.routes()}
    return np.array([route for route in linked.routes() if route.tobytes() not in old])


def rejoined(
    tree: Graph, limit: int, trials: int, rewards: Callable[[Routes], Floats], feasible: Callable[[Routes], bool]
) -> Graph:
    """The tree with transfers added while it has at most `limit` routes.

    `rewards` gives those [n, S] of routes, and is asked for about `trials` routes that the map may not keep. The
    transfer added next is the one that most raises the mean of each scenario's best route, for each route that it
    opens. It is refused unless all those routes are `feasible`.
    """
    graph, best = tree, rewards(tree.routes()).max(0)
    opened: dict[Link, Routes] = {}
    distinct: set[bytes] = set()
    for link in _links(tree):
        routes = _new_routes(tree, _with(tree, link))
        if len(more := distinct | {route.tobytes() for route in routes}) <= trials:
            opened[link], distinct = routes, more
    if not opened:
        return tree
    bounds = np.cumsum([len(routes) for routes in opened.values()])[:-1]
    each = np.split(rewards(np.concatenate(list(opened.values()))), bounds)
    offers = {link: (values.max(0), len(values)) for link, values in zip(opened, each, strict=True)}
    while offers:
        gains = {link: np.maximum(offer - best, 0).mean() / count for link, (offer, count) in offers.items()}
        link = max(gains, key=gains.__getitem__)
        if gains[link] <= 1e-9 * np.abs(best).mean():
            break
        del offers[link]
        linked = _with(graph, link)
        if graph.successors[link.node, link.action] != OFF or len(linked.routes()) > limit:
            continue
        # Transfers combine, so this one may now open more routes than it did alone.
        if feasible(routes := _new_routes(graph, linked)):
            graph, best = linked, np.maximum(best, rewards(routes).max(0))
    return graph
