"""Sets of scenarios: sampled, nominal or read from a table."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from waypost.errors import InputError, at, unknown
from waypost.files import limits
from waypost.files.tables import read_table
from waypost.model.base import RESERVED
from waypost.model.spaces import Choice, Floats
from waypost.model.spec import Spec

SetName = Literal["train", "validation", "test"]
SETS: tuple[SetName, ...] = get_args(SetName)
SET_SIZE = 1 << 28
"""Each set has this many noise ids of its own. Those from `FRESH_NOISE` up are free for anyone to draw."""
FRESH_NOISE = len(SETS) * SET_SIZE
Values = pd.DataFrame | Mapping[str, Any] | list[Mapping[str, Any]]


@dataclass(frozen=True)
class Scenarios:
    """S futures: the codes [S, U] of their uncertainties, their noise ids [S], and their numbers [S] in their set."""

    spec: Spec
    codes: Floats
    noise: NDArray[np.int64]
    numbers: NDArray[np.int64]
    seed: int

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: slice | NDArray[Any]) -> "Scenarios":
        return replace(self, codes=self.codes[index], noise=self.noise[index], numbers=self.numbers[index])

    @property
    def keys(self) -> NDArray[np.uint32]:
        """[S, 2], for `World`."""
        return np.column_stack([np.full(len(self), self.seed), self.noise]).astype(np.uint32)

    def digest(self) -> str:
        return hashlib.sha256(self.codes.tobytes() + self.keys.tobytes()).hexdigest()

    def table(self) -> pd.DataFrame:
        """The uncertainties as values, indexed by scenario number."""
        spaces = self.spec.uncertainties.items()
        columns = {name: space.column(codes) for (name, space), codes in zip(spaces, self.codes.T, strict=True)}
        return pd.DataFrame(columns, index=pd.Index(self.numbers, name="scenario"))

    @classmethod
    def of(cls, spec: Spec, codes: Floats, seed: int, name: SetName = "test", noise: Any = None) -> "Scenarios":
        """Scenarios with these codes, and by default the first noise ids of the set `name`."""
        if not 0 <= seed < 1 << 32:
            raise InputError(f"the seed {seed} is out of range; give one from 0 to {(1 << 32) - 1}")
        numbers = np.arange(len(codes))
        noise = SETS.index(name) * SET_SIZE + numbers if noise is None else np.asarray(noise, np.int64)
        return cls(spec, codes, noise, numbers, seed)


def nominal_codes(spec: Spec, count: int = 1) -> Floats:
    return np.tile([space.encode(space.nominal) for space in spec.uncertainties.values()], (count, 1))


def sample(spec: Spec, count: int, seed: int, name: SetName = "test", vary: Collection[str] | None = None) -> Scenarios:
    """A Latin hypercube over the full ranges for "test" and the training ranges otherwise.

    Uncertainties outside `vary` are nominal; the others have the values that they would have had anyway.
    """
    if count < 1:
        raise InputError(f"{count} scenarios are too few; ask for 1 or more")
    limits.within(count, limits.SCENARIOS, "scenarios")
    for each in set(vary or ()) - spec.uncertainties.keys():
        raise unknown("uncertainty", each, spec.uncertainties)
    scenarios = Scenarios.of(spec, nominal_codes(spec, count), seed, name)
    # A column at a time: scipy.stats.qmc takes longer to import than the market takes to run.
    for i, (uncertainty, space) in enumerate(spec.uncertainties.items()):
        if vary is None or uncertainty in vary:
            rng = np.random.default_rng([seed, SETS.index(name), i])
            with at(uncertainty):
                scenarios.codes[:, i] = space.from_unit(
                    (rng.permutation(count) + rng.random(count)) / count, name != "test"
                )
    return scenarios


def from_values(spec: Spec, values: Values, seed: int, name: SetName = "test") -> Scenarios:
    """Scenarios from a table or a list of rows, or one from a mapping. Uncertainties left out are nominal."""
    table = pd.DataFrame([dict(values)] if isinstance(values, Mapping | pd.Series) else values)
    for column in set(table) - {*spec.uncertainties, *_passed_over(spec)}:
        raise unknown("uncertainty", column, spec.uncertainties)
    if not len(table):
        raise InputError("the table has no scenarios; give one in each row")
    codes = nominal_codes(spec, len(table))
    for i, (uncertainty, space) in enumerate(spec.uncertainties.items()):
        if uncertainty in table:
            positions, distinct = pd.factorize(table[uncertainty], use_na_sentinel=False)
            with at(uncertainty):
                if not isinstance(space, Choice) and distinct.dtype.kind in "iuf":
                    codes[:, i] = table[uncertainty]
                    for bad in codes[~space.holds(codes[:, i]), i][:1].tolist():
                        space.encode(bad)
                else:
                    codes[:, i] = np.array([space.encode(each) for each in distinct])[positions]
    scenarios = Scenarios.of(spec, codes, seed, name, table.get("noise"))
    if isinstance(values, pd.DataFrame) and "outcomes" in values.attrs and "noise" not in table:
        return _numbered(scenarios, np.asarray(table.get("scenario", table.index)))
    return scenarios


def _numbered(scenarios: Scenarios, numbers: NDArray[Any]) -> Scenarios:
    """Rows of a table of runs keep their numbers, and so their noise, however they were sorted or picked."""
    if numbers.dtype.kind not in "iuf" or not ((numbers >= 0) & (numbers < SET_SIZE) & (numbers % 1 == 0)).all():
        return scenarios
    numbers = numbers.astype(np.int64)
    distinct = len(np.unique(numbers)) == len(numbers)
    return replace(scenarios, noise=scenarios.noise[0] + numbers, numbers=numbers if distinct else scenarios.numbers)


def read_scenarios(spec: Spec, path: Path, seed: int, name: SetName = "test") -> Scenarios:
    """Scenarios from a file with one in each row. Uncertainties left out are nominal."""
    known = [*spec.uncertainties, *_passed_over(spec)]
    table = read_table(path, optional=known)
    if not all(name in table for name in spec.uncertainties):  # otherwise no column can be a misspelt one
        table.refuse_others(known)
    if not len(table):
        raise InputError(f"{path}: there are no scenarios under the header; give one in each row")
    with at(path):
        limits.within(len(table), limits.SCENARIOS, "scenarios")
    codes = nominal_codes(spec, len(table))
    for i, (uncertainty, space) in enumerate(spec.uncertainties.items()):
        if uncertainty not in table:
            continue
        if isinstance(space, Choice):
            codes[:, i] = table.convert(uncertainty, space.encode)
            continue
        codes[:, i] = table.numbers(uncertainty)
        for row in np.flatnonzero(~space.holds(codes[:, i]))[:1].tolist():
            try:
                space.encode(codes[row, i].item())
            except InputError as error:
                table.fail(row, f"{uncertainty}: {error}")
    noise = table.numbers("noise") if "noise" in table else None
    if noise is not None and (bad := (noise % 1 != 0) | (noise < 0) | (noise >= 1 << 32)).any():
        table.fail(int(bad.argmax()), f"noise must be a whole number from 0 to {(1 << 32) - 1}")
    scenarios = Scenarios.of(spec, codes, seed, name, noise)
    if noise is None and "scenario" in table and all(outcome in table for outcome in spec.outcomes):
        return _numbered(scenarios, pd.to_numeric(table.cells["scenario"], errors="coerce").to_numpy(float))
    return scenarios


def _passed_over(spec: Spec) -> list[str]:
    """Other columns that Waypost's own tables have, so that those can be read back as scenarios."""
    return [*RESERVED, *spec.outcomes]


ScenarioSource = int | str | Path | Values | Scenarios


def scenarios_from(
    source: ScenarioSource, spec: Spec, seed: int, name: SetName = "test", vary: Collection[str] | None = None
) -> Scenarios:
    """Scenarios from a count, "nominal", a file, a table, or a mapping for a single one."""
    if isinstance(source, Scenarios):
        return source
    if isinstance(source, pd.DataFrame | pd.Series | Mapping | list):
        return from_values(spec, source, seed, name)
    if isinstance(source, str | Path):
        return (
            from_values(spec, {}, seed, name) if source == "nominal" else read_scenarios(spec, Path(source), seed, name)
        )
    if not isinstance(source, int | np.integer):
        raise InputError(f'the scenarios are {source!r:.40}; give a whole number, "nominal", a file or a table')
    return sample(spec, source, seed, name, vary)
