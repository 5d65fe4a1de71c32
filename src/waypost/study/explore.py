"""Screening and scenario discovery on their own, outside a study."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from waypost.analysis.discovery import Discovery, outcomes_named
from waypost.analysis.screening import Screen
from waypost.analysis.wording import Explained
from waypost.cases import find_model
from waypost.errors import InputError, unknown
from waypost.files.folder import locked
from waypost.files.runs import RunSource, read_runs
from waypost.model.base import RESERVED
from waypost.simulation.failure import RunFailed
from waypost.simulation.fingerprint import digest, fingerprint
from waypost.simulation.method import Checkpoint
from waypost.simulation.runner import Runner
from waypost.study.display import Display
from waypost.study.settings import parse


def screen(
    model: Any,
    *,
    out: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
    seed: int = 1,
    workers: int | None = None,
    cluster: Any = None,
    quiet: bool = False,
    **settings: Any,
) -> Explained:
    """Sobol indices and factor fixing, with the settings of a study's `[screen]`, such as `samples`.

    With `out`, the tables are written to that folder, and an interrupted screening resumes.
    """
    runner, chosen = Runner(find_model(model, options), workers, cluster), parse(Screen, settings)
    chosen.check(runner.spec)
    with Display(quiet).bar("screening") as progress:
        if out is None:
            return chosen.run(runner, seed, progress=progress)
        work = Path(out, "screen.unfinished")
        with locked(work):
            checkpoint = Checkpoint(work / digest(fingerprint(runner), seed, chosen.model_dump()))
            try:
                findings = chosen.run(runner, seed, checkpoint, progress)
            except RunFailed as failure:
                failure.keep(work / "failed", model, options or {})
                raise
            findings.save(Path(out))
    shutil.rmtree(work)
    return findings


def discover(
    runs: RunSource,
    fails: str,
    *,
    uncertainties: Sequence[str] | None = None,
    policy: Any = None,
    seed: int = 1,
    **settings: Any,
) -> Explained:
    """Where a policy fails, from a table of its runs, a CSV or .xlsx file, or an EMA Workbench archive.

    `uncertainties` are the columns to look in, by name or as "first:last". Waypost's tables in memory and EMA
    Workbench's results know theirs. Among several policies choose one, or "all".
    The `settings` are those of a study's `[discover.NAME]`.
    """
    chosen, named = parse(Discovery, {"fails": fails, **settings}), outcomes_named(fails)
    given = [uncertainties] if isinstance(uncertainties, str) else list(uncertainties or ())
    table = _of_policy(read_runs(runs, [*named, *given]), policy)
    about, columns = table.attrs, [name for name in table.columns if name not in RESERVED]
    for name in table.columns[table.columns.duplicated()]:
        raise InputError(f"the column {name!r} appears twice; remove one")
    if given:
        inputs = [name for each in given for name in _spanned(each, columns)]
    elif "outcomes" in about:
        inputs = [name for name in columns if name not in {*about["outcomes"], *named}]
    else:
        # A guess could take an outcome for a cause, and explain the failures perfectly by it.
        shown = ", ".join(columns[:40]) + ", ..." * (len(columns) > 40)
        remedy = 'name them with --uncertainty FIRST:LAST, or uncertainties="FIRST:LAST"'
        raise InputError(f"the table does not say which of {shown} are uncertainties; {remedy}")
    units = {name: about.get("units", {}).get(name, "") for name in inputs}
    return chosen.on(table, units, about.get("choices", ()), [name for name in columns if name not in units], seed)


def _spanned(name: str, columns: list[str]) -> list[str]:
    ends = [name] if name in columns else [end.strip() for end in name.split(":")]
    for end in set(ends) - set(columns):
        raise unknown("column", end, columns)
    return columns[min(map(columns.index, ends)) : max(map(columns.index, ends)) + 1]


def _of_policy(table: pd.DataFrame, policy: Any) -> pd.DataFrame:
    labels = table["policy"].astype(str) if "policy" in table else pd.Series([], dtype=str)
    names = list(labels.unique())
    if policy is not None and str(policy) in names:
        return table[labels == str(policy)]
    if policy not in (None, "all"):
        raise unknown("policy", policy, names)
    if policy is None and len(names) > 1:
        raise InputError(f"the table has {len(names)} policies; choose one as the policy, such as {names[0]}, or all")
    return table
