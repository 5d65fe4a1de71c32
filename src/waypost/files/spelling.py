"""Numbers and dates as people spell them. Nothing ambiguous is guessed."""

import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

SMALL, PLAIN = 2_000, re.compile(r"(-?[0-9]{1,20}(\.[0-9]+)?)?")
"""In a column this short, pandas takes far longer to set up than Python takes to read plain numbers."""


@dataclass
class BadCell(Exception):
    position: int
    cause: str


def _number(mark: str) -> str:
    """A pattern for the numbers whose decimal mark is `mark`, with thousands grouped or not."""
    group = "[" + ".,".replace(mark, "") + " '\u00a0\u202f]"
    point = re.escape(mark)
    pattern = rf"[+\-−]?((\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)({point}\d*)?|{point}\d+)([eE][+-]?\d+)?"
    return pattern.replace(r"\d", "[0-9]")  # Python's \d takes the digits of every script


def is_number(cells: "pd.Series[str]") -> "pd.Series[bool]":
    return cells.str.fullmatch(_number(".")) | cells.str.fullmatch(_number(","))


def decimal_mark(cells: pd.DataFrame, delimiter: str) -> str | None:
    """The table's decimal mark, or None if its cells and delimiter leave that open."""
    if delimiter == "":  # a workbook's numbers arrive as numbers
        return "."
    proofs, commas = {".": 0, ",": 0}, False
    for _, column in cells.head(10_000).items():
        point, comma = column.str.fullmatch(_number(".")), column.str.fullmatch(_number(","))
        proofs["."] += int((point & ~comma).sum())
        proofs[","] += int((comma & ~point).sum())
        commas |= bool((comma & column.str.contains(",")).any())
    if any(proofs.values()):
        return max(proofs, key=proofs.__getitem__)
    return "." if delimiter == "," and not commas else None


def _refuse(bad: "pd.Series[Any]", cause: str) -> None:
    if bad.any():
        raise BadCell(int(bad.to_numpy().argmax()), cause)


def parse_numbers(cells: "pd.Series[str]", mark: str | None) -> NDArray[np.float64]:
    """Numbers, with NaN for empty cells."""
    if mark == "." and len(cells) <= SMALL and all(map(PLAIN.fullmatch, texts := cells.tolist())):
        return np.array([float(text or "nan") for text in texts])
    filled = cells != ""
    if mark is None:
        twofold = cells.str.contains("[.,]") & cells.str.fullmatch(_number(".")) & cells.str.fullmatch(_number(","))
        _refuse(twofold, "could have a decimal mark or a thousands mark; add a 0 to the decimals, or drop the mark")
    mark = mark or "."
    _refuse(filled & ~cells.str.fullmatch(_number(mark)), f"is not a number; write one such as 12{mark}5")
    digits = cells.str.replace("−", "-").str.replace(rf"[^\deE+\-{mark}]", "", regex=True).str.replace(",", ".")
    values = digits.where(filled, "nan").astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)
    _refuse(pd.Series(np.isinf(values)), "is too large")
    return np.asarray(values)


def parse_dates(cells: "pd.Series[str]") -> NDArray[np.datetime64]:
    """Dates or times as the clock showed them, with NaT for empty cells."""
    zoned = cells.str.contains(r":\d\d(?:\.\d+)?(?: ?[AaPp][Mm])? ?(?:Z|[A-Z]{2,4}[TC]|[A-Z]*[+-]\d\d?:?\d*)\b")
    _refuse(zoned, "has a time zone; give the local time alone")
    _refuse(cells.str.fullmatch(r"\d{5}(?:[.,]\d+)?"), "is a spreadsheet's day count; format the cells as dates")
    _refuse(cells.str.fullmatch(r"[A-Za-z]+[ -]\d\d|\d\d?[ -][A-Za-z]+"), "has no clear year; write it as 2020-03-31")
    parts = cells.str.extract(r"^(\d\d?)[/.-](\d\d?)[/.-](\d{4}|\d\d)\b(.*)$")
    if (year_last := parts[0].notna()).any():
        first, second = parts[0].astype(float), parts[1].astype(float)
        day_first, month_first = (first > 12).any(), (second > 12).any()
        if day_first == month_first:
            _refuse(year_last & (first != second), "could be day/month or month/day; write dates as 2020-03-31")
        _refuse(parts[2].str.len() == 2, "has no century; write the year in four digits")
        day, month = (parts[0], parts[1]) if day_first else (parts[1], parts[0])
        cells = cells.mask(year_last, parts[2] + "-" + month + "-" + day + parts[3])
    dates = pd.to_datetime(cells, format="ISO8601", errors="coerce").dt.as_unit("s")
    if (other := dates.isna() & cells.str.contains(r"\d{4}")).any():
        with warnings.catch_warnings(action="ignore"):
            dates[other] = pd.to_datetime(cells[other], format="mixed", errors="coerce").dt.as_unit("s")
    # pandas would take "today" for a date, and the middle of 2020, 2020.5, for May.
    unsound = ~cells.str.contains(r"\d{4}") | cells.str.fullmatch(r"\d{4}[.,]\d+")
    _refuse((dates.isna() | unsound) & (cells != ""), "is not a date; write one such as 2020-03-31")
    return np.asarray(dates.to_numpy("datetime64[s]"))


def readable(value: float) -> str:
    """A number for reading: three significant figures, and no exponent in everyday sizes."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value + 0:.3g}"
