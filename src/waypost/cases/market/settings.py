"""A case's `case.toml`, and the options of the model."""

import math
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from waypost.cases.market.records import MEMORY, fields
from waypost.errors import InputError, at, unknown

Percent = Annotated[float, Field(ge=0, le=100)]
Positive = Annotated[float, Field(gt=0)]
Year = Annotated[int, Field(ge=1900, le=2200)]
S = TypeVar("S", bound="Section")


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise unknown("key", key, cls.model_fields)
        return data


class Levers(Section):
    """What an action sets. A lever that it leaves out is off, or stays as it was where levers are lasting."""

    carbon_tax: Annotated[float, Field(ge=0)] | None = None
    dispatch_order: Literal["price", "emissions"] | None = None
    renewable_target: Percent | None = None
    secondary_market: bool | None = None
    learning_boost: Percent | None = None
    improvement_boost: Percent | None = None
    emitter_cut: Percent | None = None
    top_emitters: Percent | None = None
    offer_subsidy: Percent | None = None
    capital_grant: Percent | None = None

    @model_validator(mode="after")
    def _in_per_cent(self) -> "Levers":
        for name in "renewable_target", "emitter_cut", "offer_subsidy", "capital_grant":
            if 0 < (value := getattr(self, name) or 0) < 1:
                raise InputError(f"{name} is in per cent; write {100 * value:g} for {value:.0%}")
        return self

    def codes(self, lasting: bool) -> dict[str, float]:
        left_out = math.nan if lasting else 0.0
        return {
            name: left_out if value is None else float(value == "emissions" if isinstance(value, str) else value)
            for name, value in self
        }


class Range(Section):
    """Changes to an uncertainty's range, or to its options."""

    low: float | None = None
    high: float | None = None
    options: list[str] | None = None
    nominal: float | bool | str | None = None
    train: list[float | str] | None = None


class Problem(Section):
    decisions: list[Year] = Field(min_length=1)
    end_year: Year | None = None
    actions: dict[str, Levers]
    lasting: bool = False
    observation: Literal["years", "mean"] = "years"
    observed: list[str] | None = Field(None, min_length=1)
    objectives: list[str] = Field(min_length=1)
    uncertainties: list[str] | None = None
    ranges: dict[str, Range] = {}

    @model_validator(mode="after")
    def _observable(self) -> "Problem":
        for name in set(self.observed or ()) - set(fields(MEMORY)):
            raise unknown("observation", name, fields(MEMORY))
        return self


class Rules(Section):
    price_cap: Positive
    import_limit_mw: Annotated[float, Field(ge=0)] | None = None
    import_t_per_mwh: Annotated[float, Field(ge=0)]
    round_trip: Annotated[float, Field(gt=0, le=1)] = 0.85
    run_of_river: Annotated[float, Field(ge=0, le=1)] = 0.0
    rooftop_yield: Annotated[float, Field(ge=0, le=1)]
    loss_factor: Annotated[float, Field(ge=1)] = 1.075
    long_run_price: Positive
    notice_years: Annotated[int, Field(ge=0)] = 5
    join_years: Annotated[int, Field(ge=1)] = 5


class CaseFile(Section):
    title: str
    tables_from: str | None = None
    base_year: Year
    scenario_start: Year
    end_year: Year
    problem: str
    investment: bool = False
    notes: list[str] = []
    market: Rules
    ranges: dict[str, Range] = {}
    problems: dict[str, Problem]


class Options(Section):
    problem: str | None
    window: float
    calendar: Literal["full", "compressed"]
    investment: bool | None
    monthly: bool
    decisions: list[Year] | None = Field(min_length=1)
    actions: dict[str, Levers] | None
    lasting: bool | None


def checked(section: type[S], data: dict[str, Any]) -> S:
    """The settings, or one line about the first that is wrong."""
    try:
        return section.model_validate(data)
    except ValidationError as errors:
        error = errors.errors()[0]
        place = ".".join(str(part) for part in error["loc"])
        if error["type"] == "missing":
            raise InputError(f"{place} is missing; add it") from None
        cause = error.get("ctx", {}).get("error") or f"{error['msg'].lower()}, not {error['input']!r}"
        raise InputError(f"{place}: {cause}" if place else str(cause)) from None


def read_case_file(path: Path) -> CaseFile:
    with at(path):
        try:
            return checked(CaseFile, tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except (tomllib.TOMLDecodeError, UnicodeError) as error:
            raise InputError(f"{error}; write it as UTF-8 TOML") from None
