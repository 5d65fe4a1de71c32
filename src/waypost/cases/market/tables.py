"""The columns of each table in a case, and what its rows must satisfy."""

import math
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from waypost.cases.market import records as r
from waypost.cases.market.columns import Columns, Number, When, Word, read_columns
from waypost.errors import InputError
from waypost.files.tables import Table

AMOUNT, POSITIVE, FRACTION = Number(0), Number(0, above=True), Number(0, 1)
SHARE, YEAR = Number(0, 1, above=True), Number(1900, 2200, whole=True)
LATER = Number(0, blank=math.nan)
"""A column whose record may end before its table does."""
MOST_EMISSIONS = 5
"""t/MWh: far above any real plant's, and far below a figure in kilograms."""


def _refuse(table: Table, bad: "pd.Series[bool]", cause: str) -> None:
    if bad.any():
        table.fail(int(bad.to_numpy().argmax()), cause)


def read_technologies(path: Path) -> pd.DataFrame:
    columns: Columns = {"technology": Word(), "source": Word(r.SOURCES), "group": Word(blank="")}
    columns |= {"base_price": AMOUNT, "gas_gj_per_mwh": Number(0, blank=0), "lower_factor": FRACTION}
    columns |= {"upper_factor": SHARE, "availability": SHARE, "best_availability": Number(0, 1, blank=1)}
    columns |= {"improvement_weight": Number(0, blank=0), "emission_factor": Number(0, MOST_EMISSIONS)}
    table, rows = read_columns(path, columns)
    _refuse(table, rows["technology"].duplicated(), "this technology is listed twice; keep one row")
    _refuse(table, rows["lower_factor"] > rows["upper_factor"], "lower_factor is above upper_factor; swap them")
    _refuse(
        table, rows["availability"] > rows["best_availability"], "best_availability is below availability; raise it"
    )
    return rows


def read_fleet(path: Path, technology: Word, technologies: pd.DataFrame) -> pd.DataFrame:
    columns: Columns = {"name": Word(), "technology": technology, "capacity_mw": POSITIVE}
    columns |= {"dispatch_class": Word(r.CLASSES), "status": Word(r.STATUSES), "opens": When()}
    columns |= {
        "closes": When(blank=12 * 10_000),
        "emission_factor": Number(0, MOST_EMISSIONS, blank=math.nan),
        "storage_mwh": Number(0, blank=0),
    }
    table, rows = read_columns(path, columns)
    kinds = technologies.iloc[rows["technology"]].reset_index(drop=True)
    stores = kinds["source"] == r.BATTERY
    _refuse(table, rows["closes"] <= rows["opens"], "it closes before it opens; check both dates")
    _refuse(table, stores & (rows["storage_mwh"] == 0), "a battery needs its storage_mwh; fill it in")
    _refuse(table, ~stores & (rows["storage_mwh"] > 0), "only a battery has storage_mwh; clear the cell")
    return rows.assign(emission_factor=rows["emission_factor"].fillna(kinds["emission_factor"]), source=kinds["source"])


def _consecutive(table: Table, values: "pd.Series[int]", what: str) -> None:
    _refuse(table, values.diff().fillna(1) != 1, f"this {what} does not follow the one above; list each once, in order")


def _record_ends(table: Table, rows: pd.DataFrame, columns: Sequence[str]) -> None:
    """A column may stop early, but it starts in the first row and has no holes."""
    for column in columns:
        hole = rows[column].isna() & (rows[column].bfill().notna() | (rows.index == 0))
        _refuse(table, hole, f"{column} is empty; only the rows after its record ends may be")


def read_history(path: Path) -> pd.DataFrame:
    columns: Columns = {"month": When(), "demand_gwh": Number(0, above=True, blank=math.nan)}
    columns |= {"net_exports_gwh": Number(blank=0), "hydro_gwh": LATER, "rooftop_mw": LATER}
    table, rows = read_columns(path, columns | {"carbon_price": Number(0, blank=0)})
    _refuse(table, rows["month"].head(1) % 12 != 0, "history must start in a January; remove the months before one")
    _consecutive(table, rows["month"], "month")
    _record_ends(table, rows, ["demand_gwh", "hydro_gwh", "rooftop_mw"])
    for column in "demand_gwh", "hydro_gwh":
        if rows[column].count() < 12:
            raise InputError(f"{path}: {column} has under a year of record; give at least 12 months")
    return rows


def read_years(path: Path, first: int, base_year: int) -> pd.DataFrame:
    open_ended: Columns = dict.fromkeys(["cpi", "households"], Number(0, above=True, blank=math.nan))
    open_ended |= dict.fromkeys(["gas_price", "network", "environmental", "retail"], LATER)
    open_ended |= {"gst": Number(0, 1, blank=math.nan)}
    table, rows = read_columns(path, {"year": YEAR, **open_ended})
    _refuse(table, rows["year"].head(1) > first, f"the years must start with history, in {first}; add the earlier ones")
    _consecutive(table, rows["year"], "year")
    _record_ends(table, rows, list(open_ended))
    if base_year not in rows.dropna(subset="cpi")["year"].to_numpy():
        raise InputError(f"{path}: the base year {base_year} has no cpi; add it")
    return rows.set_index("year")


def read_forecasts(path: Path, last: int) -> pd.DataFrame:
    columns: Columns = {"outlook": Word(), "year": YEAR, "consumption_gwh": POSITIVE, "efficiency_gwh": AMOUNT}
    table, rows = read_columns(path, columns | {"rooftop_residential_gwh": AMOUNT, "rooftop_business_gwh": AMOUNT})
    years = rows.groupby("outlook", sort=False)["year"]
    _refuse(table, years.diff() <= 0, "this year is not after the outlook's last; list each once, in order")
    _refuse(table, years.transform("max") < last, f"this outlook stops before {last}; extend it, or lower end_year")
    saved = rows.groupby("year")["efficiency_gwh"].transform("max")
    _refuse(table, rows["consumption_gwh"] <= saved, "an outlook's efficiency_gwh would leave no consumption; lower it")
    return rows


def read_investment(path: Path, technology: Word, technologies: pd.DataFrame) -> pd.DataFrame:
    columns: Columns = {"technology": technology, "capital_cost_per_kw": POSITIVE, "fixed_cost_per_kw": AMOUNT}
    columns |= {"life_years": Number(1, whole=True), "lead_years": Number(1, whole=True), "build_limit_mw": AMOUNT}
    table, rows = read_columns(path, columns | {"learning_weight": FRACTION, "storage_hours": Number(0, blank=0)})
    source = technologies["source"].iloc[rows["technology"]].reset_index(drop=True)
    _refuse(table, rows["technology"].duplicated(), "this technology is listed twice; keep one row")
    _refuse(table, source == r.HYDRO, "hydro cannot enter, as its water is given; remove the row")
    _refuse(
        table, (source == r.BATTERY) != (rows["storage_hours"] > 0), "give storage_hours for batteries, and only them"
    )
    return rows


def read_recorded(path: Path, indicators: Sequence[str]) -> pd.DataFrame:
    table, rows = read_columns(path, {"year": YEAR, **dict.fromkeys(indicators, Number(blank=math.nan))})
    _refuse(table, rows["year"].duplicated(), "this year is listed twice; keep one row")
    return rows.set_index("year")
