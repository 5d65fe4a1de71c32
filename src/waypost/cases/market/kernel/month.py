"""One month of the market: net the load, clear the secondary market, schedule stored energy, clear the primary."""

import math
from typing import NamedTuple

from waypost.cases.market import records as r
from waypost.cases.market.kernel.clearing import TINY, clear
from waypost.cases.market.kernel.lanes import every, if_above, inlined, larger, largest, named, rows, smaller, total
from waypost.cases.market.kernel.offers import BIDDER_MASK, Offers, restrict, revise, settle
from waypost.cases.market.kernel.storage import cycle_batteries, release_water
from waypost.cases.market.records import Record, Table

SHORT = 0.5
"""A round is short once this many MW are missing."""


class Money(NamedTuple):
    nominal: float
    """Nominal dollars in a cost dollar."""
    real: float
    """Dollars of the base year in a cost dollar."""


class Supply(NamedTuple):
    """The mean MW of the load and of what serves it outside the markets."""

    demand: float
    exports: float
    fuelled: float
    river: float
    wind: float
    solar: float
    rooftop: float


@inlined
def carbon_tax(month: Record, levers: Record, money: Money) -> float:
    return float(levers.carbon_tax + month.carbon_price / money.nominal)


@inlined
def _supply(inputs: r.Inputs, fleet: Record, m: int, scenario: Record, solar_scale: float, inflow: float) -> Supply:
    month, off = inputs.months[m], fleet.off_market
    use, saving = inputs.outlooks[int(scenario.consumption)], inputs.outlooks[int(scenario.energy_efficiency)]
    growth = (use[m].consumption - saving[m].efficiency) / (use[0].consumption - saving[0].efficiency)
    uptake = inputs.outlooks[int(scenario.solar_uptake), m]
    added = uptake.residential * (scenario.rooftop_pv != r.BUSINESS)
    added += uptake.business * (scenario.rooftop_pv != r.RESIDENTIAL)
    rooftop = max(month.rooftop + added, 0.0) * inputs.settings[0].rooftop_yield * solar_scale
    fuelled = off[r.COAL] + off[r.GAS] + off[r.OTHER]
    return Supply(
        month.demand * growth, month.exports, fuelled, off[r.HYDRO] * inflow, off[r.WIND], off[r.SOLAR], rooftop
    )


@inlined
def _net(work: Table, weather: Table, supply: Supply) -> None:
    """Leave in LOAD what off-market plant does not cover, which may be negative, and in NET its positive part."""
    net, load = rows(work[r.NET]), rows(work[r.LOAD])
    demand, wind = rows(weather[r.DEMAND_ROW]), rows(weather[r.WIND_ROW])
    solar, rooftop = rows(weather[r.SOLAR_ROW]), rows(weather[r.ROOFTOP_ROW])
    steady = supply.exports - supply.fuelled - supply.river
    for v in range(work.shape[1]):
        variable = wind[v] * supply.wind + solar[v] * supply.solar + rooftop[v] * supply.rooftop
        load[v] = demand[v] * supply.demand + steady - variable
        net[v] = larger(load[v], 0)


@inlined
def _shortfall(work: Table, weather: Table, days: Table, allowed: float) -> tuple[float, float, float, float]:
    """The energy, days, hours and peak by which REST exceeds `allowed`."""
    rest, hours = rows(work[r.REST]), rows(weather[r.HOURS_ROW])
    energy = short_days = short_hours = peak = every(0)
    slots = work.shape[1] // len(days)
    for group in range(len(days)):
        worst = every(0)
        for v in range(group * slots, (group + 1) * slots):
            gap = larger(rest[v] - allowed, 0)
            energy += gap * hours[v]
            short_hours += if_above(gap, SHORT, hours[v], 0)
            worst = larger(worst, gap)
        short_days += if_above(worst, SHORT, rows(days)[group], 0)
        peak = larger(peak, worst)
    return total(energy), total(short_days), total(short_hours), largest(peak)


@inlined
def _open_secondary(work: Table, share: float) -> None:
    net, rest, quota, prices = rows(work[r.NET]), rows(work[r.REST]), rows(work[r.QUOTA]), rows(work[r.PRICES])
    for v in range(work.shape[1]):
        rest[v], quota[v], prices[v] = net[v] * share, every(0), every(0)


