"""New plant enters when what it would have earned lately covers its cost."""

from waypost.cases.market import records as r
from waypost.cases.market.kernel.clearing import TINY
from waypost.cases.market.kernel.fleet import availability, base_price, is_variable
from waypost.cases.market.kernel.lanes import Rows, every, if_above, inlined, larger, named, rows, smaller, total
from waypost.cases.market.kernel.month import SHORT
from waypost.cases.market.kernel.offers import Offers
from waypost.cases.market.records import Record, Table

FULL_MARGIN = 0.5
"""Building starts when earnings equal cost, and reaches the limit when they exceed it by this fraction."""
YEAR_HOURS = 8760


@inlined
def anticipate(work: Table, offers: Offers, leaving: float, limit: float, cap: float, premium: float) -> None:
    """Reprice the month's shortages as if the closures under notice and the firm plant on order had come already.

    Without this, nobody orders plant until a closure has caused years of blackouts.
    """
    residual, rest, prices = rows(work[r.RESIDUAL]), rows(work[r.REST]), rows(work[r.PRICES])
    imported = min(offers.dearest * (1 + premium), cap)
    for v in range(work.shape[1]):
        gap = residual[v] + (leaving - offers.fuelled)
        served = if_above(rest[v], SHORT, offers.dearest, prices[v])
        prices[v] = if_above(gap - limit, SHORT, cap, if_above(gap, SHORT, imported, served))


@inlined
def _arbitrage(prices: Rows, hours: Rows, days: Table, slots: int, duration: float, round_trip: float) -> float:
    """A MW of storage earns each day's spread on one store full, or less where the high prices are too brief."""
    earned = every(0)
    for group in range(len(days)):
        first, last, weight = group * slots, (group + 1) * slots, rows(days)[group]
        summed, high, low, excess = every(0), prices[first], prices[first], every(0)
        for v in range(first, last):
            summed += prices[v] * hours[v]
            high, low = larger(high, prices[v]), smaller(low, prices[v])
        mean = summed / larger(weight * 24, TINY)
        for v in range(first, last):
            excess += larger(prices[v] - mean, 0) * hours[v]
        earned += smaller(larger(high - low * (1 / round_trip), 0) * weight * duration, excess)
    return float(total(earned))


@inlined
def watch_prices(
    inputs: r.Inputs, scratch: r.Scratch, state: Table, m: int, scenario: Record, changes: Table, tax: float
) -> None:
    """Add what a new MW of each candidate would have earned in the month just traded."""
    month, layout, year, levers = inputs.months[m], inputs.layout, m // 12, named(state, r.LEVERS)
    weather, days, rounds = inputs.calendar[month.weather], inputs.days[month.weather], scratch.work.shape[1]
    prices, hours = rows(scratch.work[r.PRICES]), rows(weather[r.HOURS_ROW])
    for c in range(len(inputs.candidates)):
        candidate = inputs.candidates[c]
        bidder = scratch.bidders[candidate.bidder]
        technology, variable = inputs.technologies[bidder.technology], is_variable(bidder.source)
        if bidder.source == r.BATTERY:
            round_trip = inputs.settings[0].round_trip
            earned = _arbitrage(prices, hours, days, rounds // len(days), candidate.storage_hours, round_trip)
        else:
            gas_price = month.gas_price * (1 + scenario.gas_price_change / 100)
            cost = base_price(technology, changes[r.PRICE, bidder.technology], gas_price) / technology.upper_factor
            if variable:
                cost *= state[layout.learning + year] * (1 - levers.offer_subsidy / 100)
            cost += tax * bidder.emission_factor
            margin, shape = every(0), rows(weather[bidder.shape])
            for v in range(rounds):
                margin += larger(prices[v] - cost, 0) * (shape[v] * hours[v])
            earned = total(margin)
        state[layout.earnings + 2 * c] += earned * availability(technology, state[layout.gain + year] * variable)


@inlined
def _target_effort(inputs: r.Inputs, bidders: Table, state: Table, year: int, scenario: Record) -> float:
    """The fraction of the wind and solar build limits that would close the gap to the renewable target."""
    layout = inputs.layout
    last, years = named(state[layout.memory :], r.MEMORY), layout.gain - layout.learning
    supplied = last.primary_mwh + last.secondary_mwh + last.off_market_mwh
    gap, most = (named(state, r.LEVERS).renewable_target / 100 - last.renewable_share) * supplied, 0.0
    for c in range(len(inputs.candidates)):
        candidate = inputs.candidates[c]
        bidder = bidders[candidate.bidder]
        if is_variable(bidder.source):
            output = YEAR_HOURS * availability(inputs.technologies[bidder.technology], state[layout.gain + year])
            most += output * candidate.build_limit * (1 + scenario.build_limit_change / 100)
            for opening in range(year, min(year + candidate.lead, years)):
                gap -= output * state[layout.built + c * years + opening]
    return float(min(max(gap / max(most, TINY), 0.0), 1.0))


@inlined
def invest(
    inputs: r.Inputs, bidders: Table, state: Table, year: int, scenario: Record, changes: Table
) -> tuple[float, float]:
    """Order plant in January of `year`, and start a new year of earnings. Returns the MW and the public cost."""
    layout, levers = inputs.layout, named(state, r.LEVERS)
    years, start = layout.gain - layout.learning, inputs.settings[0].scenario_month // 12
    effort = _target_effort(inputs, bidders, state, year, scenario) if levers.renewable_target > 0 else 0.0
    ordered = public = 0.0
    for c in range(len(inputs.candidates)):
        candidate, at = inputs.candidates[c], layout.earnings + 2 * c
        bidder = bidders[candidate.bidder]
        earnings = (state[at] + state[at + 1]) / 2
        state[at], state[at + 1] = 0, state[at]
        if year < start or year + candidate.lead >= years:
            continue
        learnt = (state[layout.learning + year] / state[layout.learning + start]) ** candidate.learning_weight
        capital = candidate.capital_cost * (1 + changes[r.CAPITAL, bidder.technology] / 100) * learnt
        grant = capital * levers.capital_grant / 100 if bidder.source > r.OTHER else 0.0
        rate = scenario.discount_rate / 100
        recovery = rate / (1 - (1 + rate) ** -candidate.life)
        cost = (capital - grant) * recovery + candidate.fixed_cost
        limit = candidate.build_limit * (1 + scenario.build_limit_change / 100)
        mw = limit * min(max((earnings / cost - 1) / FULL_MARGIN, 0.0), 1.0)
        if is_variable(bidder.source) and effort * limit > mw:
            mw = effort * limit
            grant += max(cost - earnings, 0.0) / recovery
        state[layout.built + c * years + year + candidate.lead] = mw
        ordered += mw
        public += mw * grant
    return ordered, public
