"""Figures of a screening."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from waypost.errors import InputError, unknown
from waypost.report.evidence import OUTCOMES
from waypost.report.panels import COLOURS, MUTED, panels, text
from waypost.report.sources import Source, screening_of
from waypost.simulation.method import Findings

ROW = 22
"""The height of one uncertainty's bars, in pixels."""


def _varying(table: pd.DataFrame, findings: Findings, outcomes: Sequence[str] | None) -> list[str]:
    """The outcomes to draw: those asked for or else those that counted, less any that never vary."""
    outcomes = [outcomes] if isinstance(outcomes, str) else outcomes
    for name in set(outcomes or ()) - set(table["outcome"]):
        raise unknown("outcome", name, table["outcome"].unique())
    varying = list(table.dropna(subset="total")["outcome"].unique())
    wanted = outcomes or findings.facts["outcomes"][:OUTCOMES]
    return [name for name in wanted if name in varying] or varying[:OUTCOMES]


def _strongest(table: pd.DataFrame, index: str, most: int) -> list[str]:
    return list(table.groupby("uncertainty", sort=False)[index].max().nlargest(most).index)


def indices(source: Source, outcomes: Sequence[str] | None = None, most: int = 16) -> go.Figure:
    """The first-order and total indices of the `most` influential uncertainties, with their 95% bounds."""
    findings = screening_of(source)
    table = findings.tables["sensitivity"]
    shown = _varying(table, findings, outcomes)
    order = _strongest(table[table["outcome"].isin(shown)], "total", most)
    figure, places = panels(shown, ROW * len(order) + 20, shared_yaxes=True)
    for number, (outcome, place) in enumerate(zip(shown, places, strict=False)):
        rows = table[table["outcome"] == outcome].set_index("uncertainty").loc[order]
        for index, name, colour in (("total", "total", "#9cc3e0"), ("first", "first-order", COLOURS[0])):
            low, high = rows[f"{index}_low"], rows[f"{index}_high"]
            error = {"array": high - rows[index], "arrayminus": rows[index] - low, "thickness": 1, "width": 0}
            figure.add_bar(
                x=rows[index],
                y=[text(each) for each in order],
                orientation="h",
                name=name,
                legendgroup=index,
                showlegend=number == 0,
                marker_color=colour,
                error_x=error,
                customdata=list(zip(low, high, strict=True)),
                hovertemplate="%{y}: %{x:.3f} (%{customdata[0]:.3f} to %{customdata[1]:.3f})",
                **place,
            )
    figure.update_yaxes(type="category", autorange="reversed", dtick=1, showgrid=True, tickson="boundaries")
    return figure.update_xaxes(range=[0, 1], tickformat=".0%", nticks=5).update_layout(bargap=0.2, barmode="group")


def indices_over_time(
    source: Source, outcomes: Sequence[str] | None = None, index: str = "total", most: int = len(COLOURS)
) -> go.Figure:
    """The "total" or "first" index of the `most` influential uncertainties in each period."""
    findings = screening_of(source)
    table = findings.tables["over_time"]
    if index not in ("total", "first"):
        raise unknown("index", index, ("total", "first"))
    if table.empty:
        raise InputError("the model has one period, so there is nothing to draw over time; use figures.indices")
    shown = _varying(table, findings, outcomes)
    table = table[table["outcome"].isin(shown)]
    order = _strongest(table.groupby(["uncertainty", "outcome"])[index].mean().reset_index(), index, most)
    figure, places = panels(shown, 200, shared_yaxes=True)
    for number, (outcome, place) in enumerate(zip(shown, places, strict=False)):
        for rank, name in enumerate(order):
            rows = table[(table["outcome"] == outcome) & (table["uncertainty"] == name)]
            figure.add_scatter(
                x=rows["period"].map(text),
                y=rows[index].round(4),
                mode="lines",
                name=text(name),
                legendgroup=str(rank),
                showlegend=number == 0,
                line_color=COLOURS[rank % len(COLOURS)],
                **place,
            )
    figure.update_xaxes(type="category", nticks=6, tickangle=0)
    return figure.update_yaxes(range=[0, 1.02], tickformat=".0%").update_yaxes(title=f"{index} index", col=1)


def fixing(source: Source) -> go.Figure:
    """How each outcome's correlation with the full model grows as the ranked uncertainties are varied too."""
    findings = screening_of(source)
    table, facts = findings.tables["fixing"], findings.facts
    figure, _ = panels([""], 300)
    for number, outcome in enumerate(facts["outcomes"]):
        rows = table[table["outcome"] == outcome].dropna(subset="correlation")
        line: dict[str, Any] = {"name": text(outcome), "line_color": COLOURS[number % len(COLOURS)]}
        figure.add_scatter(x=rows["varied"], y=rows["correlation"], mode="lines+markers", showlegend=True, **line)
    steps = table.drop_duplicates("varied")
    labels = [f"+ {text(name)}" if name else "none" for name in steps["added"]]
    guide = {"line": {"color": MUTED, "dash": "dot", "width": 1}, "exclude_empty_subplots": False}
    figure.add_hline(facts["threshold"], annotation_text="threshold", annotation_position="top left", **guide)
    cut = len(facts["kept"]) - len(facts["for_other_plans"])
    figure.add_vline(cut, annotation_text="enough", annotation_position="bottom right", **guide)
    figure.update_xaxes(tickvals=steps["varied"], ticktext=labels, title="uncertainties varied")
    figure.update_yaxes(title="correlation with the full model", rangemode="tozero")
    return figure.update_layout(height=figure.layout.height + 100)
