"""Figures of how the searches and the learning got on, and of how many scenarios they needed."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from waypost.errors import InputError
from waypost.report.look import GREY, Trace, band, figure, keyed, style
from waypost.report.panels import COLOURS
from waypost.report.sources import Study, results_of
from waypost.study.results import Results

POINTS, PANELS = 80, 12


def _curves(results: Results, column: str, what: str) -> dict[str, pd.DataFrame]:
    """The curves that have a column starting with `column`, and more than one point, by method."""
    tables = {method: results.solution(method).tables.get("curve", pd.DataFrame()) for method in results.methods}
    curves = {name: each for name, each in tables.items() if len(each) > 1 and each.filter(regex=f"^{column}").size}
    if not curves:
        raise InputError(f"{results.folder} has no {what}, or none that ran for long enough to draw a curve")
    return curves


def over_seeds(curve: pd.DataFrame, x: str, y: str) -> pd.DataFrame:
    """Each seed's curve as a column, at the same places. A seed that stopped early keeps its last value."""
    places = np.unique(curve[x])
    places = places[np.unique(np.linspace(0, len(places) - 1, POINTS).astype(int))]
    return pd.DataFrame({seed: np.interp(places, run[x], run[y]) for seed, run in curve.groupby("seed")}, places)


def _with_band(curve: pd.DataFrame, x: str, y: str, colour: str) -> list[Trace]:
    seeds = over_seeds(curve, x, y)
    line = {"x": seeds.index, "y": seeds.mean(axis=1), "mode": "lines", "line": {"color": colour}, "hoverinfo": "x+y"}
    return [band(seeds.index, seeds.min(axis=1), seeds.max(axis=1), colour)] * (seeds.shape[1] > 1) + [line]


def learning_curves(source: Study) -> go.Figure:
    """Each agent's validation reward as it learned: the mean over seeds, in a band from the lowest to the highest."""
    results = results_of(source)
    curves = _curves(results, "reward", "agent that learns")
    traces, x = [], []
    for method, curve in curves.items():
        # A seed may train an agent for each of several rewards; its curve is their mean.
        checks = curve.assign(checks=curve.groupby("policy").cumcount() + 1)
        points = checks.groupby(["seed", "checks"])[["steps", "reward"]].mean().reset_index()
        # An agent on a map may learn from runs that were all simulated at the start.
        along = "checks" if points.duplicated(["seed", "steps"]).any() else "steps"
        traces.append(_with_band(points, along, "reward", style(results, method)[0]))
        x.append({"title": "simulator steps" if along == "steps" else "checkpoint"})
    y = [{"title": "validation reward"}] * len(curves)
    return figure(list(curves), 220, traces, x, y, horizontal_spacing=0.09)


def search_progress(source: Study) -> go.Figure:
    """Each search's ε-progress and hypervolume: the mean over seeds, in a band from the lowest to the highest."""
    results = results_of(source)
    curves = _curves(results, "epsilon_progress", "evolutionary search")
    columns = {"epsilon_progress": "ε-progress", "hypervolume": "hypervolume"}
    pairs = [(method, column) for column in columns for method in curves]
    traces = [_with_band(curves[method], "evaluations", column, style(results, method)[0]) for method, column in pairs]
    titles = [f"{method}: {columns[column]}" for method, column in pairs]
    return figure(titles, 200, traces, [{"title": "evaluations"}] * len(pairs))


def operator_shares(source: Study) -> go.Figure:
    """The share of its children that Borg gave to each operator, as a mean over seeds."""
    curves = _curves(results_of(source), "share_", "search by Borg")
    columns = list(dict.fromkeys(name for curve in curves.values() for name in curve.filter(regex="^share_")))
    traces = [
        [
            {"x": shares.index, "y": shares, "mode": "lines", "stackgroup": "all", "hovertemplate": "%{y:.0%}"}
            | {"fillcolor": COLOURS[i % len(COLOURS)], "line": {"color": "white", "width": 1}}
            | keyed(str(column).removeprefix("share_"))
            for i, column in enumerate(columns)
            if column in curve
            for shares in [over_seeds(curve, "evaluations", str(column)).mean(axis=1)]
        ]
        for curve in curves.values()
    ]
    y = {"tickformat": ".0%", "range": [0, 1]}
    return figure(list(curves), 200, traces, [{"title": "evaluations"}] * len(curves), [y] * len(curves))


def stability(source: Study) -> go.Figure:
    """Random plans' robustness over ever more scenarios, and the number chosen. The slowest to settle come first."""
    findings = results_of(source).findings("stability")
    table, chosen = findings.tables["stability"], findings.facts["scenarios"]
    needs = findings.tables["needs"].sort_values(["settled", "scenarios"], ascending=[True, False]).head(PANELS)
    titles, traces = [], []
    for outcome, measure, settled in zip(needs["outcome"], needs["measure"], needs["settled"], strict=True):
        rows = table[(table["outcome"] == outcome) & (table["measure"] == measure)]
        plans = rows.pivot_table("value", "scenarios", "policy")
        plans.loc[np.nan] = np.nan  # lifts the pen between plans
        lines = {"x": np.tile(plans.index, plans.shape[1]), "y": plans.to_numpy().T.ravel(), "hoverinfo": "x+y"}
        lines |= {"mode": "lines", "line": {"color": COLOURS[0], "width": 1}} | keyed("a random plan")
        mark: Trace = {"x": [chosen] * 2, "y": [rows["value"].min(), rows["value"].max()], "mode": "lines"}
        mark |= {"line": {"color": GREY, "dash": "dot"}, "hoverinfo": "skip"} | keyed(f"{chosen:,} chosen")
        titles.append(f"{outcome}: {measure}" + " (not settled)" * (not settled))
        traces.append([lines, mark])
    return figure(titles, 180, traces, [{"title": "scenarios", "type": "log", "dtick": 1}] * len(titles))
