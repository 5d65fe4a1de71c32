"""Heat maps of an outcome over two uncertainties."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from waypost.analysis.discovery import parse_failure
from waypost.errors import InputError, unknown
from waypost.files.runs import RunSource, read_runs
from waypost.report.evidence import evidence
from waypost.report.panels import panels, text, with_unit
from waypost.report.sources import discovery_name, discovery_of, results_of
from waypost.study.results import Results

MAPS, RUNS_IN_A_CELL, STUDY_RUNS = 12, 8, 50_000


def heat_maps(
    source: Results | RunSource,
    name: str | None = None,
    *,
    outcome: str | None = None,
    x: str | None = None,
    y: str | None = None,
    cells: int | None = None,
) -> go.Figure:
    """An outcome's mean over two uncertainties, with a map for each policy on one scale, as in Pei (2021, figure 5.3).

    A table of runs needs `outcome`, `x` and `y`. In a study they are by default the failing outcome and the most
    telling uncertainties of the discovery `name`, and the policies are its own, the leader and the baseline.
    A range is cut into `cells` equal parts, by default as many as leave a few runs in each cell.
    """
    if isinstance(source, Results) or (isinstance(source, str | Path) and Path(source).is_dir()):
        return _draw(*_of_a_study(results_of(source), name, outcome, x, y), cells)
    if not (isinstance(source, pd.DataFrame | tuple | str | Path) and outcome and x and y):
        raise InputError("outside a study, a heat map takes a table of runs; give it with outcome, x and y")
    return _draw(source, outcome, x, y, cells)


def _of_a_study(
    results: Results, name: str | None, outcome: str | None, x: str | None, y: str | None
) -> tuple[pd.DataFrame, str, str, str]:
    name = discovery_name(results, name)
    findings, found, spec = discovery_of(results, name), evidence(results), results.spec
    for axis in {x, y} - {None, *spec.uncertainties}:
        raise unknown("uncertainty", axis, spec.uncertainties)
    telling = list(findings.tables["limits"]["uncertainty"])
    screened = results.findings("screen").facts["kept"] if "screen" in results.stages else []
    ranked = dict.fromkeys([*telling, *screened, *(results.study["scenarios"]["vary"] or spec.uncertainties)])
    others = (each for each in ranked if telling and each not in (x, y))
    across, up = x or next(others, None), y or next(others, None)
    if not (across and up):
        raise InputError(f"a heat map takes a box and two uncertainties. {findings.facts['sentence']}")
    outcome = outcome or parse_failure(results.study["discover"][name]["fails"], spec.outcomes)[0][0].outcome
    spec.position(outcome)
    policies = [(findings.facts["method"], findings.facts["policy"])]
    policies += [(method, found.chosen[method]) for method in (found.leader, found.baseline)]
    count = min(STUDY_RUNS, *(found.futures[method] for method, _ in policies))
    runs = pd.concat(
        [
            results.first_runs(*each, [outcome, across, up], count).assign(policy=found.name(*each))
            for each in dict.fromkeys(policies)
        ],
        ignore_index=True,
    )
    runs.attrs.update(spec.columns)
    return runs, outcome, across, up


def _draw(runs: RunSource, outcome: str, x: str, y: str, cells: int | None) -> go.Figure:
    table = read_runs(runs, [outcome, x, y])
    for name in {outcome, x, y} - set(table):
        raise unknown("column", name, table)
    if table[outcome].dtype.kind not in "iufb" or table[[outcome, x, y]].isna().any(axis=None):
        raise InputError(f"{outcome} must be a number in every run, and {x} and {y} filled in; correct the table")
    policy = table["policy"].astype(str) if "policy" in table else pd.Series("", table.index)
    names, units = list(policy.unique()), table.attrs.get("units", {})
    titles = {name: text(with_unit(name, units.get(name))) for name in (outcome, x, y)}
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
    figure.update_xaxes(title=titles[x], title_standoff=4).update_yaxes(title=titles[y], col=1)
    bar = {"title": {"text": titles[outcome], "side": "right"}, "thickness": 12}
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
