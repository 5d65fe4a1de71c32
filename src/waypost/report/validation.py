"""The market's simulated history beside its record."""

import pandas as pd
import plotly.graph_objects as go

from waypost.cases.market.validation import UNITS
from waypost.report.panels import COLOURS, panels


def plot_validation(comparison: pd.DataFrame) -> go.Figure:
    """A panel for each indicator in a table from `waypost.cases.market.validation.validate`."""
    figure, places = panels([f"{name} ({unit})" for name, unit in UNITS.items()], 260)
    styles = {"simulated": ("lines", COLOURS[0]), "recorded": ("markers", COLOURS[1])}
    for number, (name, place) in enumerate(zip(UNITS, places, strict=True)):
        rows = comparison[comparison["indicator"] == name]
        for column, (mode, colour) in styles.items():
            legend = {"name": column, "legendgroup": column, "showlegend": number == 0}
            figure.add_scatter(x=rows["year"], y=rows[column], mode=mode, marker_color=colour, **legend, **place)
    return figure.update_yaxes(rangemode="tozero").update_layout(hovermode="x")
