"""A year of half-hourly demand, wind and sun, stored as a few shapes of the day and each day's weight on them.

Every day keeps its own weights, in order, so heat waves and calm spells survive the fit.
"""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from waypost.cases.market.records import SERIES
from waypost.errors import InputError
from waypost.files.tables import read_table
from waypost.files.write import write_csv
from waypost.model.spaces import Floats

DAYS, SLOTS = 365, 48
PROFILE_TABLES = SHAPES, WEIGHTS = "profile_shapes", "profile_days"
COMPONENTS = {"demand": 8, "wind": 6, "solar": 4, "rooftop": 4}


def fit_profile(series: str, year: Floats) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The shapes [48] and daily weights [365] that best give `year` [365, 48], scaled to a mean of 1."""
    count = COMPONENTS[series]
    shapes = np.linalg.svd(year, full_matrices=False).Vh[:count]
    shapes *= np.sign(shapes[np.arange(count), np.abs(shapes).argmax(axis=1)])[:, None] * np.sqrt(SLOTS)
    weights = year / year.mean() @ shapes.T / SLOTS
    names = [f"{series}_{number}" for number in range(1, count + 1)]
    return pd.DataFrame(shapes.T.round(3) + 0.0, columns=names), pd.DataFrame(weights.round(3) + 0.0, columns=names)


def _read(path: Path, length: int, what: str) -> pd.DataFrame:
    table = read_table(path, [f"{series}_1" for series in SERIES], [f"{s}_{n}" for s in SERIES for n in range(2, 49)])
    if len(table) != length:
        raise InputError(f"{path}: there are {len(table)} rows; give one for each of the {length} {what}")
    names = [name for name in table.cells if re.fullmatch(rf"({'|'.join(SERIES)})_\d+", str(name))]
    return pd.DataFrame({name: table.numbers(str(name)) for name in names})


def _read_both(paths: Mapping[str, Path]) -> tuple[pd.DataFrame, pd.DataFrame]:
    shapes, weights = _read(paths[SHAPES], SLOTS, "half-hours"), _read(paths[WEIGHTS], DAYS, "days of a year")
    for name in shapes.columns.symmetric_difference(weights.columns):
        raise InputError(f"{paths[WEIGHTS if name in shapes else SHAPES]}: the column {name} is missing; add it")
    return shapes, weights


def read_profiles(paths: Mapping[str, Path]) -> Floats:
    """Each series [series, 365, 48], with a mean of 1."""
    shapes, weights = _read_both(paths)
    profiles = []
    for series in SERIES:
        names = [name for name in shapes if str(name).startswith(f"{series}_")]
        profile = np.maximum(np.einsum("dk,sk->ds", weights[names], shapes[names]), 0)
        if not (profile.any(axis=1).all() if series == "demand" else profile.any()):
            raise InputError(f"{paths[WEIGHTS]}: {series} is 0 for too long; give it weights above 0")
        profiles.append(profile / profile.mean())
    return np.array(profiles)


def write_profiles(folder: Path, shapes: pd.DataFrame, weights: pd.DataFrame) -> None:
    half_hours = [f"{slot // 2:02}:{slot % 2 * 30:02}" for slot in range(SLOTS)]
    write_csv(folder / f"{SHAPES}.csv", pd.concat([pd.DataFrame({"from": half_hours}), shapes], axis=1))
    write_csv(folder / f"{WEIGHTS}.csv", pd.concat([pd.DataFrame({"day": range(1, DAYS + 1)}), weights], axis=1))


def replace_profile(paths: Mapping[str, Path], series: str, year: Floats) -> None:
    """Fit one series of a case anew, and keep the others."""
    for path in (paths[name] for name in PROFILE_TABLES if paths[name].suffix != ".csv"):
        raise InputError(f"{path} is a workbook, and the fit is written as CSV; save it as CSV, and remove it")
    tables = [
        pd.concat([new, old.drop(columns=old.filter(regex=f"^{series}_").columns)], axis=1)
        for old, new in zip(_read_both(paths), fit_profile(series, year), strict=True)
    ]
    write_profiles(paths["case"].parent, *tables)
