"""Which plant is in service, in which market, and at what base price."""

import numpy as np

from waypost.cases.market import records as r
from waypost.cases.market.kernel.lanes import inlined
from waypost.cases.market.records import Layout, Record, Table


@inlined
def learn(state: Table, layout: Layout, year: int, base_year: int, scenario: Record, levers: Record) -> None:
    """Fix the price and yield of the wind and solar plant that opens in `year`."""
    if year > base_year:
        rate = scenario.learning_curve / 100 * (1 + levers.learning_boost / 100)
        gain = scenario.technological_improvement / 100 * (1 + levers.improvement_boost / 100)
        state[layout.learning + year] = state[layout.learning + year - 1] * (1 - rate)
        state[layout.gain + year] = state[layout.gain + year - 1] + gain


@inlined
def availability(technology: Record, gain: float) -> float:
    improved: float = technology.availability + technology.improvement_weight * gain
    return min(improved, float(technology.best_availability))


@inlined
def is_variable(source: int) -> bool:
    return source == r.WIND or source == r.SOLAR


@inlined
def firmness(source: int) -> float:
    """The share of its power that investors expect from a source in a shortage, which can outlast a battery."""
    return 1.0 if source <= r.OTHER else 0.5 if source == r.BATTERY else 0.0


@inlined
def base_price(technology: Record, change: float, gas_price: float) -> float:
    return float((technology.base_price + technology.gas_gj_per_mwh * gas_price) * (1 + change / 100))


@inlined
def _market(dispatch_class: int, scenario: Record, levers: Record) -> tuple[int, float]:
    """The market of a class, and the size that a project needs to join it."""
    if dispatch_class == r.SEMI_SCHEDULED:
        market = r.SECONDARY if levers.secondary_market else int(scenario.semi_scheduled_market)
        return market, scenario.semi_scheduled_min_capacity
    if dispatch_class == r.NON_SCHEDULED:
        return int(scenario.non_scheduled_market), scenario.non_scheduled_min_capacity
    return r.PRIMARY, scenario.scheduled_min_capacity


@inlined
def _enlist(bidder: Record, fleet: Record, mw: float, mwh: float, learning: float) -> None:
    bidder.mw += mw
    bidder.base_price += mw * learning
    fleet.storage_mwh += mwh


@inlined
def assemble(
    inputs: r.Inputs, scratch: r.Scratch, state: Table, month: int, scenario: Record, changes: Table, levers: Record
) -> None:
    """Sum the plant in service in `month` into bidders and the fleet's totals."""
    bidders, fleet, layout = scratch.bidders, scratch.fleet[0], inputs.layout
    start, year = inputs.settings[0].scenario_month, month // 12
    fleet.off_emissions = fleet.hydro = fleet.reservoirs = fleet.storage_mw = fleet.storage_mwh = fleet.leaving = 0.0
    fleet.stations = fleet.in_market = 0
    fleet.until, foreseen = 12 * (year + 1), 12 * (year + 1 + inputs.settings[0].notice_years)
    for source in range(len(r.SOURCES)):
        fleet.off_market[source] = 0.0
    for b in range(len(bidders)):
        bidders[b].mw = bidders[b].base_price = 0.0

    for u in range(len(inputs.units)):
        unit = inputs.units[u]
        technology = inputs.technologies[unit.technology]
        closes = unit.closes
        if technology.source == r.COAL and closes > start:
            closes = max(start, closes + 12 * int(scenario.retirement_shift))
        if month >= closes or (unit.status == r.ANNOUNCED and not scenario.include_announced):
            continue
        if month < unit.opens:
            fleet.until = min(fleet.until, unit.opens)
            continue
        pieces = int(scenario.rollout_period) if unit.status != r.EXISTING and unit.opens >= start else 1
        opened = min(pieces, (month - unit.opens) // 12 + 1)
        fleet.until = min(fleet.until, closes, unit.opens + 12 * opened if opened < pieces else closes)
        scale = 1 + changes[r.CAPACITY, unit.technology] / 100
        market, threshold = _market(unit.dispatch_class, scenario, levers)
        trades = market != r.OFF_MARKET and unit.capacity * scale >= threshold
        fleet.stations += 1
        fleet.in_market += trades
        if technology.source == r.HYDRO:
            fleet.hydro += unit.capacity * technology.availability * opened / pieces
        variable, piece = is_variable(technology.source), scale / pieces
        for k in range(opened):
            vintage = max(unit.opens // 12 + k, 0)
            mw = unit.capacity * piece * availability(technology, state[layout.gain + vintage] if variable else 0.0)
            if trades:
                bidder = bidders[unit.bidder + k * variable]
                bidder.market = r.PRIMARY if bidder.pooled else market
                fleet.leaving += mw * firmness(bidder.source) * (closes < foreseen)
                _enlist(bidder, fleet, mw, unit.storage * piece, state[layout.learning + vintage] if variable else 1.0)
            else:
                fleet.off_market[technology.source] += mw
                fleet.off_emissions += 0.0 if technology.source > r.OTHER else mw * unit.emission_factor

    years = layout.gain - layout.learning
    for c in range(len(inputs.candidates)):
        candidate = inputs.candidates[c]
        bidder = bidders[candidate.bidder]
        technology, variable = inputs.technologies[bidder.technology], is_variable(bidder.source)
        for vintage in range(max(start // 12, year - candidate.life + 1), year + 1):
            built = state[layout.built + c * years + vintage]
            mw = built * availability(technology, state[layout.gain + vintage] if variable else 0.0)
            learning = state[layout.learning + vintage] if variable else 1.0
            _enlist(bidder, fleet, mw, built * candidate.storage_hours, learning)
        for opening in range(year + 1, min(year + 1 + candidate.lead, years)):
            fleet.leaving -= (
                state[layout.built + c * years + opening] * technology.availability * firmness(bidder.source)
            )

    # Those who bid already keep their places, which leaves next to nothing to sort.
    keys, kept = scratch.keys, 0
    for i in range(fleet.bidding):
        keys[kept] = keys[i]
        kept += bidders[keys[i] & (2**r.BIDDER_BITS - 1)].mw > 0
    gas_price = inputs.months[month].gas_price * (1 + scenario.gas_price_change / 100)
    for b in range(len(bidders)):
        bidder = bidders[b]
        if bidder.mw > 0:
            if bidder.usable < 0:
                keys[kept] = b
                kept += 1
            technology = inputs.technologies[bidder.technology]
            price = base_price(technology, changes[r.PRICE, bidder.technology], gas_price)
            # Rounded, so that bidders of one vintage tie exactly, whatever their size.
            price *= float(np.float32(bidder.base_price / bidder.mw))
            bidder.subsidy = price * levers.offer_subsidy / 100 if is_variable(bidder.source) else 0.0
            bidder.base_price = price - bidder.subsidy
            bidder.lower_factor, bidder.upper_factor = technology.lower_factor, technology.upper_factor
            bidder.usable = 1.0
            fleet.reservoirs += bidder.mw * (bidder.source == r.HYDRO and bidder.pooled)
            fleet.storage_mw += bidder.mw * (bidder.source == r.BATTERY)
        else:
            bidder.usable = -1.0
            bidder.emitted = 0.0
    fleet.bidding = kept
