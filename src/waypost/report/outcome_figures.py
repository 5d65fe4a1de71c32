"""Figures of how the policies fared in the test."""

from collections.abc import Callable, Sequence
from itertools import combinations, count
from typing import Any

import numpy as np
import plotly.graph_objects as go

from waypost.errors import InputError
from waypost.report.evidence import Evidence, evidence
from waypost.report.look import GREY, Trace, band, better, faded, figure, keyed, style, titled
from waypost.report.panels import COLOURS, TEMPLATE, text
from waypost.report.sources import Study, results_of
from waypost.report.svg import shortened

PAIRS, BARS = 6, 5
"""The most pairs of objectives that are drawn, and the most policies of a method that get bars."""


def parallel_coordinates(source: Study, outcomes: Sequence[str] | None = None) -> go.Figure:
    """Every policy's test means, best at the top. Drag along an axis to brush. Plotly draws this one with WebGL."""
    results = results_of(source)
    found = evidence(results, outcomes)
    means = results.means()
    codes = [found.methods.index(method) for method, _ in means.index]
    ticks = {"tickvals": list(range(len(found.methods))), "ticktext": [text(each) for each in found.methods]}
    axes = [{"label": "method", "values": codes, **ticks}]
    for name in found.outcomes:
        ends = [means[name].min(), means[name].max()][:: found.signs[name] or 1]
        axes.append({"label": text(titled(results.spec, name)), "values": means[name], "range": ends})
    colours = [style(results, method)[0] for method in found.methods]
    line = {"color": codes, "colorscale": [*colours, colours[-1]], "cmin": 0, "cmax": len(colours)}
    return go.Figure(go.Parcoords(dimensions=axes, line=line), {"template": TEMPLATE})


def trade_offs(source: Study, outcomes: Sequence[str] | None = None) -> go.Figure:
    """Each policy's test medians in pairs of outcomes, with bars across the middle half of the futures.

    Of many outcomes, the pairs that conflict most are drawn. Of many policies, an even spread has bars.
    """
    results = results_of(source)
    found = evidence(results, outcomes)
    if len(found.outcomes) < 2:
        raise InputError("a trade-off takes two outcomes; name two or more")
    pairs = list(combinations(found.outcomes, 2))
    gains = results.means()[found.outcomes] * [found.signs[name] or 1 for name in found.outcomes]
    agreement = gains.corr().fillna(2)
    conflicts = sorted(pairs, key=lambda pair: float(agreement[pair[0]][pair[1]]))[:PAIRS]
    pairs = [pair for pair in pairs if pair in conflicts]
    fronts_first = sorted(found.methods, key=lambda method: -len(results.solution(method).policy))
    traces = [[trace for method in fronts_first for trace in _cloud(found, method, *pair)] for pair in pairs]
    x, y = ([{"title": text(titled(results.spec, pair[side])), "zeroline": False} for pair in pairs] for side in (0, 1))
    return figure([""] * len(pairs), 260 if len(pairs) > 1 else 400, traces, x, y, horizontal_spacing=0.09)


def _cloud(found: Evidence, method: str, across: str, up: str) -> list[Trace]:
    (colour, symbol, _), names = style(found.results, method), found.results.solution(method).policy.names
    x, y = (found.profiles[method, name].quartiles for name in (across, up))
    spread = np.argsort(x[1], kind="stable")[np.linspace(0, len(names) - 1, BARS).astype(int)]
    rows = np.union1d(spread, [found.row(method)])
    gap = np.full(len(rows), np.nan)
    bars = {
        "x": np.column_stack([x[0, rows], x[2, rows], gap, x[1, rows], x[1, rows], gap]).ravel(),
        "y": np.column_stack([y[1, rows], y[1, rows], gap, y[0, rows], y[2, rows], gap]).ravel(),
        "mode": "lines",
        "line": {"color": faded(colour, 0.4), "width": 1},
        "hoverinfo": "skip",
        "showlegend": False,
    }
    many = len(names) > BARS
    marker = {"color": colour, "symbol": symbol, "size": 6 if many else 10, "opacity": 0.75 if many else 1}
    points = {"x": x[1], "y": y[1], "mode": "markers", "marker": marker, "hovertext": [text(each) for each in names]}
    return [bars | keyed(method), points | keyed(method) | {"hovertemplate": "%{hovertext}: %{x:.4g}, %{y:.4g}"}]


def _by_method(
    found: Evidence, methods: list[str], row: int, draw: Callable[[str, str, int], list[Trace]]
) -> go.Figure:
    """A panel for each outcome, with a row for each method that `draw(method, outcome, height)` fills."""
    spec, heights = found.results.spec, range(len(methods) - 1, -1, -1)
    traces = [
        [trace for method, height in zip(methods, heights, strict=True) for trace in draw(method, name, height)]
        for name in found.outcomes
    ]
    rows = {"tickvals": list(heights), "ticktext": [text(shortened(method, 22)) for method in methods]}
    rows_axis = rows | {"range": [-0.5, len(methods) - 0.2], "zeroline": False, "showgrid": False, "fixedrange": True}
    x = [{"title": better(spec, name), "nticks": 6} for name in found.outcomes]
    titles = [titled(spec, name) for name in found.outcomes]
    return figure(titles, row * len(methods) + 16, traces, x, [rows_axis] * len(x), shared_yaxes=True)


