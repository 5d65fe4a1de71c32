"""A case: a folder of small tables, read and checked."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd

from waypost.cases.market import records as r
from waypost.cases.market.columns import Columns, Number, When, Word, read_columns
from waypost.cases.market.profiles import PROFILE_TABLES, read_profiles
from waypost.cases.market.settings import CaseFile, read_case_file
from waypost.errors import InputError, at, unknown
from waypost.files.tables import Table
from waypost.files.write import whole
from waypost.model.spaces import Floats

BUNDLED = Path(__file__).parent / "data"
CASE_FILE = "case.toml"
TABLES = ("technologies", "fleet", "history", "years", "forecasts", *PROFILE_TABLES)
OPTIONAL_TABLES = ("investment", "recorded")

AMOUNT, POSITIVE, FRACTION = Number(0), Number(0, above=True), Number(0, 1)
SHARE, YEAR = Number(0, 1, above=True), Number(1900, 2200, whole=True)
LATER = Number(0, blank=math.nan)
"""A column whose record may end before its table does."""


@dataclass(frozen=True)
class Case:
    """Words that name a technology, source, class or status are held as positions, and dates as months since 1970."""

    settings: CaseFile
    paths: Mapping[str, Path]
    technologies: pd.DataFrame
    fleet: pd.DataFrame
    history: pd.DataFrame
    years: pd.DataFrame
    forecasts: pd.DataFrame
    investment: pd.DataFrame | None
    profiles: Floats
    """[series, 365, 48]"""

    @property
    def first_year(self) -> int:
        return int(1970 + self.history["month"].iloc[0] // 12)

    @property
    def outlooks(self) -> list[str]:
        return list(self.forecasts["outlook"].unique())


def locate(case: str | PathLike[str]) -> tuple[CaseFile, dict[str, Path]]:
    """The settings of a bundled case or a folder, and the file of each of its tables."""
    bundled = sorted(folder.name for folder in BUNDLED.iterdir())
    folder = BUNDLED / case if case in bundled else Path(case)
    if not folder.is_dir():
        raise InputError(f"{unknown('case', str(case), bundled)} (or give a folder that holds a {CASE_FILE})")
    if not (folder / CASE_FILE).is_file():
        raise InputError(f"{folder} has no {CASE_FILE}; start from a copy made by `waypost copy-case`")
    settings, paths = read_case_file(folder / CASE_FILE), {"case": folder / CASE_FILE}
    if settings.tables_from not in (None, *bundled):
        raise InputError(f"{folder / CASE_FILE}: tables_from: {unknown('case', settings.tables_from, bundled)}")
    for name in (*TABLES, *OPTIONAL_TABLES):
        found = [path for path in (folder / f"{name}.csv", folder / f"{name}.xlsx") if path.is_file()]
        if len(found) > 1:
            raise InputError(f"{folder} has both {name}.csv and {name}.xlsx; keep one")
        if found or settings.tables_from:
            paths[name] = found[0] if found else BUNDLED / str(settings.tables_from) / f"{name}.csv"
        elif name in TABLES:
            raise InputError(f"{folder} has no {name}.csv; add it")
    return settings, paths


def copy_case(case: str | PathLike[str], folder: Path) -> list[Path]:
    """Copy a case, with any tables that it borrows, into a new or empty folder."""
    paths = locate(case)[1].values()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use; choose a new or empty folder")
    for path in paths:
        with whole(folder / path.name) as file:
            lines = path.read_bytes().splitlines(keepends=True)
            file.writelines(line for line in lines if not line.startswith(b"tables_from"))
    return [folder / path.name for path in paths]


def read_case(case: str | PathLike[str]) -> Case:
    settings, paths = locate(case)
    technologies = _technologies(paths["technologies"])
    technology = Word(technologies["technology"].tolist())
    history = _history(paths["history"])
    first = int(1970 + history["month"].iloc[0] // 12)
    with at(paths["case"]):
        if not first <= settings.base_year <= settings.scenario_start <= settings.end_year:
            raise InputError(
                f"put base_year, scenario_start and end_year in that order, from history's first year {first}"
            )
        if settings.scenario_start == first:
            raise InputError(f"scenario_start must leave a year of history before it; make it {first + 1} or later")
    return Case(
        settings,
        paths,
        technologies,
        _fleet(paths["fleet"], technology, technologies),
        history,
        _years(paths["years"], first, settings.base_year),
        _forecasts(paths["forecasts"], settings.end_year),
        _investment(paths["investment"], technology, technologies) if "investment" in paths else None,
        read_profiles(paths),
    )


def _refuse(table: Table, bad: "pd.Series[bool]", cause: str) -> None:
    if bad.any():
        table.fail(int(bad.to_numpy().argmax()), cause)


def _technologies(path: Path) -> pd.DataFrame:
    columns: Columns = {"technology": Word(), "source": Word(r.SOURCES), "group": Word(blank="")}
    columns |= {"base_price": AMOUNT, "gas_gj_per_mwh": Number(0, blank=0), "lower_factor": FRACTION}
    columns |= {"upper_factor": SHARE, "availability": SHARE, "best_availability": Number(0, 1, blank=1)}
    columns |= {"improvement_weight": Number(0, blank=0), "emission_factor": AMOUNT}
    table, rows = read_columns(path, columns)
    _refuse(table, rows["technology"].duplicated(), "this technology is listed twice; keep one row")
    _refuse(table, rows["lower_factor"] > rows["upper_factor"], "lower_factor is above upper_factor; swap them")
    _refuse(
        table, rows["availability"] > rows["best_availability"], "best_availability is below availability; raise it"
    )
    return rows


def _fleet(path: Path, technology: Word, technologies: pd.DataFrame) -> pd.DataFrame:
    columns: Columns = {"name": Word(), "technology": technology, "capacity_mw": POSITIVE}
    columns |= {"dispatch_class": Word(r.CLASSES), "status": Word(r.STATUSES), "opens": When()}
    columns |= {"closes": When(blank=12 * 10_000), "emission_factor": LATER, "storage_mwh": Number(0, blank=0)}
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


def _history(path: Path) -> pd.DataFrame:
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


def _years(path: Path, first: int, base_year: int) -> pd.DataFrame:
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


def _forecasts(path: Path, last: int) -> pd.DataFrame:
    columns: Columns = {"outlook": Word(), "year": YEAR, "consumption_gwh": POSITIVE, "efficiency_gwh": AMOUNT}
    table, rows = read_columns(path, columns | {"rooftop_residential_gwh": AMOUNT, "rooftop_business_gwh": AMOUNT})
    years = rows.groupby("outlook", sort=False)["year"]
    _refuse(table, years.diff() <= 0, "this year is not after the outlook's last; list each once, in order")
    _refuse(table, years.transform("max") < last, f"this outlook stops before {last}; extend it, or lower end_year")
    saved = rows.groupby("year")["efficiency_gwh"].transform("max")
    _refuse(table, rows["consumption_gwh"] <= saved, "an outlook's efficiency_gwh would leave no consumption; lower it")
    return rows


def _investment(path: Path, technology: Word, technologies: pd.DataFrame) -> pd.DataFrame:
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
