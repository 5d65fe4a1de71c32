"""A table as the text of a CSV file, made a column at a time by Arrow.

Arrow's own CSV writer quotes all text and writes 1.0 as 1, so a column of floats could come back as integers.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# A spreadsheet runs a cell that starts like this, unless it is a plain number.
FORMULA = re.compile(r"'*(?![+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$)[=+\-@\t\r]")
NEEDS_QUOTES = re.compile(r'[,"\r\n]')
CELLS_AT_ONCE = 500_000


def csv_text(table: pd.DataFrame, header: bool) -> Iterator[bytes]:
    """The table in pieces of whole lines. A float has the fewest digits that give it back, and NaN is empty."""
    if table.columns.empty:
        return
    if header:
        yield _lines([pa.array([_text(str(name))]) for name in table.columns])
    step = max(1, CELLS_AT_ONCE // table.shape[1])
    for start in range(0, len(table), step):
        yield _lines([_cells(column) for _, column in table.iloc[start : start + step].items()])


def _text(cell: str) -> str:
    cell = f"'{cell}" if FORMULA.match(cell) else cell
    return '"' + cell.replace('"', '""') + '"' if NEEDS_QUOTES.search(cell) else cell


def _cells(column: "pd.Series[Any]") -> pa.Array:
    if column.dtype.kind not in "iuf":
        # Objects may be unhashable, or equal but spelt differently, as 1 and True are.
        codes, distinct = pd.factorize(column.astype(str) if column.dtype == object else column)
        texts = pa.array([_text(each) for each in distinct.astype(str)], pa.string())
        return texts.take(pa.array(codes, mask=codes < 0))
    cells = pa.array(column).cast(pa.string())
    if column.dtype.kind == "f" and (column == column.round()).any():
        return pc.replace_substring_regex(cells, r"^(-?\d+)$", r"\1.0")
    return cells


def _lines(columns: Sequence[pa.Array]) -> bytes:
    lines = pc.binary_join_element_wise(*columns, ",", null_handling="replace")
    if len(columns) == 1:  # readers skip an empty line
        lines = pc.if_else(pc.equal(lines, ""), '""', lines)
    return ("\n".join(lines.to_pylist()) + "\n").encode()
