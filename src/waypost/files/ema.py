"""EMA Workbench's archive of results (releases 2.1 to 3.0) as a table of runs."""

import io
import json
import math
import re
import tarfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from waypost.errors import InputError, at, unknown
from waypost.files import limits
from waypost.files.write import to_json, whole

LABELS = ["scenario", "policy", "model"]
Pair = tuple[pd.DataFrame, Mapping[str, Any]]


def _columns(name: str, shape: Sequence[int]) -> list[str]:
    return [f"{name}[{','.join(map(str, index))}]" for index in np.ndindex(*shape)] if shape else [name]


def read_ema(path: str | Path) -> pd.DataFrame:
    """A row for each experiment: `policy`, `scenario`, `model`, its uncertainties and levers, then its outcomes.

    An array outcome becomes the columns `name[0]`, `name[1]` and so on. `attrs["outcomes"]` names the outcomes.
    """
    with at(path):
        if not Path(path).is_file():
            raise InputError("no such file; check the path")
        try:
            with tarfile.open(path, "r:gz") as archive:
                return _read(archive)
        except InputError:
            raise
        except (tarfile.TarError, EOFError, zlib.error, OSError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"this is not a whole EMA Workbench archive ({error}); save it again") from None


def _read(archive: tarfile.TarFile) -> pd.DataFrame:
    members, size = {}, 0
    for each in archive:
        limits.within(size := size + each.size, 10 * limits.TABLE_BYTES, "unpacked bytes")
        members[each.name] = each

    def member(name: str) -> IO[bytes]:
        if name not in members or not members[name].isfile() or not (file := archive.extractfile(members[name])):
            raise InputError(f"the archive has no {name}; save it with EMA Workbench 2.1 or later")
        return file

    metadata = json.load(member("metadata.json"))
    cells = pd.read_csv(member("experiments.csv"), dtype=str, na_filter=False)
    types, categories = metadata["experiments"], metadata.get("categories", {})
    order = sorted(cells, key=lambda name: {"policy": 0, "scenario": 1, "model": 2}.get(str(name), 3))
    inputs = pd.DataFrame({name: _typed(cells[name], types[name], categories.get(name)) for name in order})
    return _joined(
        inputs, [(kind, name, _values(member(file), file, kind)) for kind, name, file in metadata["outcomes"]]
    )


def from_pair(pair: Pair) -> pd.DataFrame:
    """The table of the experiments and outcomes that `perform_experiments` and `load_results` return."""
    experiments, outcomes = pair
    parts = [("ArrayOutcome", name, np.asarray(values)) for name, values in outcomes.items()]
    return _joined(experiments.reset_index(drop=True), parts)


def _joined(inputs: pd.DataFrame, parts: list[tuple[str, str, NDArray[Any]]]) -> pd.DataFrame:
    """`parts` holds each outcome's kind, name and values."""
    outcomes, arrays = [], {}
    for kind, name, values in parts:
        if len(values) != len(inputs):
            raise InputError(f"{name} has {len(values):,} rows for {len(inputs):,} experiments; save the results again")
        if values.ndim > 1:
            arrays[name] = [kind, list(values.shape[1:])]
        outcomes.append(pd.DataFrame(values.reshape(len(values), -1), columns=_columns(name, values.shape[1:])))
    table = pd.concat([inputs, *outcomes], axis=1)
    for name in table.columns[table.columns.duplicated()]:
        raise InputError(f"{name!r} is both an input and an outcome; rename one")
    table.attrs = {"outcomes": list(table.columns[inputs.shape[1] :]), "arrays": arrays}
    return table


def _values(file: IO[bytes], name: str, kind: str) -> NDArray[Any]:
    if name.endswith(".npy"):
        return np.asarray(np.load(io.BytesIO(file.read()), allow_pickle=False))
    header = 0 if kind == "TimeSeriesOutcome" else None
    values = pd.read_csv(file, header=header, skip_blank_lines=False).to_numpy()
    return values[:, 0] if name.endswith(".cls") else values


