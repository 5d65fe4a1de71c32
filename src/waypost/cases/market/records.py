"""The names and layout of the numbers that pass between Python and the compiled engine.

Power is in MW and energy in MWh. Money is in *cost dollars*: dollars of the base year, which grow with
`annual_inflation`. Months count from January of the case's first year, and years likewise.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Table = NDArray[Any]
Record = Any

LANES = 16
SOURCES = ("coal", "gas", "other", "hydro", "wind", "solar", "battery")
COAL, GAS, OTHER, HYDRO, WIND, SOLAR, BATTERY = range(len(SOURCES))
CLASSES = ("scheduled", "semi-scheduled", "non-scheduled")
SCHEDULED, SEMI_SCHEDULED, NON_SCHEDULED, ENTRANT = range(len(CLASSES) + 1)
STATUSES = ("existing", "committed", "announced")
EXISTING, COMMITTED, ANNOUNCED = range(len(STATUSES))
MARKETS = ("primary", "secondary", "none")
PRIMARY, SECONDARY, OFF_MARKET = range(len(MARKETS))
SECTORS = ("residential", "business", "both")
RESIDENTIAL, BUSINESS, BOTH = range(len(SECTORS))
MULTIPLIERS = ("price_change", "capacity_change", "capital_cost_change")
PRICE, CAPACITY, CAPITAL = range(len(MULTIPLIERS))

SERIES = ("demand", "wind", "solar", "rooftop")
"""The profiles. A calendar holds them in this order, then a row of ones and the hours that each round stands for."""
DEMAND_ROW, WIND_ROW, SOLAR_ROW, ROOFTOP_ROW, FLAT_ROW, HOURS_ROW = range(len(SERIES) + 2)
LEAP_FEBRUARY = 12
"""A calendar's thirteenth month."""

WORK_ROWS = 8
LOAD, REST, QUOTA, PRICES, SPARE, SPARE_2, NET, RESIDUAL = range(WORK_ROWS)

BIDDER_BITS = 13
MEMORY_YEARS = 5


def _record(reals: str, wholes: str = "", *more: Any, real: type = np.float64) -> np.dtype[np.void]:
    fields = [(name, real) for name in reals.split()] + [(name, np.int64) for name in wholes.split()]
    return np.dtype([*fields, *more], align=True)


def fields(record: np.dtype[Any]) -> tuple[str, ...]:
    return record.names or ()


SCENARIO = _record(
    """annual_cpi annual_inflation consumption energy_efficiency solar_uptake rooftop_pv domestic_consumption
    include_announced rollout_period retirement_shift learning_curve technological_improvement import_price_factor
    wholesale_tariff_contribution scheduled_min_capacity semi_scheduled_market semi_scheduled_min_capacity
    non_scheduled_market non_scheduled_min_capacity gas_price_change build_limit_change discount_rate"""
)
"""Uncertainties in their own units, mostly per cent. Those of each technology are in a second array."""

LEVERS = _record(
    """carbon_tax dispatch_order renewable_target secondary_market learning_boost improvement_boost emitter_cut
    top_emitters offer_subsidy capital_grant""",
    real=np.float32,
)
SETTINGS = _record(
    """price_cap import_intensity round_trip run_of_river rooftop_yield loss_factor long_run_price""",
    "first_year base_year scenario_month rooftop_technology notice_years monthly",
)
TECHNOLOGY = _record(
    "base_price gas_gj_per_mwh lower_factor upper_factor availability best_availability improvement_weight", "source"
)
UNIT = _record("capacity storage emission_factor", "technology dispatch_class status opens closes bidder")
"""A row of the fleet. The later pieces of a wind or solar project go to the bidders that follow its own."""
CANDIDATE = _record("capital_cost fixed_cost build_limit learning_weight storage_hours", "life lead bidder")
MONTH = _record(
    """hours demand exports hydro rooftop carbon_price gas_price households cpi years_past_cpi tariff_rest gst
    joined import_limit""",
    "weather",
)
"""`joined` goes from 0 to 1 as the tariff's other components pass from the record to the scenario."""
OUTLOOK = _record("consumption efficiency residential business")
"""Forecast consumption and savings, and the rooftop MW added since the record ended."""

