from itertools import combinations

import numpy as np
import pytest

from waypost.pathways.layout import lay_out
from waypost.pathways.rejoin import rejoined
from waypost.simulation.graph import Graph


def random_map(seed, rejoin):
    rng = np.random.default_rng(seed)
    tree = Graph.prefix_tree(rng.integers(4, size=(5, 4)), 4)
    return rejoined(tree, 20, 500, lambda routes: rng.random((len(routes), 30)), lambda _: True) if rejoin else tree


def travelled(layout, horizon):
    """Every sequence of actions that a rider can take along the lines and transfers."""
    riders = [(i, (line.action,)) for i, line in enumerate(layout.lines) if line.first == 0]
    for step in range(1, horizon):
        changes = {each.source: each.targets for each in layout.transfers if each.step == step}
        riders = [
            (later, (*route, layout.lines[later].action))
            for line, route in riders
            for later in [line] * (layout.lines[line].last >= step) + changes.get(line, [])
        ]
    return sorted(route for _, route in riders)


def segments(layout):
    """The drawing on a grid: each line as (y, from, to), and each transfer as (x, top, bottom)."""
    y = [100 * layout.lanes.index(line.action) + line.track for line in layout.lines]
    x = [100 * each.step + each.slot for each in layout.transfers]
    pairs = list(zip(x, layout.transfers, strict=True))
    across = [
        (
            y[i],
            min([at for at, each in pairs if i in each.targets and each.step == line.first], default=0),
            max([at for at, each in pairs if each.source == i and each.step > line.last], default=10_000),
        )
        for i, line in enumerate(layout.lines)
    ]
    heights = [[y[i] for i in (each.source, *each.targets)] for each in layout.transfers]
    return across, [(at, min(each), max(each)) for at, each in zip(x, heights, strict=True)]


@pytest.mark.parametrize("rejoin", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_the_drawing_offers_exactly_the_routes_and_nothing_overlaps(seed, rejoin):
    graph = random_map(seed, rejoin)
    layout = lay_out(graph)
    assert travelled(layout, 4) == list(map(tuple, graph.routes().tolist()))
    across, down = segments(layout)
    for a, b in [*combinations(across, 2), *combinations(down, 2)]:
        assert a[0] != b[0] or a[2] < b[1] or b[2] < a[1]
    crossings = sum(
        left < x < right and top < y < bottom and i not in (each.source, *each.targets)
        for i, (y, left, right) in enumerate(across)
        for (x, top, bottom), each in zip(down, layout.transfers, strict=True)
    )
    assert layout.crossings == crossings


def test_a_map_that_can_be_drawn_without_crossings_is():
    plans = np.array([[0, 0, 0, 0], [0, 3, 3, 3], [0, 3, 1, 1], [0, 0, 2, 2], [0, 0, 2, 4]])
    assert lay_out(Graph.prefix_tree(plans, 5)).crossings == 0
