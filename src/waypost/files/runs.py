"""A table of runs from wherever it is kept."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from waypost.errors import InputError
from waypost.files.ema import Pair, from_pair, read_ema
from waypost.files.tables import read_table

RunSource = pd.DataFrame | Pair | str | Path


def read_runs(source: RunSource, names: Sequence[str] = ()) -> pd.DataFrame:
    """A table itself, or that of an EMA Workbench archive, a CSV file or a workbook, whose header may hold `names`."""
    if isinstance(source, pd.DataFrame):
        return source.rename(columns=str)
    if isinstance(source, tuple):
        return from_pair(source)
    if not isinstance(source, str | Path) or Path(source).is_dir():
        raise InputError("runs are a table or a file; for a study's, give wp.load(folder).runs(method)")
    if str(source).lower().endswith((".gz", ".tgz")):
        return read_ema(source)
    return read_table(source, optional=["policy", "scenario", *names]).typed()