def distributions(source: Study, outcomes: Sequence[str] | None = None) -> go.Figure:
    """Each representative's density over the test futures, above its box plot with whiskers at 5% and 95%."""
    results = results_of(source)
    found = evidence(results, outcomes)

    def draw(method: str, name: str, height: int) -> list[Trace]:
        profile, grid, colour = found.profiles[method, name], found.grids[name], style(results, method)[0]
        ridge = {
            "x": np.concatenate([grid[:1], grid, grid[-1:]]),
            "y": (height + 0.6 * np.pad(profile.density, 1)).astype(np.float32),
            "mode": "none",
            "fill": "toself",
            "fillcolor": faded(colour, 0.4),
            "hoverinfo": "skip",
        }
        parts = zip(("lowerfence", "q1", "median", "q3", "upperfence"), profile.box[:, None].tolist(), strict=True)
        box = {"type": "box", "y": [height - 0.13], "orientation": "h", "width": 0.2, "fillcolor": "white"}
        return [ridge, box | dict(parts) | {"line": {"color": colour, "width": 1.3}, "hoverinfo": "x"}]

    return _by_method(found, found.methods, 40, draw)


def _interval(middle: float, low: float, high: float, height: float, colour: str, symbol: str) -> Trace:
    reach = {"array": [high - middle], "arrayminus": [middle - low], "thickness": 2, "width": 0}
    return {
        "x": [middle],
        "y": [height],
        "mode": "markers",
        "marker": {"color": colour, "symbol": symbol, "size": 8},
        "error_x": reach | {"color": colour},
        "hovertemplate": f"{middle:.4g} ({low:.4g} to {high:.4g})<extra></extra>",
    }


def differences(source: Study, outcomes: Sequence[str] | None = None) -> go.Figure:
    """Each representative less the baseline in the same test futures: the mean, with its 95% confidence interval."""
    results = results_of(source)
    found = evidence(results, outcomes)
    if len(found.methods) < 2:
        raise InputError("there is one method, so nothing to compare it with; add another to the study")

    def draw(method: str, name: str, height: int) -> list[Trace]:
        return [_interval(*found.profiles[method, name].change, height, *style(results, method)[:2])]

    drawn = _by_method(found, [method for method in found.methods if method != found.baseline], 26, draw)
    return drawn.update_xaxes(rangemode="tozero", zerolinecolor=GREY).update_traces(cliponaxis=False)


def training_against_test(source: Study, outcomes: Sequence[str] | None = None) -> go.Figure:
    """Each representative's median, and 10th to 90th percentile, in the training futures and in the test futures."""
    results = results_of(source)
    found, table = evidence(results, outcomes), results.summary
    table = table[table["policy"] == table["method"].map(found.chosen)]
    rows: dict[Any, Any] = table.set_index(["method", "outcome", "set"]).to_dict("index")
    sets = (("train", "training", 0.17, COLOURS[4], "circle"), ("test", "test", -0.17, COLOURS[0], "square"))

    def draw(method: str, name: str, height: int) -> list[Trace]:
        return [
            _interval(row["median"], row["p10"], row["p90"], height + shift, colour, symbol) | keyed(label)
            for which, label, shift, colour, symbol in sets
            for row in [rows[method, name, which]]
        ]

    return _by_method(found, found.methods, 34, draw)


def bands(source: Study, outcomes: Sequence[str] | None = None, shown: Sequence[str] | None = None) -> go.Figure:
    """Each representative's median in each period, in a band from the 10th to the 90th percentile.

    Methods outside `shown` wait in the legend. Of more than three, it is by default the leader and the baseline.
    """
    results = results_of(source)
    found = evidence(results, outcomes)
    if shown is None:
        shown = found.methods if len(found.methods) <= 3 else [found.leader, found.baseline]
    for method in shown:
        results.solution(method)
    labels = [text(label) for step in results.spec.periods for label in step]
    traces: list[list[Trace]] = [[] for _ in found.outcomes]
    for method in found.methods:
        if (table := results.bands(method)) is None:
            raise InputError("the model has one period, so there is nothing to draw over time")
        table, (colour, _, dash) = table[table["policy"] == found.chosen[method]], style(results, method)
        for panel, name in zip(traces, found.outcomes, strict=True):
            low, middle, high = table.loc[table["outcome"] == name, ["p10", "median", "p90"]].to_numpy(np.float32).T
            ran, entry = ~np.isnan(middle), keyed(method) | {"visible": method in shown or "legendonly"}
            line = {"color": colour, "dash": "solid" if method == found.leader else dash, "width": 2}
            panel.insert(0, band(np.flatnonzero(ran), low[ran], high[ran], colour) | entry)
            hover = {"hovertext": labels, "hovertemplate": "%{hovertext}: %{y:.4g}"}
            panel.append({"y": middle, "mode": "lines", "line": line} | hover | entry)
    every = next(each * 10**power for power in count() for each in (1, 2, 4, 5) if each * 10**power * 6 >= len(labels))
    x = {"tickvals": list(range(0, len(labels), every)), "ticktext": labels[::every], "zeroline": False}
    return figure([titled(results.spec, name) for name in found.outcomes], 220, traces, [x] * len(traces))
