"""Figures of where a policy fails."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from waypost.analysis.wording import percent
from waypost.errors import InputError
from waypost.report.panels import COLOURS, MUTED, panels, text, with_unit
from waypost.report.sources import Source, discovery_of
from waypost.simulation.method import Findings


def _boxes(findings: Findings, box: int = 1) -> pd.DataFrame:
    table = findings.tables["boxes"]
    if box not in list(table["box"]):
        raise InputError(f"there is no box {box} to draw. {findings.facts['sentence']}")
    return table.set_index("box")


def _wrapped(words: str) -> str:
    return "<br>".join(map(text, textwrap.wrap(words, 60)))


def peeling(source: Source, name: str | None = None, box: int = 1) -> go.Figure:
    """PRIM's trade-off between coverage and density in the held-out futures, and the box that was chosen."""
    findings = discovery_of(source, name)
    chosen, table = _boxes(findings, box).loc[[box]], findings.tables["trajectory"]
    if table.empty:
        raise InputError('only PRIM peels; discover with use="prim", or draw figures.boxes')
    table = table[table["box"] == box]
    figure, _ = panels([""], 320)
    bar = {"title": {"text": "uncertainties limited", "side": "right"}, "thickness": 12, "tickformat": "d", "dtick": 1}
    bar["dtick"] = 1 + int(table["restricted"].max()) // 8
    steps = {"color": table["restricted"], "colorscale": "Viridis", "colorbar": bar, "size": 7}
    star = {"symbol": "star", "size": 17, "color": COLOURS[1], "line": {"color": "white", "width": 1}}
    for rows, label, marker in ((table, "peeling steps", steps), (chosen, "chosen box", star)):
        figure.add_scatter(
            x=rows["coverage"],
            y=rows["density"],
            mode="lines+markers" if rows is table else "markers",
            line={"color": MUTED, "width": 1},
            marker=marker,
            name=label,
            hovertext=rows["where"].map(_wrapped),
            hovertemplate="coverage %{x:.0%}, density %{y:.0%}<br>%{hovertext}<extra></extra>",
        )
    shares = {"range": [0, 1.04], "tickformat": ".0%"}
    figure.update_xaxes(title="coverage: the share of failures inside", **shares)
    return figure.update_yaxes(title="density: the share that fail", **shares)


def boxes(source: Source, name: str | None = None) -> go.Figure:
    """The part of each uncertainty's range that each box takes, with the p-value of each limit."""
    findings = discovery_of(source, name)
    found, limits = _boxes(findings), findings.tables["limits"]
    groups = limits.groupby(["box", "uncertainty"], sort=False)
    figure, _ = panels([""], 44 * groups.ngroups)
    for row, (_, sides) in enumerate(groups):
        first, (whole, taken) = sides.iloc[0], _bars(sides)
        box = found.loc[first["box"]]
        label = f"box {first['box']}: density {percent(box['density'])}, coverage {percent(box['coverage'])}"
        grey = {"line_color": "rgba(138,143,152,0.25)", "showlegend": False}
        coloured: dict[str, Any] = {
            "line_color": COLOURS[(first["box"] - 1) % len(COLOURS)],
            "name": label,
            "legendgroup": label,
        }
        coloured["showlegend"] = label not in [trace.name for trace in figure.data]
        for x, style in ((whole, grey), (taken, coloured)):
            figure.add_scatter(x=x, y=[row] * len(x), mode="lines", hoverinfo="skip", line_width=10, **style)
        words = [f"{text(limit)} ({_chance(p)})" for limit, p in zip(sides["limit"], sides["p_value"], strict=True)]
        low, high = taken[:2]
        side = "left" if low < 0.4 else "right"
        place = {"x": low if side == "left" else high, "xanchor": side, "y": row, "yshift": 15}
        figure.add_annotation(text=", ".join(words), showarrow=False, **place)
    names = [text(uncertainty) for (_, uncertainty), _ in groups]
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


def failures(source: Source, name: str | None = None) -> go.Figure:
    """The held-out futures over the two most telling uncertainties, by whether they fail and lie in a box."""
    _boxes(findings := discovery_of(source, name))
    points, limits = findings.tables["points"], findings.tables["limits"]
    units: dict[str, str] = dict(zip(limits["uncertainty"], limits["unit"], strict=True))
    rng = np.random.default_rng(0)
    named = set(limits.loc[limits["side"] == "among", "uncertainty"])
    figure, _ = panels([""], 360)
    places = []
    for axis, update in zip([*units, None], (figure.update_xaxes, figure.update_yaxes), strict=False):
        jitter = rng.uniform(-0.3, 0.3, len(points))  # so that futures with the same value do not hide each other
        if axis is None:
            places.append(jitter)
            update(visible=False)
            continue
        if axis in named:
            codes, labels = pd.factorize(points[axis], sort=True)
            places.append(codes + jitter)
            update(tickvals=list(range(len(labels))), ticktext=[text(label) for label in labels])
        else:
            places.append(points[axis].to_numpy(float) + jitter * (points[axis].dtype.kind in "iu"))
        update(title=text(with_unit(axis, units[axis])), zeroline=False)
    fails, inside = points["(fails)"].to_numpy(), points["(box)"].to_numpy() > 0
    for rows, label, colour, symbol in (
        (~fails & ~inside, "succeeds", "#b9c0c9", "circle"),
        (~fails & inside, "succeeds in a box", COLOURS[0], "circle"),
        (fails & ~inside, "fails outside the boxes", COLOURS[4], "x"),
        (fails & inside, "fails in a box", COLOURS[1], "x"),
    ):
        marker = {"color": colour, "symbol": symbol, "size": 6}
        figure.add_scatter(x=places[0][rows], y=places[1][rows], mode="markers", name=label, marker=marker)
    return figure
