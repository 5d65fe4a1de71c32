"""The kinds of column in a case's tables, each of which checks its cells."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from waypost.errors import InputError, unknown
from waypost.files.tables import Table, plain, read_table


@dataclass(frozen=True)
class Number:
    low: float = -math.inf
    high: float = math.inf
    above: bool = False
    """Whether `low` itself is refused."""
    whole: bool = False
    blank: float | None = None

    def read(self, table: Table, column: str) -> Any:
        values = table.numbers(column, self.blank)
        bad = (values <= self.low if self.above else values < self.low) | (values > self.high)
        if (bad := bad | (self.whole & (values % 1 > 0))).any():
            ends = f"{'above' if self.above else 'from'} {self.low:g}" + f" up to {self.high:g}" * (
                self.high < math.inf
            )
            kind = "whole number" if self.whole else "number"
            table.fail(int(bad.argmax()), f"{column} is {values[bad][0]:g}; give a {kind} {ends}")
        return values.astype(np.int64) if self.whole else values


@dataclass(frozen=True)
class Word:
    """Text, or its position among the `known` words."""

    known: Sequence[str] | None = None
    blank: str | None = None

    def read(self, table: Table, column: str) -> Any:
        positions = {plain(word): position for position, word in enumerate(self.known or ())}

        def parse(cell: str) -> str | int:
            if not cell and self.blank is None:
                raise InputError("the cell is empty; fill it in")
            if self.known is not None and plain(cell) not in positions:
                raise unknown(column.replace("_", " "), cell, self.known)
            return positions.get(plain(cell), cell)

        return table.convert(column, parse)


@dataclass(frozen=True)
class When:
    """The month of a date, counted from January 1970. A year alone means its January."""

    blank: int | None = None

    def read(self, table: Table, column: str) -> Any:
        dates = table.dates(column, blank=self.blank is not None).astype("datetime64[M]")
        return np.where(np.isnat(dates), self.blank or 0, dates.astype(np.int64))


Columns = dict[str, Number | Word | When]


def read_columns(path: Path, columns: Columns) -> tuple[Table, pd.DataFrame]:
    """The table, for naming rows in messages, and its checked columns. Any others, such as notes, are ignored."""
    table = read_table(path, list(columns))
    if not len(table):
        raise InputError(f"{path}: there are no rows below the header; add some")
    return table, pd.DataFrame({name: kind.read(table, name) for name, kind in columns.items()})
