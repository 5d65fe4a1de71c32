"""The one reader of users' tables, CSV or .xlsx, as people and spreadsheets save them."""

import csv
import re
import zipfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn, TypeVar
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from waypost.errors import InputError, at, unknown
from waypost.files import limits
from waypost.files.cells import FORMULA
from waypost.files.spelling import BadCell, decimal_mark, is_number, parse_dates, parse_numbers

T = TypeVar("T")
HEADER_WITHIN = 50
FEW_CATEGORIES = 12


def plain(name: object) -> str:
    """A name without the letter case, spaces, hyphens and underscores that people vary."""
    return re.sub(r"[\s_-]+", "", normalize("NFKC", str(name))).casefold()


@dataclass(frozen=True)
class Table:
    """Cells as trimmed text, indexed by their row in the file. Columns that were asked for have the asked spelling."""

    path: Path
    cells: pd.DataFrame
    delimiter: str

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def fail(self, position: int, cause: str) -> NoReturn:
        """Raise for the row at `position` (from 0), naming the file and the row as a spreadsheet numbers it."""
        raise InputError(f"{self.path}, row {self.cells.index[position]}: {cause}")

    def refuse_others(self, known: Iterable[str]) -> None:
        """Raise if there is a column that is not known: a misspelt optional column must not pass unseen."""
        known = list(known)
        for column in self.cells.columns.difference(known):
            raise InputError(f"{self.path}: {unknown('column', column, known)}")

    def texts(self, column: str) -> list[str]:
        return self.convert(column, str)

    def convert(self, column: str, parse: Callable[[str], T]) -> list[T]:
        """Apply `parse`, which raises InputError, once to each distinct cell."""
        codes, distinct = pd.factorize(self.cells[column])
        parsed = []
        for code, cell in enumerate(distinct):
            try:
                parsed.append(self._converted(_unquoted(cell), parse))
            except InputError as error:
                self.fail(int(np.argmax(codes == code)), f"{column}: {error}")
        return [parsed[code] for code in codes]

    def _converted(self, cell: str, parse: Callable[[str], T]) -> T:
        try:
            return parse(cell)
        except InputError:
            # A choice may be a number, which a spreadsheet spells like any other.
            if cell:
                with suppress(BadCell, InputError):
                    return parse(f"{parse_numbers(pd.Series([cell]), self._decimal_mark)[0]:.15g}")
            raise

    def numbers(self, column: str, blank: float | None = None) -> NDArray[np.float64]:
        """A column of numbers. Empty cells are an error unless `blank` gives their value."""
        values = self._parsed(column, lambda cells: parse_numbers(cells, self._decimal_mark), blank is not None)
        return np.where(np.isnan(values), np.nan if blank is None else blank, values)

    def dates(self, column: str, blank: bool = False) -> NDArray[np.datetime64]:
        """A column of dates or times, to the second. Empty cells are an error, or NaT if `blank`."""
        return self._parsed(column, parse_dates, blank)

    def typed(self) -> pd.DataFrame:
        """Every column as numbers or as categories, for a table that nothing else describes."""
        return pd.DataFrame({name: self._typed(str(name)) for name in self.cells}, self.cells.index)

    def _typed(self, column: str) -> Any:
        distinct = self.cells[column].drop_duplicates()
        numeric = is_number(distinct)
        # Among many numbers a word is a mistake, but among a few it is one more category.
        if column != "policy" and ((numeric | (distinct == "")).all() or numeric.sum() > FEW_CATEGORIES):
            return self.numbers(column, np.nan)
        spellings: dict[str, str] = {}
        cells = self.convert(column, lambda cell: spellings.setdefault(cell.casefold(), cell) or None)
        return pd.Categorical(cells, [each for each in spellings.values() if each])

    def _parsed(self, column: str, parse: Callable[["pd.Series[str]"], NDArray[Any]], blank: bool) -> NDArray[Any]:
        cells = self.cells[column]
        if not blank and (empty := (cells == "").to_numpy()).any():
            self.fail(int(empty.argmax()), f"{column} is empty; fill it in")
        try:
            return parse(cells)
        except BadCell as bad:
            self.fail(bad.position, f"{column}: {cells.iloc[bad.position]!r} {bad.cause}")

    @cached_property
    def _decimal_mark(self) -> str | None:
        return decimal_mark(self.cells, self.delimiter)