def _typed(cells: "pd.Series[str]", kind: str, categories: list[Any] | None) -> Any:
    if kind == "bool":
        return cells == "True"
    if re.fullmatch(r"(u?int|float)\d+", kind):
        return cells.replace("", "nan").to_numpy(object).astype(kind)
    # The archive holds a category as text alone. It is a number or a boolean if it is spelt as Python spells that.
    categories = categories or [_literal(text) for text in cells.unique() if text]
    codes = pd.Index([str(each) for each in categories]).get_indexer(pd.Index(cells))
    return pd.Categorical.from_codes(codes, pd.Index(categories))


def _literal(text: str) -> Any:
    try:
        value = json.loads(text.lower())
    except ValueError:
        return text
    return value if isinstance(value, int | float) and str(value) == text else text


def write_ema(table: pd.DataFrame | Pair, path: str | Path, outcomes: Sequence[str] | None = None) -> None:
    """Write a table of runs as an archive for EMA Workbench's `load_results`.

    `outcomes` names the columns that are outcomes, which Waypost's own tables know already. All others are inputs.
    """
    table = from_pair(table) if isinstance(table, tuple) else table
    known = [name for name in table.attrs.get("outcomes", ()) if name in table]
    if not (outcomes := known if outcomes is None else list(outcomes)):
        raise InputError('say which columns are outcomes, as in outcomes=["cost"]')
    for name in set(outcomes) - set(table):
        raise unknown("outcome", name, table)
    table = table.reset_index(drop="scenario" in table or table.index.name != "scenario")
    experiments = table.drop(columns=outcomes)
    if "scenario" not in table:
        experiments["scenario"] = table.groupby("policy", dropna=False).cumcount() if "policy" in table else table.index
    experiments = experiments.assign(**{name: "waypost" for name in LABELS if name not in experiments})
    experiments = experiments[[*experiments.columns.drop(LABELS), *LABELS]]
    named = [name for name in experiments if name in LABELS or experiments[name].dtype.kind not in "iufb"]
    experiments = experiments.astype(dict.fromkeys(named, "category"))
    files, listing = {"experiments.csv": experiments.to_csv(index=False).encode()}, []
    for name, (kind, shape) in _grouped(outcomes, table.attrs.get("arrays", {})).items():
        suffix, content = _content(table[_columns(name, shape)], kind, shape)
        file = re.sub(r"[/\\]", "_", name) + suffix
        file = f"{len(files)} {file}" if file in files else file
        files[file] = content
        listing.append([kind, name, file])
    metadata = {
        "version": 0.1,
        "outcomes": listing,
        "experiments": {name: column.dtype.name.lower() for name, column in experiments.items()},
        "categories": {name: list(experiments[name].cat.categories) for name in named if name != "scenario"},
    }
    files["metadata.json"] = to_json(metadata).encode()
    with whole(Path(path)) as target, tarfile.open(fileobj=target, mode="w:gz", compresslevel=6) as archive:
        for file, content in files.items():
            info = tarfile.TarInfo(file)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))


def _grouped(outcomes: Sequence[str], arrays: dict[str, Any]) -> dict[str, Any]:
    """Each outcome's class and shape, with the columns of an array that was read as one outcome again."""
    intact = {name: each for name, each in arrays.items() if set(_columns(name, each[1])) <= set(outcomes)}
    owners = {column: name for name, (_, shape) in intact.items() for column in _columns(name, shape)}
    return {name: intact.get(name, ["ScalarOutcome", []]) for name in (owners.get(each, each) for each in outcomes)}


def _content(columns: pd.DataFrame, kind: str, shape: Sequence[int]) -> tuple[str, bytes]:
    if len(shape) > 1:
        np.save(stream := io.BytesIO(), columns.to_numpy().reshape(-1, *shape), allow_pickle=False)
        return ".npy", stream.getvalue()
    header = [str(i) for i in range(math.prod(shape))] if kind == "TimeSeriesOutcome" else False
    return ".csv" if shape else ".cls", columns.to_csv(index=False, header=header, na_rep="nan").encode()
