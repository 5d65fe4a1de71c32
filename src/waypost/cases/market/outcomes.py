"""What the market reports. Quantities are yearly rates, averaged over a run; money is in dollars of the base year."""

from collections.abc import Sequence

from waypost.cases.market.records import INDICATORS, fields
from waypost.errors import unknown
from waypost.model.outcomes import Info, Maximize, Minimize, Outcome, Reward

OBJECTIVES: dict[str, Outcome] = {
    "emissions": Minimize(unit="t/household", over_time="mean"),
    "emissions_mt": Minimize(unit="Mt/year", over_time="mean"),
    "renewable_share": Maximize(over_time="mean"),
    "tariff": Minimize(unit="c/kWh", over_time="mean"),
    "wholesale_price": Minimize(unit="$/MWh", over_time="mean"),
    "unmet_days": Minimize(unit="days/year", over_time="mean"),
    "policy_cost": Minimize(unit="$M/year", over_time="mean"),
    "imports_mwh": Minimize(unit="MWh/year", over_time="mean"),
    "unserved_mwh": Minimize(unit="MWh/year", over_time="mean"),
    "price_reduction": Maximize(unit="$/MWh × years"),
    "emission_reduction": Maximize(unit="t/household"),
}
"""The outcomes that a problem may name as objectives. The rest are recorded only."""
REWARDS = ("rf1", "rf2", "rf3")
UNITS = {"mwh": "MWh/year", "kwh": "kWh/year", "days": "days/year", "hours": "hours/year", "mt": "Mt/year"}
UNITS |= {"peak": "MW", "built": "MW/year", "revenue": "$M/year", "price": "$/MWh", "tariff": "c/kWh"}


def declare_outcomes(objectives: Sequence[str]) -> dict[str, Outcome]:
    """The objectives first, then all else that the engine reports."""
    for name in set(objectives) - OBJECTIVES.keys():
        raise unknown("objective", name, OBJECTIVES)
    outcomes = {name: OBJECTIVES[name] for name in objectives}
    for name, outcome in OBJECTIVES.items():
        outcomes.setdefault(name, Info(unit=outcome.unit, over_time=outcome.over_time))
    for name in fields(INDICATORS)[1:]:
        unit = next((UNITS[word] for word in name.split("_") if word in UNITS), "")
        info = Info(unit=unit, over_time="max" if "peak" in name else "mean")
        outcomes.setdefault(name, Reward() if name in REWARDS else info)
    return outcomes
