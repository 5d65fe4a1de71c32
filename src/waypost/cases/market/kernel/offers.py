"""The month's offers, their merit order, and what each bidder remembers of the result."""

from typing import NamedTuple

import numpy as np

from waypost.cases.market import records as r
from waypost.cases.market.kernel.lanes import inlined
from waypost.cases.market.records import Record, Table

BIDDER_MASK = 2**r.BIDDER_BITS - 1
# A key holds, from its high bits to its low: the queue, the emission rank, the bid, a fossil flag, the bidder.
FOSSIL_BIT, BID_BIT = r.BIDDER_BITS, r.BIDDER_BITS + 1
RANK_BIT = BID_BIT + 31
QUEUE_BIT = RANK_BIT + r.BIDDER_BITS
POOLED = 2
"""Reservoirs and batteries follow schedules of their own, and so queue after both markets."""


class Offers(NamedTuple):
    primary: int
    """The keys up to here are the primary market's."""
    secondary: int
    """Those from there up to here are the secondary market's."""
    fuelled: float
    """The MW that the primary market is offered by plant that burns fuel; and so on."""
    river: float
    wind: float
    solar: float
    hydro_bid: float
    battery_bid: float
    dearest: float
    """The highest bid from plant that burns fuel."""


@inlined
def restrict(bidders: Table, emitters: int, stations: int, levers: Record) -> None:
    """Cut the availability of last month's largest emitters."""
    for b in range(emitters):
        if bidders[b].mw > 0:
            bidders[b].usable = 1.0
    for _ in range(min(emitters, max(1, int(stations * levers.top_emitters / 100)))):
        top, most = -1, 0.0
        for b in range(emitters):
            if bidders[b].emitted > most:
                top, most = b, bidders[b].emitted
        if top >= 0:
            bidders[top].usable = 1 - levers.emitter_cut / 100
            bidders[top].emitted = 0.0


@inlined
def utilisation(bidder: Record) -> float:
    """The historic capacity factor, within the technology's bounds. A newcomer expects the upper one."""
    if bidder.earned >= bidder.offered * bidder.upper_factor:
        return float(bidder.upper_factor)
    return float(max(bidder.earned / bidder.offered, bidder.lower_factor))


@inlined
def revise(bidders: Table, keys: Table, count: int, levers: Record, tax: float, cap: float, inflow: float) -> Offers:
    """Set each bid and supply, and sort the keys. `inflow` is hydro's mean output as a share of its power."""
    primary = secondary = 0
    fuelled = river = wind = solar = hydro_bid = battery_bid = dearest = 0.0
    by_emissions, targeted = levers.dispatch_order > 0, levers.renewable_target > 0
    for i in range(count):
        b = keys[i] & BIDDER_MASK
        bidder = bidders[b]
        bid = np.float32(min(cap, bidder.base_price / utilisation(bidder) + tax * bidder.emission_factor))
        if bidder.source == r.HYDRO and not bidder.pooled:
            bidder.usable = inflow
        bidder.bid, bidder.supply, bidder.share = bid, bidder.mw * bidder.usable, 0.0
        if bidder.pooled:
            if bidder.source == r.HYDRO:
                hydro_bid = max(hydro_bid, bidder.bid)
            else:
                battery_bid = max(battery_bid, bidder.bid)
        elif bidder.market == r.SECONDARY:
            secondary += 1
        else:
            primary += 1
            if bidder.source == r.WIND:
                wind += bidder.supply
            elif bidder.source == r.SOLAR:
                solar += bidder.supply
            elif bidder.source == r.HYDRO:
                river += bidder.supply
            else:
                fuelled += bidder.supply
                dearest = max(dearest, bidder.bid)
        # The bits of a positive float sort as the float does.
        key = np.int64(bid.view(np.int32)) << BID_BIT | b
        key |= (POOLED if bidder.pooled else bidder.market) << QUEUE_BIT
        key |= bidder.emission_rank * by_emissions << RANK_BIT
        key |= np.int64(targeted and bidder.source <= r.OTHER) << FOSSIL_BIT
        place = i
        while place > 0 and keys[place - 1] > key:
            keys[place] = keys[place - 1]
            place -= 1
        keys[place] = key
    return Offers(primary, primary + secondary, fuelled, river, wind, solar, hydro_bid, battery_bid, dearest)


@inlined
def settle(
    bidders: Table, keys: Table, count: int, row_hours: Table, index: float, sums: Table, totals: Record
) -> None:
    """Add each bidder's month to the totals and to its history. `index` turns cost dollars into nominal ones."""
    emitted = subsidy = output = 0.0
    for i in range(count):
        bidder = bidders[keys[i] & BIDDER_MASK]
        hours = row_hours[bidder.shape]
        energy = bidder.share * bidder.supply * hours
        sums[r.BY_SOURCE + bidder.source] += energy
        bidder.emitted = energy * bidder.emission_factor
        emitted += bidder.emitted
        output += energy
        if bidder.subsidy > 0:
            subsidy += energy * bidder.subsidy / utilisation(bidder)
        # Per MW, so that bidders who share a price and a past go on tying exactly.
        worth = bidder.bid * index * hours * bidder.usable
        bidder.earned += worth * bidder.share
        bidder.offered += worth
    totals.emitted += emitted
    totals.subsidy += subsidy
    totals.primary = output - totals.secondary
