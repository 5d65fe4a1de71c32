"""The market's uncertainties. The ranges are those of Marasco (2021) unless a case changes them."""

from collections.abc import Mapping
from dataclasses import replace

from waypost.cases.market.case import Case
from waypost.cases.market.records import MARKETS, SECTORS
from waypost.cases.market.settings import Problem, Range
from waypost.errors import InputError, at, unknown
from waypost.model.spaces import Choice, Integer, Real, Space

CHANGE = Real(-50, 50, nominal=0, unit="%")
LIMITS = {
    "change": (-99, 1000),
    "annual": (-10, 100),
    "domestic_consumption": (0, 100),
    "rollout_period": (1, 50),
    "learning_curve": (0, 45),
    "technological_improvement": (0, 100),
    "import_price_factor": (-100, 10_000),
    "wholesale_tariff_contribution": (1, 100),
    "discount_rate": (0.1, 100),
}
"""How far a case may widen the ranges whose names hold these words."""


def multiplier_names(case: Case) -> list[list[str]]:
    """The uncertainty that scales each technology's price, capacity and capital cost, or "" where none does."""
    groups, names = case.technologies["group"], case.technologies["technology"]
    scaled = [[group and f"{kind}_{group}" for group in groups] for kind in ("price_change", "capacity_change")]
    return [*scaled, [f"capital_cost_change_{name}" for name in names]]


def _standard(case: Case) -> dict[str, Space]:
    outlook, (prices, capacities, _) = Choice(case.outlooks), multiplier_names(case)
    return {
        "annual_cpi": Real(1, 5, nominal=2.33, unit="%"),
        "annual_inflation": Real(1, 5, nominal=3.3, unit="%"),
        "consumption": outlook,
        "energy_efficiency": outlook,
        "solar_uptake": outlook,
        "rooftop_pv": Choice(SECTORS, nominal="both"),
        "domestic_consumption": Real(20, 50, nominal=30, unit="%"),
        "include_announced": Choice([False, True]),
        "rollout_period": Integer(1, 10, nominal=1, unit="years"),
        "retirement_shift": Integer(-5, 5, nominal=0, unit="years"),
        "learning_curve": Real(0, 10, nominal=5, unit="% a year"),
        "technological_improvement": Real(0, 10, nominal=1, unit="points a year"),
        "import_price_factor": Real(-50, 50, nominal=29, unit="%"),
        "wholesale_tariff_contribution": Real(10, 45, nominal=28.37, unit="%"),
        **dict.fromkeys(filter(None, prices + capacities), CHANGE),
        "scheduled_min_capacity": Real(10, 30, nominal=30, unit="MW"),
        "semi_scheduled_market": Choice(MARKETS),
        "semi_scheduled_min_capacity": Real(0.1, 30, nominal=30, unit="MW"),
        "non_scheduled_market": Choice(MARKETS, nominal="none"),
        "non_scheduled_min_capacity": Real(0.1, 30, nominal=0.1, unit="MW"),
    }


def _of_investment(case: Case) -> dict[str, Space]:
    names = multiplier_names(case)[2]
    candidates = [] if case.investment is None else case.investment["technology"].tolist()
    return {
        **{names[technology]: Real(-30, 30, nominal=0, unit="%") for technology in candidates},
        "build_limit_change": CHANGE,
        "discount_rate": Real(4, 10, nominal=7, unit="%"),
    }


def _changed(name: str, space: Space, change: Range) -> Space:
    given = change.model_dump(exclude_none=True)
    for key in given.keys() & ({"low", "high"} if isinstance(space, Choice) else {"options"}):
        raise InputError(f"{key} does not suit this uncertainty; remove it")
    if isinstance(space, Choice):
        given["options"] = [space.decode(space.encode(each)) for each in given.get("options", space.options)]
        return replace(space, **given)
    low, high = next((ends for word, ends in LIMITS.items() if word in name), (-1e6, 1e6))
    if given.get("low", space.low) < low or given.get("high", space.high) > high:
        raise InputError(f"keep the range within {low} to {high}")
    return replace(space, **given)


def declare(case: Case, problem: Problem, investment: bool) -> tuple[dict[str, Space], dict[str, Space]]:
    """Every uncertainty of the engine, and those of them that the problem varies."""
    standard, invested = _standard(case), _of_investment(case)
    spaces = standard | invested | {"gas_price_change": CHANGE}
    changes: Mapping[str, Range]
    for changes in case.settings.ranges, problem.ranges:
        for name, change in changes.items():
            if name not in spaces:
                raise unknown("uncertainty", name, spaces)
            with at(f"ranges.{name}"):
                spaces[name] = _changed(name, spaces[name], change)
    names = [*(standard if problem.uncertainties is None else problem.uncertainties), *(invested if investment else ())]
    for name in set(names) - spaces.keys():
        raise unknown("uncertainty", name, spaces)
    return spaces, {name: spaces[name] for name in names}
