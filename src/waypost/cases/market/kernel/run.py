"""The loop over runs and months."""

import math
from hashlib import sha256
from pathlib import Path
from typing import Any

from numba import njit

from waypost.cases.market import records as r
from waypost.cases.market.kernel.accounts import accumulate, compare, indicate, remember
from waypost.cases.market.kernel.fleet import assemble, learn
from waypost.cases.market.kernel.investment import anticipate, invest, watch_prices
from waypost.cases.market.kernel.lanes import OPTIONS, inlined, named
from waypost.cases.market.kernel.month import Money, carbon_tax, trade
from waypost.cases.market.records import Layout, Record, Table


@inlined
def _load(scratch: r.Scratch, state: Table, layout: Layout) -> None:
    """Nothing of the last run may stay in the scratch space, so that a result does not depend on its batch."""
    scratch.fleet[0].bidding = scratch.fleet[0].until = 0
    for b in range(len(scratch.bidders)):
        bidder = scratch.bidders[b]
        bidder.earned, bidder.offered = state[layout.bidders + 2 * b], state[layout.bidders + 2 * b + 1]
        bidder.emitted = state[layout.emitted + b] if layout.emitted + b < layout.size else 0.0
        bidder.usable = -1.0


@inlined
def _save(bidders: Table, state: Table, layout: Layout) -> None:
    for b in range(len(bidders)):
        state[layout.bidders + 2 * b], state[layout.bidders + 2 * b + 1] = bidders[b].earned, bidders[b].offered
    for b in range(layout.size - layout.emitted):
        state[layout.emitted + b] = bidders[b].emitted


@inlined
def _year(
    inputs: r.Inputs, scratch: r.Scratch, state: Table, year: int, scenario: Record, changes: Table, out: Table
) -> None:
    """Simulate one year, and report it in the rows of `out`: one, or twelve."""
    settings, layout, levers, january = (
        inputs.settings[0],
        inputs.layout,
        named(state, r.LEVERS),
        inputs.months[12 * year],
    )
    month_sums, year_sums = scratch.sums[0], scratch.sums[1]
    totals = named(month_sums, r.TOTALS)
    nominal = january.cpi * (1 + scenario.annual_inflation / 100) ** january.years_past_cpi
    cpi = january.cpi * (1 + scenario.annual_cpi / 100) ** january.years_past_cpi
    money = Money(nominal, nominal / cpi)
    learn(state, layout, year, settings.base_year, scenario, levers)
    ordered, public = invest(inputs, scratch.bidders, state, year, scenario, changes)
    for i in range(r.TOTALS_COUNT):
        year_sums[i] = 0.0
    for m in range(12 * year, 12 * year + 12):
        if m >= scratch.fleet[0].until:
            assemble(inputs, scratch, state, m, scenario, changes, levers)
        offers = trade(inputs, scratch, m, scenario, changes, levers, money)
        if len(inputs.candidates):
            limit, premium = inputs.months[m].import_limit, scenario.import_price_factor / 100
            anticipate(scratch.work, offers, scratch.fleet[0].leaving, limit, settings.price_cap, premium)
            watch_prices(inputs, scratch, state, m, scenario, changes, carbon_tax(inputs.months[m], levers, money))
            totals.built = ordered / 12
            totals.subsidy += public * money.real / 12
        accumulate(year_sums, month_sums)
        if settings.monthly:
            indicate(named(out[m % 12], r.INDICATORS), totals, settings, scenario, year, cpi)
    yearly = scratch.sums[2] if settings.monthly else out[0]
    indicate(named(yearly, r.INDICATORS), named(year_sums, r.TOTALS), settings, scenario, year, cpi)
    remember(state, layout, yearly)


def _compile() -> Any:
    # Numba's cache notices changes to this file and to what the function closes over, but not to its callees.
    sources = [*sorted(Path(__file__).parent.glob("*.py")), Path(r.__file__)]
    version = int.from_bytes(sha256(b"".join(path.read_bytes() for path in sources)).digest()[:4])

    def advance(
        inputs: r.Inputs,
        scratch: r.Scratch,
        scenarios: Table,
        changes: Table,
        states: Table,
        menu: Table,
        actions: Table,
        first_year: int,
        reference: Table,
        out: Table,
    ) -> int:
        """Move `states` [P, S, n] on in place from `first_year`, until `out` [P, S, period, indicator] is full.

        `actions` [P, S] are rows of the `menu` of lever settings, where NaN keeps a lever; -1 skips a run.
        `reference` [period, indicator] is the nominal run over the same periods.
        """
        layout, per_year = inputs.layout, 12 if inputs.settings[0].monthly else 1
        for p in range(states.shape[0]):
            for s in range(states.shape[1]):
                if actions[p, s] < 0:
                    continue
                state, periods, scenario = states[p, s], out[p, s], named(scenarios[s], r.SCENARIO)
                for lever in range(menu.shape[1]):
                    if not math.isnan(menu[actions[p, s], lever]):
                        state[lever] = menu[actions[p, s], lever]
                _load(scratch, state, layout)
                for year in range(len(periods) // per_year):
                    _year(inputs, scratch, state, first_year + year, scenario, changes[s], periods[year * per_year :])
                compare(periods, reference, inputs.scales, state[layout.rewarded :], per_year)
                _save(scratch.bidders, state, layout)
        return version

    return njit(cache=True, **OPTIONS)(advance)


advance = _compile()
