"""What has happened so far: a row for each step, with what was observed and then the action taken."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from waypost.errors import InputError, unknown
from waypost.files.tables import Table, plain, read_table
from waypost.model.spaces import Floats
from waypost.model.spec import ACTION, Spec
from waypost.pathways.effects import Integers

DATE, ALLOWED = "date", "allowed"
HistorySource = str | Path | pd.DataFrame | Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class History:
    observations: Floats
    """[t + 1, D], with NaN for what is not given."""
    actions: Integers
    """[t]."""
    allowed: Integers | None = None
    """bool [A]: the actions that the user says are open now."""
    table: Table | None = None
    """Where it came from, for messages."""

    @property
    def step(self) -> int:
        """The step to decide, from 0."""
        return len(self.actions)

    def require(self, spec: Spec, needed: Integers, reader: str) -> None:
        """Raise unless the observations that are `needed` [t + 1, D] are given."""
        missing = needed & np.isnan(self.observations)
        if self.table is None or not missing.any():
            return
        names = [spec.observations[d] for d in np.flatnonzero(missing.any(0)).tolist()]
        if absent := [name for name in names if name not in self.table]:
            shown = ", ".join(absent[:6]) + (f" and {len(absent) - 6} more" if len(absent) > 6 else "")
            columns = f"column{'s' * (len(absent) > 1)} {shown}"
            raise InputError(f"{self.table.path}: {reader} reads the missing {columns}; --template writes them all")
        row, d = np.argwhere(missing)[0].tolist()
        self.table.fail(row, f"{spec.observations[d]} is empty, and {reader} reads it; fill it in")

    def as_table(self, spec: Spec) -> pd.DataFrame:
        table = pd.DataFrame(self.observations, columns=list(spec.observations)).map(lambda x: float(f"{x:.6g}"))
        if DATE not in table:
            table.insert(0, DATE, list(spec.dates[: len(table)]))
        return table.assign(**{ACTION: [spec.actions[action] for action in self.actions] + [""]})


def read_history(spec: Spec, source: HistorySource) -> History:
    """From a CSV or .xlsx file, a table, or a list of rows. Only `action` must be there; see `History.require`."""
    known = [ACTION, *spec.observations, ALLOWED, DATE]
    if isinstance(source, str | Path):
        table = read_table(source, [ACTION], known[1:])
    else:
        cells = pd.DataFrame(source).astype(object).map(lambda cell: "" if pd.isna(cell) else str(cell).strip())
        cells = cells.rename(columns=str).set_axis(range(1, len(cells) + 1))
        table = Table(Path("history"), cells if ACTION in cells else cells.assign(**{ACTION: ""}), "")
    # Other columns are welcome, unless they may be a misspelling of one that is not there.
    absent = [name for name in (*spec.observations, ALLOWED) if name not in table]
    for column in table.cells.columns.difference([*known, *spec.outcomes]):
        if get_close_matches(column.casefold(), [name.casefold() for name in absent], 1, 0.8):
            raise InputError(f"{table.path}: {unknown('column', column, absent)}")
    if not len(table):
        raise InputError(f"{table.path}: there are no rows; give one for each step so far, and one for now")
    observations = _observations(spec, table)
    taken = table.convert(ACTION, lambda text: _position(spec, text) if text else None)
    if len(table) > spec.horizon:
        table.fail(spec.horizon, f"this is step {spec.horizon + 1}, but the horizon is {spec.horizon}; remove the rest")
    for row in (row for row, action in enumerate(taken[:-1]) if action is None):
        table.fail(row, "action is empty; name the one taken, as only the last row is still to be decided")
    if taken[-1] is not None:
        if len(table) == spec.horizon:
            table.fail(len(table) - 1, "every step has its action, so nothing is left to decide; empty this one")
        if spec.observations:
            table.fail(len(table) - 1, "the last row has an action; add a row of what is observed now, without one")
        # With nothing to observe, the row for now is blank, and files do not keep blank rows.
        return History(np.zeros((len(table) + 1, 0)), np.array(taken, int), None, table)
    _check_dates(spec, table)
    allowed = None
    if ALLOWED in table and ALLOWED not in spec.observations:
        names = table.convert(ALLOWED, lambda text: [_position(spec, each) for each in re.split("[;,|]", text) if each])
        allowed = np.isin(range(len(spec.actions)), names[-1]) if names[-1] else None
    return History(observations, np.array(taken[:-1], int), allowed, table)


def _observations(spec: Spec, table: Table) -> Floats:
    observations = np.full((len(table), len(spec.observations)), np.nan)
    for d, name in enumerate(spec.observations):
        if name in table:
            truths = table.cells[name].str.casefold().map({"true": "1", "false": "0"}).fillna(table.cells[name])
            spelt = (
                table
                if truths.equals(table.cells[name])
                else replace(table, cells=table.cells.assign(**{name: truths}))
            )
            observations[:, d] = spelt.numbers(name, blank=np.nan)
    return observations


def _position(spec: Spec, text: str) -> int:
    alike = [code for code, name in enumerate(spec.actions) if plain(name) == plain(text)]
    try:
        return alike[0] if len(alike) == 1 else int(spec.levers[ACTION].encode(text.strip()))
    except InputError:
        raise unknown(ACTION, text.strip(), spec.actions) from None


def _check_dates(spec: Spec, table: Table) -> None:
    """Rows are read as steps in order, so dates that say otherwise must not pass."""
    if DATE in table and DATE not in spec.observations:
        steps = {plain(date): step for step, date in enumerate(spec.dates)}
        for row, text in enumerate(table.texts(DATE)):
            if steps.get(plain(text), row) != row and plain(text) != plain(spec.dates[row]):
                table.fail(
                    row, f"the date is {text}, but step {row + 1} is {spec.dates[row]}; give every step, in order"
                )
