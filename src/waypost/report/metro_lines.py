"""Drawing a metro map's lines, stations and tipping points."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, cycle, pairwise
from typing import Any

import numpy as np

from waypost.model.spec import Spec
from waypost.pathways.layout import lay_out
from waypost.report.svg import FAINT, INK, PAPER, SOFT, Drawing, shortened, text_width
from waypost.simulation.graph import Graph

# Both sets stay distinct under colour blindness. Lanes are named, so nothing depends on colour alone.
FEW = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#332288")
"""Okabe and Ito's, with indigo for their black."""
MANY = ("#332288", "#CC6677", "#44AA99", "#882255", "#88CCEE", "#999933", "#AA4499", "#117733", "#DDCC77", "#444444")
"""Paul Tol's "muted" set."""
IDLE = "#8d96a0"
WIDTH, TOP, LANE_GAP, TIPPING_ROW = 500, 34, 20, 15
CROWDED = 60
"""With more lines than this, they are drawn thin."""
UNUSED_LANES = 12
"""Lanes that no pathway takes are left out where there are more actions than this."""


def colours(spec: Spec) -> list[str]:
    others = cycle(FEW if len(spec.actions) - bool(spec.idle) <= len(FEW) else MANY)
    return [IDLE if spec.idle and action == spec.idle[0] else next(others) for action in range(len(spec.actions))]


def badge(drawing: Drawing, x: float, y: float, label: str, size: float = 17) -> float:
    """A pathway's number, from `x` on. Returns its width."""
    width = max(size, text_width(label, size * 0.62) + size * 0.4)
    drawing.add("rect", x=x, y=y - size / 2, width=width, height=size, rx=size / 2, fill=INK)
    drawing.text(x + width / 2, y, label, round(size * 0.62, 1), "middle", fill=PAPER, font_weight="bold")
    return width


