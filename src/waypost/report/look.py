"""How methods and outcomes appear in a study's figures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from waypost.model.spec import Spec
from waypost.report.panels import COLOURS, MUTED, panels, text, with_unit
from waypost.study.results import Results

Trace = dict[str, Any]
GREY = "#555555"
PLAIN = {"fixed": (GREY, "x", "dash"), "random": (MUTED, "cross", "dot")}
HUES = (*(each for each in COLOURS if each != GREY), "#332288")
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "pentagon", "star", "hexagram", "bowtie")
DASHES = ("dashdot", "longdash", "dot", "longdashdot", "dash")


def style(results: Results, method: str) -> tuple[str, str, str]:
    """A method's colour, symbol and dash, the same in every figure. The first fixed and random ones are grey."""
    uses = {name: results.study["methods"][name]["use"] for name in results.methods}
    firsts = {use: name for name, use in reversed(uses.items())}
    plain = {firsts[use]: look for use, look in PLAIN.items() if use in firsts}
    if method in plain:
        return plain[method]
    place = [name for name in uses if name not in plain].index(method)
    return HUES[place % len(HUES)], SYMBOLS[place % len(SYMBOLS)], DASHES[place % len(DASHES)]


def faded(colour: str, opacity: float) -> str:
    return f"rgba({','.join(str(part) for part in bytes.fromhex(colour[1:]))},{opacity})"


def titled(spec: Spec, outcome: str) -> str:
    return with_unit(outcome, spec.outcomes[outcome].unit)


def better(spec: Spec, outcome: str) -> str:
    return ("", "higher is better", "lower is better")[spec.outcomes[outcome].sign]


def keyed(name: str) -> Trace:
    """What puts a trace under a legend entry. Traces of one name share it."""
    return {"name": text(name), "legendgroup": text(name)}


def band(x: Any, low: Any, high: Any, colour: str) -> Trace:
    outline = {"x": np.append(x, np.flip(x)), "y": np.append(high, np.flip(low)), "mode": "none", "hoverinfo": "skip"}
    return outline | {"fill": "toself", "fillcolor": faded(colour, 0.16), "showlegend": False}


def figure(
    titles: Sequence[str],
    height: int,
    traces: Sequence[Sequence[Trace]],
    x: Sequence[Mapping[str, Any]] = (),
    y: Sequence[Mapping[str, Any]] = (),
    **options: Any,
) -> go.Figure:
    """A panel for each title, with its traces and the settings of its axes."""
    drawn, data, seen = panels(titles, height, **options)[0], [], {None}
    for number, panel in enumerate(traces, 1):
        for trace in panel:
            group = trace.get("legendgroup") if trace.get("showlegend", True) else None
            data.append(trace | {"xaxis": f"x{number}", "yaxis": f"y{number}", "showlegend": group not in seen})
            seen.add(group)
    drawn.add_traces(data)
    for side, axes in (("x", x), ("y", y)):
        for number, axis in enumerate(axes, 1):
            drawn.layout[f"{side}axis{number}"].update(axis)
    return drawn
