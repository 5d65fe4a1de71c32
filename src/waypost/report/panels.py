"""Rows of small Plotly panels in the report's colours and fonts."""

import html
from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from waypost.report.svg import FONT, INK, SOFT

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#8c6d31")
"""Mostly Okabe and Ito's, which colour-blind readers can tell apart."""
MUTED = "#8a8f98"
ACROSS, GAP = 3, 80
_AXIS = {
    "gridcolor": "#e8ebef",
    "zerolinecolor": "#c3c9d1",
    "zerolinewidth": 1,
    "automargin": True,
    "ticklabelstandoff": 4,
    "exponentformat": "SI",
    "tickfont": {"size": 11, "color": SOFT},
    "title": {"font": {"size": 12, "color": SOFT}, "standoff": 6},
}
TEMPLATE = {
    "layout": {
        "font": {"family": FONT, "size": 12, "color": INK},
        "colorway": COLOURS,
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "hovermode": "closest",
        "hoverlabel": {"namelength": -1},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}


def text(value: object) -> str:
    """A user's words as plain text: Plotly reads tags."""
    return html.escape(str(value), quote=False)


def with_unit(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name


def panels(titles: Sequence[str], height: int, **options: Any) -> tuple[go.Figure, list[dict[str, int]]]:
    """A figure with a panel `height` pixels high for each title, and each panel's `row` and `col`."""
    count = max(1, len(titles))
    across = 2 if count == 4 else min(count, ACROSS)
    rows = -(-count // across)
    total = rows * height + (rows - 1) * GAP
    figure = make_subplots(
        rows, across, subplot_titles=[text(each) for each in titles], vertical_spacing=GAP / max(total, GAP), **options
    )
    figure.layout.template = TEMPLATE
    figure.update_annotations(font_size=13)
    legend = {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "x": 0}
    figure.update_layout(height=total + 120, margin={"l": 10, "r": 20, "t": 50, "b": 70}, legend=legend)
    return figure, [{"row": i // across + 1, "col": i % across + 1} for i in range(count)]
