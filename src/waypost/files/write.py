"""Files are written whole or not at all, and never hold a pickle."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from waypost.errors import InputError
from waypost.files.cells import csv_text


@contextmanager
def whole(path: Path) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `path` only once all of it is on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_csv_name(path: Path) -> None:
    """A slip must not put CSV text in the place of a model, or under a workbook's name."""
    if path.is_dir() or path.suffix.lower() != ".csv":
        raise InputError(f"{path} is not a CSV file; give a name that ends in .csv")


def write_text(path: Path, text: str) -> None:
    with whole(path) as file:
        file.write(text.encode())


def to_json(value: Any) -> str:
    """JSON text, with NumPy's numbers and arrays as plain ones and anything else as its label."""
    return json.dumps(
        value, indent=1, default=lambda each: each.tolist() if isinstance(each, np.generic | np.ndarray) else str(each)
    )


def write_json(path: Path, value: Any) -> None:
    write_text(path, to_json(value) + "\n")


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with whole(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)


def write_parquet(path: Path, table: pd.DataFrame) -> None:
    with whole(path) as file:
        table.to_parquet(file, index=False)


def write_csv(path: Path, tables: pd.DataFrame | Iterable[pd.DataFrame]) -> None:
    """Write a table, or its pieces as they arrive. Text that a spreadsheet would run gets a leading apostrophe."""
    with whole(path) as file:
        for number, table in enumerate([tables] if isinstance(tables, pd.DataFrame) else tables):
            file.writelines(csv_text(table, header=number == 0))