BIDDER = _record(
    """emission_factor lower_factor upper_factor mw base_price subsidy usable supply bid share earned offered
    emitted""",
    "technology source dispatch_class shape pooled emission_rank market",
)
"""`mw` is mean available power, of which this month leaves the fraction `usable`, or `supply` MW. `share` is the
fraction of that supply dispatched. `usable` is -1 while the bidder has no key in the merit order.
`earned` over `offered` is the historic capacity factor."""
FLEET = _record(
    "off_emissions hydro reservoirs storage_mw storage_mwh leaving",
    "stations in_market bidding until",
    ("off_market", np.float64, len(SOURCES)),
)
"""Sums over the plant in service, which hold until the month `until`. `hydro` is before any capacity change.
`leaving` is the firm MW that closes within the period of notice, less the firm MW ordered."""

TOTALS = _record(
    """months households demand price nominal_price weighted_price tariff emitted subsidy carbon_revenue
    primary secondary off_market rooftop charging spilled imports unserved
    unmet unmet_days unmet_hours secondary_unmet secondary_unmet_days secondary_unmet_hours built"""
    " " + " ".join(SOURCES) + " unmet_peak secondary_unmet_peak stations"
)
"""What a month or a year adds up to. The last `PEAKS` are maxima."""
TOTALS_COUNT, PEAKS = len(fields(TOTALS)), 3
BY_SOURCE = fields(TOTALS).index(SOURCES[0])

REMEMBERED = """year emissions renewable_share tariff wholesale_price unmet_days primary_mwh secondary_mwh
    off_market_mwh unmet_mwh secondary_unmet_mwh secondary_unmet_days household_kwh rooftop_mwh coal_mwh hydro_mwh
    wind_mwh gas_mwh solar_mwh battery_mwh households active_stations built_mw imports_mwh policy_cost"""
"""Marasco's 20 columns, the two that Pei adds, and others. The five after `year` are those that the rewards weigh."""
MEMORY = _record(REMEMBERED, real=np.float32)
REMEMBERED_COUNT, REWARDED, MAXIMISED = len(fields(MEMORY)), 5, 1
INDICATORS = _record(
    REMEMBERED
    + """ emissions_mt carbon_revenue wholesale_price_nominal weighted_price_nominal tariff_nominal
    local_emissions_mt other_mwh unserved_mwh charging_mwh spilled_mwh demand_mwh unmet_hours
    unmet_peak_mw secondary_unmet_hours secondary_unmet_peak_mw price_reduction emission_reduction rf1 rf2 rf3"""
)
INDICATORS_COUNT, COMPARED = len(fields(INDICATORS)), 5
"""The last `COMPARED` indicators set a run against another."""


class Layout(NamedTuple):
    """Where each part starts in a state, which is one float32 vector."""

    memory: int
    """The remembered indicators of the last years, newest first. The levers come before."""
    rewarded: int
    """The last step's means of the rewarded indicators."""
    learning: int
    """Each vintage's base price, relative to that of the base year."""
    gain: int
    """Each vintage's gain in availability."""
    built: int
    """For each candidate, the MW that open in each year."""
    earnings: int
    """For each candidate, what a MW would have earned in each of the last two years."""
    bidders: int
    """For each bidder, `earned` and `offered`."""
    emitted: int
    """Last month's emissions of the bidders that burn fuel, which come first."""
    size: int


class Inputs(NamedTuple):
    """A case on a calendar, as the engine reads it."""

    settings: Table
    technologies: Table
    units: Table
    candidates: Table
    months: Table
    outlooks: Table
    """[outlook, month]"""
    calendar: Table
    """float32 [13, row, round, LANES]. Each lane is a day; the rounds of one group of days follow one another."""
    days: Table
    """float32 [13, group, LANES]: how many days each lane stands for."""
    row_hours: Table
    """[13, row]: each row's sum over the hours of the month."""
    scales: Table
    """[2, REWARDED]: the low and high ends that scale RF1."""
    layout: Layout


class Scratch(NamedTuple):
    """One thread's working space."""

    bidders: Table
    keys: Table
    """The merit order: a sort key for each bidder in a market, with the bidder's number in its low bits."""
    fleet: Table
    work: Table
    """float32 [WORK_ROWS, round, LANES]"""
    sums: Table
    """[3, n]: the month's totals, the year's, and the year's indicators."""