@inlined
def _close_secondary(work: Table, weather: Table, days: Table, share: float, totals: Record) -> float:
    """Take what the secondary market served off the primary's load. Returns what its buyers paid."""
    net, load, rest, prices = rows(work[r.NET]), rows(work[r.LOAD]), rows(work[r.REST]), rows(work[r.PRICES])
    hours = rows(weather[r.HOURS_ROW])
    energy = paid = every(0)
    for v in range(work.shape[1]):
        served = net[v] * share - rest[v]
        load[v] -= served
        net[v] -= served
        energy += served * hours[v]
        paid += served * hours[v] * prices[v]
    totals.secondary = total(energy)
    short = _shortfall(work, weather, days, 0.0)
    totals.secondary_unmet, totals.secondary_unmet_days, totals.secondary_unmet_hours = short[:3]
    totals.secondary_unmet_peak = short[3]
    return float(total(paid))


@inlined
def _schedule(inputs: r.Inputs, scratch: r.Scratch, m: int, offers: Offers, inflow: float, totals: Record) -> None:
    """Run the batteries, then the reservoirs. Their bids become the floor under PRICES wherever they run."""
    work, fleet, settings, month = scratch.work, scratch.fleet[0], inputs.settings[0], inputs.months[m]
    weather = inputs.calendar[month.weather]
    load, residual, prices = rows(work[r.LOAD]), rows(work[r.RESIDUAL]), rows(work[r.PRICES])
    wind, solar, hours = rows(weather[r.WIND_ROW]), rows(weather[r.SOLAR_ROW]), rows(weather[r.HOURS_ROW])
    steady = fleet.reservoirs * inflow * settings.run_of_river
    for v in range(work.shape[1]):
        load[v] -= steady
        residual[v] = load[v] - (wind[v] * offers.wind + solar[v] * offers.solar + offers.river)
        prices[v] = every(0)
    given = released = 0.0
    if fleet.storage_mw > 0:
        headroom = offers.fuelled + (month.import_limit if month.import_limit < math.inf else 0.0)
        size = fleet.storage_mw, fleet.storage_mwh, settings.round_trip
        given = cycle_batteries(work, hours, inputs.days[month.weather], *size, headroom, offers.battery_bid)
        totals.charging = given / settings.round_trip
    if fleet.reservoirs > 0:
        budget = (fleet.reservoirs * inflow - steady) * month.hours
        released = steady * month.hours + release_water(
            work, hours, fleet.reservoirs - steady, budget, offers.hydro_bid
        )
    for i in range(offers.secondary, fleet.bidding):
        bidder = scratch.bidders[scratch.keys[i] & BIDDER_MASK]
        mean = released / fleet.reservoirs if bidder.source == r.HYDRO else given / fleet.storage_mw
        bidder.share = mean / month.hours


@inlined
def _open_primary(work: Table, weather: Table, supply: Supply, offers: Offers, target: float) -> float:
    """Split the load into the QUOTA that a renewable target reserves and the REST. Returns the energy spilled."""
    load, rest, quota = rows(work[r.LOAD]), rows(work[r.REST]), rows(work[r.QUOTA])
    wind, solar, hours = rows(weather[r.WIND_ROW]), rows(weather[r.SOLAR_ROW]), rows(weather[r.HOURS_ROW])
    spilled = every(0)
    for v in range(work.shape[1]):
        rest[v], quota[v] = larger(load[v], 0), every(0)
        spilled += (rest[v] - load[v]) * hours[v]
        if target > 0:
            gross = rows(weather[r.DEMAND_ROW])[v] * supply.demand + supply.exports
            left_to_fuel = larger(gross * (1 - target) - supply.fuelled, 0)
            renewable = wind[v] * offers.wind + solar[v] * offers.solar + offers.river
            quota[v] = smaller(larger(rest[v] - left_to_fuel, 0), renewable)
            rest[v] -= quota[v]
    return float(total(spilled))


@inlined
def _close_primary(
    work: Table, weather: Table, days: Table, limit: float, cap: float, premium: float, totals: Record
) -> tuple[float, float, float]:
    """Import the shortfall and price it. Returns the sums of price by hours, of price by load, and of load."""
    net, rest, prices = rows(work[r.NET]), rows(work[r.REST]), rows(work[r.PRICES])
    hours = rows(weather[r.HOURS_ROW])
    by_time = by_load = bought = missing = every(0)
    for v in range(work.shape[1]):
        price = if_above(rest[v], SHORT, smaller(prices[v] * (1 + premium), cap), prices[v])
        prices[v] = if_above(rest[v] - limit, SHORT, cap, price)
        by_time += prices[v] * hours[v]
        by_load += prices[v] * hours[v] * net[v]
        bought += hours[v] * net[v]
        missing += hours[v] * rest[v]
    shortfall = total(missing)
    if shortfall > 0:
        short = _shortfall(work, weather, days, limit if limit < math.inf else 0.0)
        totals.unmet, totals.unmet_days, totals.unmet_hours, totals.unmet_peak = short
        totals.unserved = totals.unmet if limit < math.inf else 0.0
        totals.imports = shortfall - totals.unserved
    return total(by_time), total(by_load), total(bought)


