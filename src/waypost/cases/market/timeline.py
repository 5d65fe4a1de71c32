"""The inputs of every month: the record where there is one, and after it a projection that starts where it ends."""

import numpy as np
import pandas as pd

from waypost.cases.market import records as r
from waypost.cases.market.case import Case
from waypost.model.spaces import Floats

HYDRO_YEARS = 10
"""A month's future water is its mean over this many recorded years."""


def _seasonal(record: Floats, years: int, months: int) -> Floats:
    """The record, then each calendar month's mean over its last `years` years."""
    recent = np.arange(len(record))[-12 * years :]
    means = np.bincount(recent % 12, record[recent]) / np.bincount(recent % 12)
    return np.concatenate([record, means[np.arange(len(record), max(months, len(record))) % 12]])[:months]


def build_months(case: Case) -> r.Table:
    first, rules = case.first_year, case.settings.market
    count = 12 * (case.settings.end_year - first + 1)
    starts = np.datetime64(f"{first}-01") + np.arange(count + 1)
    year, hours = first + np.arange(count) // 12, np.diff(starts.astype("datetime64[h]")).astype(float)
    months = np.zeros(count, r.MONTH)
    months["hours"] = hours
    months["weather"] = np.where(hours == 29 * 24, r.LEAP_FEBRUARY, np.arange(count) % 12)

    history = case.history.reindex(range(count))
    power = history[["demand_gwh", "net_exports_gwh", "hydro_gwh"]].mul(1000 / hours, axis=0)
    recorded = int(power["demand_gwh"].count())
    months["demand"] = _seasonal(power["demand_gwh"].to_numpy()[:recorded], 1, count)
    fading = np.clip(1 - (np.arange(count) - recorded + 1) / (12 * rules.join_years), 0, 1)
    months["exports"] = _seasonal(power["net_exports_gwh"].to_numpy()[:recorded], 1, count) * fading
    # Recorded demand was met, whatever the model's smooth exports make of its peaks.
    months["import_limit"] = np.inf if rules.import_limit_mw is None else rules.import_limit_mw
    months["import_limit"][:recorded] = np.inf
    months["hydro"] = _seasonal(power["hydro_gwh"].dropna().to_numpy(), HYDRO_YEARS, count)
    # The record gives capacity at the end of each month.
    rooftop = history["rooftop_mw"].ffill()
    months["rooftop"] = (rooftop + rooftop.shift().bfill()) / 2
    months["carbon_price"] = history["carbon_price"].fillna(0)

    held = case.years.reindex(range(case.years.index[0], max(year[-1], case.years.index[-1]) + 1)).ffill()
    last = {column: case.years[column].dropna().index[-1] for column in ("cpi", "network")}
    months["cpi"] = held["cpi"][year] / held["cpi"][case.settings.base_year]
    months["years_past_cpi"] = np.maximum(year - last["cpi"], 0)
    months["gas_price"], months["gst"] = held["gas_price"][year], held["gst"][year]
    months["households"] = np.interp(first + np.arange(count) / 12, held.index, held["households"])
    months["tariff_rest"] = held[["network", "environmental", "retail"]].sum(axis=1)[year]
    months["joined"] = np.clip((year - last["network"]) / rules.join_years, 0, 1)
    return months


def build_outlooks(case: Case, count: int) -> r.Table:
    """Forecasts [outlook, month], held until the record ends at their values then. A year's stands at its middle."""
    now = case.first_year + (np.arange(count) + 0.5) / 12
    demand_ends, rooftop_ends = case.first_year + case.history[["demand_gwh", "rooftop_mw"]].count() / 12
    # Future demand repeats the last 12 recorded months, so it grows from their middle.
    demand_time = np.where(now < demand_ends, demand_ends - 0.5, now)
    mw_per_gwh = 1000 / 8760 / case.settings.market.rooftop_yield if case.settings.market.rooftop_yield else 0.0

    def at(rows: pd.DataFrame, column: str, time: Floats | float) -> Floats:
        return np.asarray(np.interp(time, rows["year"] + 0.5, rows[f"{column}_gwh"]))

    outlooks = np.zeros((len(case.outlooks), count), r.OUTLOOK)
    for outlook, (_, rows) in zip(outlooks, case.forecasts.groupby("outlook", sort=False), strict=True):
        for column in "consumption", "efficiency":
            outlook[column] = at(rows, column, demand_time)
        for sector in "residential", "business":
            column = f"rooftop_{sector}"
            outlook[sector] = (
                at(rows, column, np.maximum(now, rooftop_ends)) - at(rows, column, rooftop_ends)
            ) * mw_per_gwh
    return outlooks
