"""Boxes in words and tables. Figures come from held-out runs, unless they are called `fitted`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from waypost.analysis.boxes import Axis, Bools, Box, Cases
from waypost.analysis.wording import listed, percent, quantity

POINTS = 1500
MEASURES = ["coverage", "density", "mass", "runs", "fitted_coverage", "fitted_density"]
COLUMNS = {
    "boxes": ["box", "where", *MEASURES],
    "limits": ["box", "uncertainty", "side", "limit", "value", "unit", "minimum", "maximum", "p_value"],
    "trajectory": ["box", "step", "where", "restricted", *MEASURES],
}


def _ends(axis: Axis, inside: Bools) -> dict[str, float]:
    """The limits that there are. Whole numbers include both ends, and others only the low one."""
    first, last = np.flatnonzero(inside)[[0, -1]]
    ends = {"low": float(axis.edges[first - 1])} if first else {}
    if last < len(axis.edges):
        ends["high"] = float(axis.edges[last])
    return {side: np.ceil(end) - (side == "high") for side, end in ends.items()} if axis.whole else ends


def _words(axis: Axis, inside: Bools, side: str | None = None) -> str:
    """What an input is inside a box, or at one `side` of it."""
    if axis.labels:
        among, others = (
            [label for label, held in zip(axis.labels, inside, strict=False) if held == want] for want in (True, False)
        )
        return listed(among, "or") if len(among) <= max(2, len(others)) else f"not {listed(others, 'or')}"
    ends = {key: quantity(end, axis.unit) for key, end in _ends(axis, inside).items() if side in (None, key)}
    if len(ends) == 2:
        return ends["low"] if ends["low"] == ends["high"] else f"from {ends['low']} to {ends['high']}"
    return f"at least {ends['low']}" if "low" in ends else f"{'at most' if axis.whole else 'below'} {ends['high']}"


def _where(cases: Cases, box: Box, order: Sequence[int] | None = None) -> str:
    order = np.flatnonzero((box != cases.everything).any(1)).tolist() if order is None else order
    return listed([f"{cases.axes[i].name} is {_words(cases.axes[i], box[i])}" for i in order])


def described(
    fit: Cases, held: Cases, boxes: Sequence[Box], trajectories: Sequence[Sequence[Box]], inputs: pd.DataFrame
) -> tuple[list[str], dict[str, pd.DataFrame]]:
    """A sentence for each box, and the tables. A box counts only the runs that are in no earlier one."""
    rows: dict[str, list[Any]] = {name: [] for name in COLUMNS}
    sentences, totals, size = [], (held.failed.sum(), fit.failed.sum()), len(held)
    failed, membership = held.failed, np.zeros(len(held), int)

    def measures(box: Box) -> list[float]:
        (failures, runs), (fitted_failures, fitted_runs) = held.count(box), fit.count(box)
        checked = [failures / max(totals[0], 1), failures / runs if runs else np.nan, runs / size, runs]
        return [*checked, fitted_failures / totals[1], fitted_failures / fitted_runs]

    for number, (box, trajectory) in enumerate(zip(boxes, trajectories, strict=True), 1):
        limits = sorted(fit.limits(box), key=lambda pair: np.divide(*fit.count(pair[1])))  # the most telling first
        for (i, side), wider in limits:
            axis, column = fit.axes[i], inputs.iloc[:, i]
            value, ends = (
                (box[i].sum(), [0, axis.size])
                if axis.labels
                else (_ends(axis, box[i])[side], column.agg(["min", "max"]))
            )
            words = _words(axis, box[i], side)
            rows["limits"].append([number, axis.name, side, words, value, axis.unit, *ends, held.p_value(box, wider)])
        where, found = _where(fit, box, list(dict.fromkeys(limit.axis for limit, _ in limits))), measures(box)
        rows["boxes"].append([number, where, *found])
        for step, each in enumerate(trajectory):
            restricted = int((each != fit.everything).any(1).sum())
            rows["trajectory"].append([number, step, _where(fit, each), restricted, *measures(each)])
        sentences.append(_sentence(number, where, *found[:2]))
        membership[np.flatnonzero(membership == 0)[held.inside(box)]] = number
        fit, held = fit[~fit.inside(box)], held[~held.inside(box)]
    tables = {name: pd.DataFrame(rows[name], columns=columns) for name, columns in COLUMNS.items()}
    limits_table = tables["limits"]
    if doubtful := list(limits_table.loc[limits_table["p_value"] > 0.05, "uncertainty"].unique()):
        sentences.append(f"The held-out futures do not confirm every limit on {listed(doubtful)}.")
    points = inputs[list(limits_table["uncertainty"].unique())].reset_index(drop=True)
    points = points.assign(**{"(fails)": failed, "(box)": membership})
    return sentences, tables | {"points": points.iloc[:: -(-len(points) // POINTS) or 1].reset_index(drop=True)}


def _sentence(number: int, where: str, coverage: float, density: float) -> str:
    if np.isnan(density):
        return f"The policy may fail where {where}, but no held-out future lies there; run more."
    often, held = percent(density), percent(coverage)
    if number == 1:
        return f"The policy fails in {often} of futures where {where}; these hold {held} of its failures."
    return f"It fails in {often} of the other futures where {where}; these hold another {held}."