@inlined
def _add_off_market(sums: Table, totals: Record, fleet: Record, supply: Supply, row_hours: Table) -> None:
    hours = row_hours[r.FLAT_ROW]
    for source in range(r.OTHER + 1):
        sums[r.BY_SOURCE + source] = fleet.off_market[source] * hours
    totals.hydro = supply.river * hours
    totals.wind = supply.wind * row_hours[r.WIND_ROW]
    totals.solar = supply.solar * row_hours[r.SOLAR_ROW]
    totals.rooftop = supply.rooftop * row_hours[r.ROOFTOP_ROW]
    totals.off_market = supply.fuelled * hours + totals.hydro + totals.wind + totals.solar + totals.rooftop
    totals.emitted = fleet.off_emissions * hours


@inlined
def _tariff(month: Record, settings: Record, scenario: Record, cost: float) -> float:
    """Cents per kWh, from the real wholesale cost in dollars per MWh."""
    share, cents = scenario.wholesale_tariff_contribution / 100, settings.loss_factor / 10
    projected = settings.long_run_price * cents * (1 - share) / share
    rest = month.tariff_rest + (projected - month.tariff_rest) * month.joined
    return float((cost * cents + rest) * (1 + month.gst))


@inlined
def trade(
    inputs: r.Inputs, scratch: r.Scratch, m: int, scenario: Record, changes: Table, levers: Record, money: Money
) -> Offers:
    """Simulate month `m`. Leaves its totals in the first row of the sums, and its prices in the work row PRICES."""
    bidders, keys, work, fleet, sums = scratch.bidders, scratch.keys, scratch.work, scratch.fleet[0], scratch.sums[0]
    month, settings, totals = inputs.months[m], inputs.settings[0], named(sums, r.TOTALS)
    weather, days, row_hours = (
        inputs.calendar[month.weather],
        inputs.days[month.weather],
        inputs.row_hours[month.weather],
    )
    for i in range(r.TOTALS_COUNT):
        sums[i] = 0.0

    if levers.emitter_cut > 0:
        restrict(bidders, inputs.layout.size - inputs.layout.emitted, fleet.stations, levers)
    inflow, tax = min(1.0, month.hydro / max(fleet.hydro, TINY)), carbon_tax(month, levers, money)
    offers = revise(bidders, keys, fleet.bidding, levers, tax, settings.price_cap, inflow)
    supply = _supply(inputs, fleet, m, scenario, 1 + changes[r.CAPACITY, settings.rooftop_technology] / 100, inflow)
    _add_off_market(sums, totals, fleet, supply, row_hours)
    _net(work, weather, supply)

    paid, domestic, target = 0.0, scenario.domestic_consumption / 100, levers.renewable_target / 100
    assigned = scenario.semi_scheduled_market == r.SECONDARY or scenario.non_scheduled_market == r.SECONDARY
    if assigned or levers.secondary_market:
        _open_secondary(work, domestic)
        clear(bidders, keys[offers.primary : offers.secondary], weather, row_hours, work, False)
        paid = _close_secondary(work, weather, days, domestic, totals)
    _schedule(inputs, scratch, m, offers, inflow, totals)
    totals.spilled = _open_primary(work, weather, supply, offers, target)
    clear(bidders, keys[: offers.primary], weather, row_hours, work, target > 0)
    premium = scenario.import_price_factor / 100
    by_time, by_load, bought = _close_primary(
        work, weather, days, month.import_limit, settings.price_cap, premium, totals
    )
    settle(bidders, keys, fleet.bidding, row_hours, money.nominal, sums, totals)

    totals.months, totals.households, totals.stations = 1, month.households, fleet.in_market
    totals.demand = supply.demand * row_hours[r.DEMAND_ROW]
    totals.price, totals.nominal_price = by_time / month.hours * money.real, by_time / month.hours * money.nominal
    totals.weighted_price = by_load / max(bought, TINY) * money.nominal
    totals.tariff = _tariff(
        month, settings, scenario, (by_load + paid) / max(bought + totals.secondary, TINY) * money.real
    )
    totals.subsidy *= money.real
    totals.carbon_revenue = totals.emitted * tax * money.real
    return offers