class Network:
    """Where everything on a map lies, in pixels. `tipping` holds a row of the tipping points for some actions."""

    def __init__(self, spec: Spec, graph: Graph, tipping: Mapping[int, Mapping[str, Any]]) -> None:
        self.spec, self.tipping, self.colours = spec, tipping, colours(spec)
        self.layout = layout = lay_out(graph)
        self.stroke, self.pitch, self.slot = (3.0, 11.0, 7.0) if len(layout.lines) > CROWDED else (6.0, 19.0, 15.0)
        self.names = [shortened(name, 32) for name in spec.actions]
        unused = [a for a in range(len(self.names)) if a not in layout.lanes]
        self.lanes: dict[int, tuple[float, float]] = {}
        """The heights of each lane's first and last track."""
        y = TOP + 14.0
        for action in layout.lanes + [a for a in unused if a in tipping or len(self.names) <= UNUSED_LANES]:
            depth = self.pitch * max((line.track for line in layout.lines if line.action == action), default=0)
            self.lanes[action] = y, y + depth
            y += depth + (LANE_GAP + 16 + TIPPING_ROW / 2 * (action in tipping) if action in layout.lanes else 22)
        self.height = y - 8
        self.left = max(text_width(self.names[action], 14) for action in self.lanes) + 38
        slots = [1] + [0] * (spec.horizon - 1)
        for transfer in layout.transfers:
            slots[transfer.step] = max(slots[transfer.step], transfer.slot + 1)
        self.zones = [count * self.slot for count in slots]
        """The width that each date's transfers take."""
        needs = [(zone + after) / 2 + 1.5 * self.slot * bool(zone) for zone, after in pairwise([*self.zones, 0])]
        widths = [max(WIDTH / spec.horizon, need) for need in needs]
        self.dates = list(accumulate([max(widths)] * len(widths) if len(widths) <= 12 else widths, initial=self.left))

    def y(self, line: int) -> float:
        each = self.layout.lines[line]
        return self.lanes[each.action][0] + each.track * self.pitch

    def x(self, step: int, slot: int = 0) -> float:
        return self.dates[step] + (slot + 0.5) * self.slot - self.zones[step] / 2

    def draw(self, ends: Mapping[int, Sequence[str]]) -> Drawing:
        """`ends` holds the labels of the pathways that end at each node."""
        drawing = Drawing(self.dates[-1] + 12, self.height)
        self._background(drawing)
        self._lines(drawing)
        self._tipping_points(drawing)
        for i, line in enumerate(self.layout.lines):
            x = self.dates[-1] + 6
            for label in ends.get(line.end, ()):
                x += badge(drawing, x, self.y(i), label, min(17, self.pitch - 0.5)) + 2
            drawing.width = max(drawing.width, x)
        return drawing

    def _background(self, drawing: Drawing) -> None:
        free = 0.0
        for step, date in enumerate(self.spec.dates):
            zone, label = self.zones[step] or (self.slot if self.spec.horizon <= 12 else 0), shortened(date, 12)
            centre, half = self.dates[step], text_width(label, 13) / 2
            if zone:
                top = TOP - 6
                drawing.add("rect", x=centre - zone / 2, y=top, width=zone, height=self.height - top, rx=4, fill=FAINT)
            if centre - half > free:
                drawing.text(centre, TOP - 18, label, 13, "middle", font_weight="bold")
                free = centre + half + (6 if self.spec.horizon <= 12 else 22)
        for action, (top_track, last_track) in self.lanes.items():
            used, middle = action in self.layout.lanes, (top_track + last_track) / 2
            style: dict[str, Any] = {"font_weight": "bold"} if used else {"fill": SOFT}
            name, x = self.names[action], self.left - 28
            drawing.text(x, middle, name, 13, "end", tip=self.spec.actions[action], **style)
            across = ["M", self.left - 18, middle, "H", self.dates[-1]]
            width = last_track - top_track + 16 if used else 1.5
            drawing.line(across, self.colours[action], width, opacity=0.08 if used else 0.45)
            drawing.line(["M", x + 9, top_track - 8, "V", last_track + 8], self.colours[action], 4)

    def _lines(self, drawing: Drawing) -> None:
        lines, transfers, bend = self.layout.lines, self.layout.transfers, self.slot * 0.55
        starts, stops = [self.x(0) if line.first == 0 else self.dates[-1] for line in lines], {}
        for each in transfers:
            x = self.x(each.step, each.slot)
            if lines[each.source].last < each.step:
                stops[each.source] = x
            for target in each.targets:
                starts[target] = min(starts[target], x + bend)
        for i, line in enumerate(lines):
            path = ["M", starts[i], self.y(i), "H", stops.get(i, self.dates[-1] + 2)]
            drawing.line(path, self.colours[line.action], self.stroke, tip=self.spec.actions[line.action])
        for each in transfers:
            x, y = self.x(each.step, each.slot), self.y(each.source)
            turns = []
            for target in sorted(each.targets, key=lambda target: -abs(self.y(target) - y)):
                to = self.y(target)
                before = to - bend if to > y else to + bend
                turns.append((["M", x, y, "V", before, "Q", x, to, x + bend, to, "h", 1], lines[target].action))
            for path, _ in turns:  # a white edge shows that a transfer passes over a line and does not join it
                drawing.line(path[:5], PAPER, self.stroke * 1.6)
            for path, action in turns:
                drawing.line(path, self.colours[action], self.stroke)
        first = [self.y(i) for i, line in enumerate(lines) if line.first == 0]
        drawing.line(["M", self.x(0), min(first), "V", max(first)], INK, self.stroke / 2)
        stations = [(self.x(each.step, each.slot), self.y(each.source)) for each in transfers]
        for x, y in stations + [(self.x(0), y) for y in first]:
            station(drawing, x, y, self.stroke)

    def _tipping_points(self, drawing: Drawing) -> None:
        for action, row in self.tipping.items():
            y = self.lanes[action][1] + TIPPING_ROW * (action in self.layout.lanes)
            low, middle, high = (self._when(row[name]) for name in ("p10_steps", "median_steps", "p90_steps"))
            if low < self.dates[-1]:
                tipping_mark(drawing, low, middle, high, y, self.colours[action], self.dates[-1])
            label = f"tips in {row['tipped']:.{int(row['tipped'] < 0.01)}%}" if row["tipped"] else "never tips"
            drawing.text(self.dates[-1] + 8, y, label, 11, fill=SOFT)
            drawing.width = max(drawing.width, self.dates[-1] + 8 + text_width(label, 11))

    def _when(self, steps: float) -> float:
        """The place of a moment, given in steps from the start."""
        return float(np.interp(steps, range(len(self.dates)), self.dates))


def station(drawing: Drawing, x: float, y: float, size: float) -> None:
    drawing.add("circle", cx=x, cy=y, r=size * 0.95, fill=PAPER, stroke=INK, stroke_width=size / 2.8)


def tipping_mark(drawing: Drawing, low: float, middle: float, high: float, y: float, colour: str, end: float) -> None:
    """A spread of dates. One at the `end` never comes, so it gets no mark."""
    drawing.line(["M", low, y, "H", high], colour, 1.5, stroke_dasharray="2 3")
    for x in (x for x in (low, high) if x < end):
        drawing.line(["M", x, y - 4, "v", 8], colour, 1.5)
    if middle < end:
        diamond = f"M {middle:.1f} {y - 6:.1f} l 6 6 l -6 6 l -6 -6 z"
        drawing.add("path", d=diamond, fill=INK, stroke=PAPER)
