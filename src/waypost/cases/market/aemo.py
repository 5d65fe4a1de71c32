"""Fits a case's demand profile to AEMO's monthly files of price and demand, 30-minute and 5-minute alike."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from waypost.cases.market import records as r
from waypost.cases.market.calendar import MONTH_DAYS
from waypost.cases.market.case import BUNDLED, Case, read_case
from waypost.cases.market.profiles import SLOTS, replace_profile
from waypost.cases.market.timeline import build_months, build_outlooks
from waypost.errors import InputError
from waypost.files.tables import Table, read_table
from waypost.model.spaces import Floats

STAMP, DEMAND, REGION = "SETTLEMENTDATE", "TOTALDEMAND", "REGION"
FIVE_MINUTES, HALF_HOUR = pd.Timedelta(minutes=5), pd.Timedelta(minutes=30)


class Part(NamedTuple):
    """One file's intervals, in order of time. `positions` are their places in the table."""

    table: Table
    positions: Sequence[int]
    regions: Sequence[str]
    starts: pd.DatetimeIndex
    ends: pd.DatetimeIndex
    demand: Floats


def _show(time: pd.Timestamp) -> str:
    return f"{time:%Y-%m-%d %H:%M}"


def _read_part(path: Path) -> Part:
    table = read_table(path, [STAMP, DEMAND], [REGION])
    if len(table) < 2:
        raise InputError(f"{path}: there are hardly any rows; give a whole month")
    stamps = table.dates(STAMP)
    order = np.argsort(stamps, kind="stable")
    ends = pd.DatetimeIndex(stamps[order])
    # AEMO stamps an interval with its end. Intervals were 30 minutes long until October 2021, and 5 since.
    five = np.asarray(ends.minute % 30 != 0)
    months = pd.Series(five).groupby((ends - FIVE_MINUTES).to_period("M"))
    starts = ends - pd.to_timedelta(np.where(months.transform("mean") > 0.5, 5, 30), "min")
    regions = table.texts(REGION) if REGION in table else []
    return Part(table, order.tolist(), regions, starts, ends, table.numbers(DEMAND)[order])


def _join(part: Part, i: int, previous: pd.Timestamp, where: str) -> None:
    """Raise unless interval `i` starts as the one before it ends."""
    start = part.starts[i]
    if start > previous:
        cause = f"a gap from {_show(previous)}{where} to {_show(start)}; add the missing intervals"
        part.table.fail(part.positions[i], cause)
    if start < previous:
        cause = f"an overlap: this interval starts at {_show(start)}, but one{where} runs to {_show(previous)}"
        part.table.fail(part.positions[i], f"{cause}; give each interval once")


def read_demand(paths: Sequence[Path]) -> "pd.Series[float]":
    """Mean demand in MW by the start of each half-hour, over whole months without a break."""
    files = [file for path in paths for file in (sorted(path.glob("*.[cC][sS][vV]")) if path.is_dir() else [path])]
    if not files:
        raise InputError("there are no CSV files there; give AEMO's PRICE_AND_DEMAND files, or their folder")
    parts = sorted(map(_read_part, files), key=lambda part: part.starts[0])
    region = next((part.regions[0] for part in parts if part.regions), None)
    for part in parts:
        for position in (position for position, name in enumerate(part.regions) if name != region):
            part.table.fail(position, f"the region is {part.regions[position]!r}, not {region!r}; give one region")
        for i in np.flatnonzero(part.starts[1:] != part.ends[:-1]).tolist():
            _join(part, i + 1, part.ends[i], "")
    for before, part in pairwise(parts):
        _join(part, 0, before.ends[-1], f" (in {before.table.path.name})")
    _join(parts[0], 0, parts[0].starts[0].to_period("M").start_time, " (the start of the month)")
    if (end := parts[-1].ends[-1]) != end.to_period("M").start_time:
        parts[-1].table.fail(parts[-1].positions[-1], f"a gap from {_show(end)} to the month's end; give whole months")
    demand = pd.concat([pd.Series(part.demand, part.starts) for part in parts])
    return demand.resample(HALF_HOUR).mean()


def _rooftop_mw(case: Case, month: pd.Period) -> float:
    """The mean output of the case's rooftop solar around `month`, as recorded or under the first outlook."""
    months = build_months(case)
    m = int(np.clip(12 * (month.year - case.first_year) + month.month - 1, 0, len(months) - 1))
    added = build_outlooks(case, len(months))[0, m]
    return float((months["rooftop"][m] + added["residential"] + added["business"]) * case.settings.market.rooftop_yield)


def fit_demand(folder: Path, paths: Sequence[Path]) -> pd.DataFrame:
    """Fit the profile in a case's folder to the last 12 months in the files; any other months keep their shape.

    AEMO measures demand after rooftop solar, so the case's own rooftop output is added back. Returns a row for each
    month fitted: its energy, as history.csv takes it, and its peak as measured and as fitted.
    """
    if not folder.is_dir() or folder.resolve().is_relative_to(BUNDLED.resolve()):
        raise InputError(f"{folder} is not a case folder of your own; make one with `waypost copy-case`")
    case, demand = read_case(folder), read_demand(paths)
    year, firsts, fitted = case.profiles[r.DEMAND_ROW].copy(), np.cumsum([0, *MONTH_DAYS]), []
    for month, half_hours in list(demand.groupby(pd.DatetimeIndex(demand.index).to_period("M")))[-12:]:
        assert isinstance(month, pd.Period)
        days = slice(firsts[month.month - 1], firsts[month.month])
        measured = half_hours.to_numpy().reshape(-1, SLOTS)[: len(year[days])]
        gross = measured + case.profiles[r.ROOFTOP_ROW, days] * _rooftop_mw(case, month)
        if gross.mean(axis=1).min() <= 0:
            raise InputError(f"{DEMAND} is not above 0 for a whole day in {month}; check the files")
        year[days] = gross * year[days].mean() / gross.mean()
        fitted.append((month, days, gross))
    replace_profile(case.paths, "demand", year)
    profile = read_case(folder).profiles[r.DEMAND_ROW]
    rows = [
        (
            str(month),
            gross.mean() * month.days_in_month * 0.024,
            gross.max(),
            (profile[days] / profile[days].mean()).max() * gross.mean(),
        )
        for month, days, gross in fitted
    ]
    return pd.DataFrame(rows, columns=["month", "demand_gwh", "peak_mw", "fitted_peak_mw"])