def read_table(path: Path | str, required: Sequence[str] = (), optional: Sequence[str] = ()) -> Table:
    """Read a table whose header holds the `required` names, in any order and letter case. Other columns are kept."""
    path = Path(path)
    names = [*required, *optional]
    with at(path):
        if not path.is_file():
            raise InputError("no such file; check the path")
        limits.within(path.stat().st_size, limits.TABLE_BYTES, "bytes")
        grid, delimiter = _workbook(path, names) if zipfile.is_zipfile(path) else _delimited(path, names)
        grid = grid.fillna("").apply(lambda column: column.str.strip())
        grid = grid.loc[(grid != "").any(axis=1), (grid != "").any(axis=0)]
        if grid.empty:
            raise InputError("the file is empty")
        header = _respelt([_unquoted(cell) for cell in grid.iloc[0]], names)
        cells = grid.iloc[1:].set_axis(header, axis=1)
        if missing := [name for name in required if name not in header]:
            shown = ", ".join(missing[:8]) + (f" and {len(missing) - 8} more" if len(missing) > 8 else "")
            raise InputError(
                f"row {grid.index[0]} lacks the column{'s' * (len(missing) > 1)} {shown}; add to the header"
            )
        if repeated := [name for name in header if name and header.count(name) > 1]:
            raise InputError(f"the column {repeated[0]!r} appears twice; remove one")
    # pandas and R write row numbers in a first column without a name.
    table = Table(path, cells.iloc[:, 1:] if header[0] == "" else cells, delimiter)
    if "" in table:
        stray = (table.cells[[""]] != "").any(axis=1).to_numpy()
        table.fail(int(stray.argmax()), "a value has no column name above it; name the column, or quote the cell")
    return table


def _unquoted(cell: str) -> str:
    """Text without the apostrophe that keeps `write_csv`'s from being run, and with accents joined to their letters."""
    return normalize("NFC", cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell)


def _respelt(header: list[str], names: Sequence[str]) -> list[str]:
    spelling = {plain(name): name for name in names}
    return [cell if cell in names else spelling.get(plain(cell), cell) for cell in header]


def _header(rows: Sequence[Sequence[str]], names: Sequence[str]) -> tuple[tuple[int, int], int]:
    """The score and position of the likeliest header: the first row with the most known names, else the most cells."""
    known = {plain(name) for name in names}

    def score(row: Sequence[str]) -> tuple[int, int]:
        found = sum(plain(_unquoted(cell)) in known for cell in row)
        return found, sum(bool(cell.strip()) for cell in row)

    scores = [score(row) for row in rows] or [(0, 0)]
    best = max(scores)
    if best[0] == 0:  # an unnamed column of row numbers leaves the header one cell short
        return best, next(i for i, (_, cells) in enumerate(scores) if cells >= max(best[1] - 1, min(best[1], 2)))
    return best, scores.index(best)


def _delimited(path: Path, names: Sequence[str]) -> tuple[pd.DataFrame, str]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = list(islice(file, HEADER_WITHIN))
        if any("\0" in line for line in lines):
            raise UnicodeError
        splits = {mark: list(csv.reader(lines, delimiter=mark, skipinitialspace=True)) for mark in ",;\t|"}
        delimiter = max(splits, key=lambda mark: _header(splits[mark], names)[0])
        rows = splits[delimiter]
        first = _header(rows, names)[1]
        single = len(rows) > first and len(rows[first]) == 1  # then a comma below can only be part of a cell
        grid = pd.read_csv(
            path,
            sep=";" if single else delimiter,
            names=range(max(map(len, rows), default=0) + 1),
            skiprows=first,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            encoding="utf-8-sig",
        )
    except UnicodeError:
        raise InputError('the text is not UTF-8; save it as "CSV UTF-8" or .xlsx') from None
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{str(error).strip()}; check the quotes and the number of cells there") from None
    return grid.set_axis(grid.index + first + 1), delimiter


def _workbook(path: Path, names: Sequence[str]) -> tuple[pd.DataFrame, str]:
    try:
        with zipfile.ZipFile(path) as archive:
            limits.within(sum(each.file_size for each in archive.infolist()), limits.WORKBOOK_BYTES, "unpacked bytes")
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="openpyxl")
    except (KeyError, OSError, zipfile.BadZipFile):
        raise InputError("this is not an .xlsx workbook; save it as .xlsx or CSV") from None
    found = {name: _header(sheet.head(HEADER_WITHIN).to_numpy().tolist(), names) for name, sheet in sheets.items()}
    best = max(found, key=lambda name: found[name][0])
    if len(alike := [name for name in found if found[name][0][0] == found[best][0][0] > 0]) > 1:
        raise InputError(f"the sheets {', '.join(map(repr, alike))} all hold such a table; keep one")
    grid = sheets[best].iloc[found[best][1] :]
    return grid.set_axis(grid.index + 1), ""
