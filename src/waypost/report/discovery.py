"""Figures of where a policy fails."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from waypost.analysis.wording import percent
from waypost.errors import InputError, unknown
from waypost.files.runs import RunSource, read_runs
from waypost.report.panels import COLOURS, MUTED, panels, text
from waypost.simulation.method import Findings

MAPS = 12
RUNS_IN_A_CELL = 8


def _boxes(findings: Findings, box: int = 1) -> pd.DataFrame:
    boxes = findings.tables["boxes"]
    if box not in list(boxes["box"]):
        raise InputError(f"there is no box {box} to draw. {findings.facts['sentence']}")
    return boxes.set_index("box")


def _wrapped(words: str) -> str:
    return "<br>".join(map(text, textwrap.wrap(words, 60)))


def plot_peeling(findings: Findings, box: int = 1) -> go.Figure:
    """PRIM's trade-off between coverage and density in the held-out futures, and the box that was chosen."""
    chosen, table = _boxes(findings, box).loc[[box]], findings.tables["trajectory"]
    if table.empty:
        raise InputError('only PRIM peels; discover with use="prim", or draw plot_boxes')
    table = table[table["box"] == box]
    figure, _ = panels([""], 320)
    bar = {"title": {"text": "uncertainties limited", "side": "right"}, "thickness": 12, "tickformat": "d", "dtick": 1}
    bar["dtick"] = 1 + int(table["restricted"].max()) // 8
    steps = {"color": table["restricted"], "colorscale": "Viridis", "colorbar": bar, "size": 7}
    star = {"symbol": "star", "size": 17, "color": COLOURS[1], "line": {"color": "white", "width": 1}}
    for rows, name, marker in ((table, "peeling steps", steps), (chosen, "chosen box", star)):
        figure.add_scatter(
            x=rows["coverage"],
            y=rows["density"],
            mode="lines+markers" if rows is table else "markers",
            line={"color": MUTED, "width": 1},
            marker=marker,
            name=name,
            hovertext=rows["where"].map(_wrapped),
            hovertemplate="coverage %{x:.0%}, density %{y:.0%}<br>%{hovertext}<extra></extra>",
        )
    shares = {"range": [0, 1.04], "tickformat": ".0%"}
    figure.update_xaxes(title="coverage: the share of failures inside", **shares)
    return figure.update_yaxes(title="density: the share that fail", **shares)


def plot_boxes(findings: Findings) -> go.Figure:
    """The part of each uncertainty's range that each box takes, with the p-value of each limit."""
    boxes, limits = _boxes(findings), findings.tables["limits"]
    groups = limits.groupby(["box", "uncertainty"], sort=False)
    figure, _ = panels([""], 44 * groups.ngroups)
    for row, (_, sides) in enumerate(groups):
        first, (whole, taken) = sides.iloc[0], _bars(sides)
        box = boxes.loc[first["box"]]
        name = f"box {first['box']}: density {percent(box['density'])}, coverage {percent(box['coverage'])}"
        grey = {"line_color": "rgba(138,143,152,0.25)", "showlegend": False}
        coloured: dict[str, Any] = {
            "line_color": COLOURS[(first["box"] - 1) % len(COLOURS)],
            "name": name,
            "legendgroup": name,
        }
        coloured["showlegend"] = name not in [trace.name for trace in figure.data]
        for x, style in ((whole, grey), (taken, coloured)):
            figure.add_scatter(x=x, y=[row] * len(x), mode="lines", hoverinfo="skip", line_width=10, **style)
        words = [f"{text(limit)} ({_chance(p)})" for limit, p in zip(sides["limit"], sides["p_value"], strict=True)]
        low, high = taken[:2]
        side = "left" if low < 0.4 else "right"
        place = {"x": low if side == "left" else high, "xanchor": side, "y": row, "yshift": 15}
        figure.add_annotation(text=", ".join(words), showarrow=False, **place)
    names = [text(name) for (_, name), _ in groups]
    figure.update_yaxes(tickvals=list(range(len(names))), ticktext=names, range=[len(names) - 0.6, -0.7])
    figure.update_xaxes(tickvals=[0, 1], ticktext=["lowest", "highest"], range=[-0.02, 1.02])
    return figure.update_xaxes(showgrid=False, zeroline=False).update_yaxes(showgrid=False, zeroline=False)


def _bars(sides: pd.DataFrame) -> tuple[list[Any], list[Any]]:
    """The ends, from 0 to 1, of an uncertainty's range and of the part that a box takes. Each category is a segment."""
    ends, low, high = sides.set_index("side")["value"], sides["minimum"].iloc[0], sides["maximum"].iloc[0]
    if "among" in ends:
        segments = [x for i in range(int(high)) for x in (i / high, (i + 0.96) / high, None)]
        return segments, segments[: 3 * int(ends["among"])]
    return [0, 1], [(ends.get(side, end) - low) / (high - low) for side, end in (("low", low), ("high", high))]


def _chance(p: float) -> str:
    return "p &lt; 0.001" if p < 0.001 else f"p = {p:.2g}"


