"""A case: a folder of small tables, read and checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd

from waypost.cases.market import tables
from waypost.cases.market.columns import Word
from waypost.cases.market.profiles import PROFILE_TABLES, read_profiles
from waypost.cases.market.settings import CaseFile, read_case_file
from waypost.errors import InputError, at, unknown
from waypost.files.write import whole
from waypost.model.spaces import Floats

BUNDLED = Path(__file__).parent / "data"
CASE_FILE = "case.toml"
TABLES = ("technologies", "fleet", "history", "years", "forecasts", *PROFILE_TABLES)
OPTIONAL_TABLES = ("investment", "recorded")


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
        return _first_year(self.history)

    @property
    def outlooks(self) -> list[str]:
        return list(self.forecasts["outlook"].unique())


def _first_year(history: pd.DataFrame) -> int:
    return int(1970 + history["month"].iloc[0] // 12)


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
    borrowed = locate(settings.tables_from)[1] if settings.tables_from else {}
    for name in (*TABLES, *OPTIONAL_TABLES):
        found = [path for path in (folder / f"{name}.csv", folder / f"{name}.xlsx") if path.is_file()]
        if len(found) > 1:
            raise InputError(f"{folder} has both {name}.csv and {name}.xlsx; keep one")
        if found or name in borrowed:
            paths[name] = found[0] if found else borrowed[name]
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
    technologies = tables.read_technologies(paths["technologies"])
    technology = Word(technologies["technology"].tolist())
    history = tables.read_history(paths["history"])
    first = _first_year(history)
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
        tables.read_fleet(paths["fleet"], technology, technologies),
        history,
        tables.read_years(paths["years"], first, settings.base_year),
        tables.read_forecasts(paths["forecasts"], settings.end_year),
        tables.read_investment(paths["investment"], technology, technologies) if "investment" in paths else None,
        read_profiles(paths),
    )
