"""Laying out a graph of pathways as a metro map with few crossings.

Each action has a lane. A *line* runs straight along a lane for as long as a pathway keeps to that action, beside any
other lines there. At a decision date, a *transfer* leaves one line at a station and turns into the lines that follow.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from waypost.model.spaces import Floats
from waypost.simulation.graph import OFF, Graph

MOVES, MOVE_WORK = 12_000, 100_000_000
"""The search tries this many moves, or fewer where that would compare more pairs of a transfer and a line."""
DETOUR = 0.15
"""What a transfer's passing one lane costs, in crossings."""


@dataclass
class Line:
    action: int
    first: int
    last: int
    """The first and last step that it covers."""
    end: int
    """The node where it ends."""
    track: int = 0
    """Its place in the lane, from the top."""


@dataclass
class Transfer:
    step: int
    source: int
    targets: list[int] = field(default_factory=list)
    slot: int = 0
    """Its place among the transfers of that date, from the left."""


@dataclass(frozen=True)
class Layout:
    lanes: list[int]
    """The actions in use, from the top."""
    lines: list[Line]
    transfers: list[Transfer]
    crossings: int


def lay_out(graph: Graph) -> Layout:
    lines, transfers = _parts(graph)
    actions = sorted({line.action for line in lines})
    lane = np.searchsorted(actions, [line.action for line in lines])
    sizes = len(actions), len(lines), len(transfers)
    cost = _Cost(lines, transfers, lane)
    rng = np.random.default_rng(0)
    keys = [rng.random(size) for size in sizes]
    if transfers:
        # Short transfers first: once lines are sorted within their lanes, no lane can move without harm.
        _anneal(cost.length, keys, [0], 40 * len(actions), rng)
        _anneal(
            cost, keys, [0, 1, 1, 1, 2, 2, 2], min(MOVES, 8 * sum(sizes[1:]) ** 2, MOVE_WORK // (cost.pairs + 1)), rng
        )
    height = cost.heights(keys)

    def beside(a: int, b: int) -> bool:
        # Lines that only meet at a date need separate tracks too, or one would seem to run on into the other.
        return bool(lane[a] == lane[b] and lines[a].first <= lines[b].last + 1 and lines[b].first <= lines[a].last + 1)

    for line, track in zip(lines, _packed(height, beside), strict=True):
        line.track = track
    places = [[(int(height[i]), lines[i].track) for i in (each.source, *each.targets)] for each in transfers]
    spans = [(min(each), max(each)) for each in places]

    def overlap(a: int, b: int) -> bool:
        return transfers[a].step == transfers[b].step and spans[a][0] <= spans[b][1] and spans[b][0] <= spans[a][1]

    for transfer, slot in zip(transfers, _packed(keys[2], overlap), strict=True):
        transfer.slot = slot
    return Layout([actions[i] for i in np.argsort(keys[0])], lines, transfers, cost.crossings(keys))


def _parts(graph: Graph) -> tuple[list[Line], list[Transfer]]:
    lines: list[Line] = []
    transfers: list[Transfer] = []
    arriving: dict[int, list[int]] = {0: []}
    step = 0
    while arriving:
        sources: dict[tuple[int, int], list[int]] = defaultdict(list)
        for node, incoming in arriving.items():
            for action in np.flatnonzero(graph.successors[node] != OFF).tolist():
                sources[action, int(graph.successors[node, action])] += incoming
        arriving = defaultdict(list)
        leaving: dict[int, Transfer] = {}
        for (action, node), incoming in sources.items():
            line = next((i for i in incoming if lines[i].action == action), len(lines))
            if line == len(lines):
                lines.append(Line(action, step, step, node))
            lines[line].last, lines[line].end = step, node
            arriving[node].append(line)
            for source in (each for each in incoming if each != line):
                leaving.setdefault(source, Transfer(step, source)).targets.append(line)
        transfers += leaving.values()
        step += 1
    return lines, transfers


class _Cost:
    """The crossings of a layout given by *keys*: numbers in (0, 1) that order the lanes, lines and transfers."""

    def __init__(self, lines: Sequence[Line], transfers: Sequence[Transfer], lane: NDArray[np.intp]) -> None:
        self.lane = lane
        touched = [[each.source, *each.targets] for each in transfers]
        self.touched = np.array([line for each in touched for line in each], int)
        self.starts = np.cumsum([0, *map(len, touched)])[:-1]
        # At its first date a line reaches back to the leftmost transfer into it; at its last, on to the one out of it.
        self.feeds = np.array(
            [(line, i) for i, each in enumerate(transfers) for line in each.targets if lines[line].first == each.step],
            int,
        ).reshape(-1, 2)
        self.exit = np.zeros(len(lines), int)
        for i, each in enumerate(transfers):
            self.exit[each.source] = i
        steps = np.array([each.step for each in transfers], int)
        first, last = np.array([(line.first, line.last) for line in lines]).T
        near = (first <= steps[:, None]) & (steps[:, None] <= last + 1)
        for i, own in enumerate(touched):
            near[i, own] = False
        self.transfer, self.line = np.nonzero(near)
        self.begins, self.ends = first[self.line] == steps[self.transfer], last[self.line] < steps[self.transfer]
        self.pairs = len(self.line)

    def heights(self, keys: Sequence[Floats]) -> Floats:
        return np.asarray(keys[0].argsort().argsort()[self.lane] + keys[1])

    def _spans(self, y: Floats) -> list[Floats]:
        return [extreme.reduceat(y[self.touched], self.starts) for extreme in (np.minimum, np.maximum)]

    def length(self, keys: Sequence[Floats]) -> float:
        """How many lanes the transfers pass."""
        top, bottom = self._spans(np.floor(self.heights(keys)))
        return float((bottom - top).sum())

    def crossings(self, keys: Sequence[Floats]) -> int:
        return int(self(keys, 0)) if self.pairs else 0

    def __call__(self, keys: Sequence[Floats], detour: float = DETOUR) -> float:
        y, x = self.heights(keys), keys[2]
        top, bottom = self._spans(y)
        left = np.ones(len(y))
        np.minimum.at(left, self.feeds[:, 0], x[self.feeds[:, 1]])
        at, level = x[self.transfer], y[self.line]
        absent = (self.begins & (at < left[self.line])) | (self.ends & (at > x[self.exit[self.line]]))
        crossed = (top[self.transfer] < level) & (level < bottom[self.transfer]) & ~absent
        return float(np.count_nonzero(crossed) + detour * (bottom - top).sum())


def _anneal(
    cost: Callable[[Sequence[Floats]], float],
    keys: list[Floats],
    kinds: list[int],
    moves: int,
    rng: np.random.Generator,
) -> None:
    """Improve the keys in place, drawing one of these kinds afresh at a time. Early on, a worse layout may pass."""
    now = cost(keys)
    slack = rng.exponential(size=moves) * np.linspace(0.6, -0.1, moves).clip(0)
    for kind, (which, value), allowed in zip(rng.choice(kinds, moves), rng.random((moves, 2)), slack, strict=True):
        i = int(which * len(keys[kind]))
        before, keys[kind][i] = keys[kind][i], value
        if (tried := cost(keys)) <= now + allowed:
            now = tried
        else:
            keys[kind][i] = before


def _packed(order: Floats, clash: Callable[[int, int], bool]) -> list[int]:
    """The lowest places that keep the order of every two things that clash."""
    places: dict[int, int] = {}
    for i in np.argsort(order).tolist():
        places[i] = max((place + 1 for other, place in places.items() if clash(i, other)), default=0)
    return [places[i] for i in range(len(order))]