def _title(name: str, units: Mapping[str, Any]) -> str:
    return text(f"{name} ({units[name]})" if units.get(name) else name)


def plot_failures(findings: Findings) -> go.Figure:
    """The held-out futures over the two most telling uncertainties, by whether they fail and lie in a box."""
    _boxes(findings)
    points, limits = findings.tables["points"], findings.tables["limits"]
    units: dict[str, str] = dict(zip(limits["uncertainty"], limits["unit"], strict=True))
    rng = np.random.default_rng(0)
    named = set(limits.loc[limits["side"] == "among", "uncertainty"])
    figure, _ = panels([""], 360)
    places = []
    for name, update in zip([*units, None], (figure.update_xaxes, figure.update_yaxes), strict=False):
        jitter = rng.uniform(-0.3, 0.3, len(points))  # so that futures with the same value do not hide each other
        if name is None:
            places.append(jitter)
            update(visible=False)
            continue
        if name in named:
            codes, labels = pd.factorize(points[name], sort=True)
            places.append(codes + jitter)
            update(tickvals=list(range(len(labels))), ticktext=[text(label) for label in labels])
        else:
            places.append(points[name].to_numpy(float) + jitter * (points[name].dtype.kind in "iu"))
        update(title=_title(name, units), zeroline=False)
    fails, inside = points["(fails)"].to_numpy(), points["(box)"].to_numpy() > 0
    for rows, name, colour, symbol in (
        (~fails & ~inside, "succeeds", "#b9c0c9", "circle"),
        (~fails & inside, "succeeds in a box", COLOURS[0], "circle"),
        (fails & ~inside, "fails outside the boxes", COLOURS[4], "x"),
        (fails & inside, "fails in a box", COLOURS[1], "x"),
    ):
        marker = {"color": colour, "symbol": symbol, "size": 6}
        figure.add_scatter(x=places[0][rows], y=places[1][rows], mode="markers", name=name, marker=marker)
    return figure


def plot_heat_maps(runs: RunSource, outcome: str, x: str, y: str, cells: int | None = None) -> go.Figure:
    """An outcome's mean over two uncertainties, with a map for each policy on one scale, as in Pei (2021, figure 5.3).

    A range is cut into `cells` equal parts, by default as many as leave a few runs in each cell.
    """
    table = read_runs(runs, [outcome, x, y])
    for name in {outcome, x, y} - set(table):
        raise unknown("column", name, table)
    if table[outcome].dtype.kind not in "iufb" or table[[outcome, x, y]].isna().any(axis=None):
        raise InputError(f"{outcome} must be a number in every run, and {x} and {y} filled in; correct the table")
    policy = table["policy"].astype(str) if "policy" in table else pd.Series("", table.index)
    names, units = list(policy.unique()), table.attrs.get("units", {})
    if not 0 < len(names) <= MAPS:
        raise InputError(f"the table has {len(names)} policies; keep the rows of 1 to {MAPS}")
    cells = cells or int(np.clip(np.sqrt(len(table) / len(names) / RUNS_IN_A_CELL), 3, 40))
    (across, xs), (up, ys) = (_cut(table[name], cells, name in table.attrs.get("choices", ())) for name in (x, y))
    figure, places = panels(names, 260 if len(names) > 1 else 360, shared_yaxes=True, horizontal_spacing=0.04)
    for name, place in zip(names, places, strict=True):
        rows = (policy == name).to_numpy()
        means = table[outcome][rows].astype(float).groupby([up[rows], across[rows]]).mean().unstack()
        grid = means.reindex(index=range(len(ys)), columns=range(len(xs))).to_numpy(np.float32)
        hover = "%{x}, %{y}: %{z:.4g}<extra></extra>"
        figure.add_heatmap(x=xs, y=ys, z=grid, coloraxis="coloraxis", hovertemplate=hover, hoverongaps=False, **place)
    for labels, update in ((xs, figure.update_xaxes), (ys, figure.update_yaxes)):
        update(type="category" if isinstance(labels[0], str) else "linear", showgrid=False, zeroline=False)
    figure.update_xaxes(title=_title(x, units), title_standoff=4).update_yaxes(title=_title(y, units), col=1)
    bar = {"title": {"text": _title(outcome, units), "side": "right"}, "thickness": 12}
    return figure.update_layout(coloraxis={"colorscale": "Viridis", "colorbar": bar})


def _cut(column: "pd.Series[Any]", cells: int, named: bool) -> tuple[Any, list[Any]]:
    """Each row's cell, and each cell's label or centre. Categories and the values of a grid have a cell each."""
    codes, distinct = pd.factorize(column, sort=True)
    if named or column.dtype.kind not in "iuf":
        return codes, [text(each) for each in distinct]
    if len(distinct) <= max(cells, np.sqrt(len(column))):
        return codes, distinct.tolist()
    edges = np.linspace(distinct[0], distinct[-1], cells + 1)
    return np.searchsorted(edges[1:-1], column, "right"), ((edges[:-1] + edges[1:]) / 2).tolist()
