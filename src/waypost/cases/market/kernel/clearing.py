"""Clearing one market in all of a month's rounds at once, a price tier at a time."""

from waypost.cases.market import records as r
from waypost.cases.market.kernel.lanes import Rows, every, if_above, inlined, larger, rows, smaller, total
from waypost.cases.market.kernel.offers import BIDDER_MASK
from waypost.cases.market.records import Table

TRACE = 0.01
"""Less power than this is rounding error, and sets no price."""
TINY = 1e-12


@inlined
def _accept(work: Table, shape: Rows, hours: Rows, mw: float, bid: float, preferred: bool) -> float:
    """Take what is needed of `mw` times `shape` in each round, and return the energy."""
    rest, quota, prices = rows(work[r.REST]), rows(work[r.QUOTA]), rows(work[r.PRICES])
    energy = every(0)
    for v in range(work.shape[1]):
        offer, first = shape[v] * mw, every(0)
        if preferred:
            first = smaller(offer, quota[v])
            quota[v] -= first
            offer -= first
        taken = smaller(offer, rest[v])
        rest[v] -= taken
        if preferred:
            taken += first
        prices[v] = if_above(taken, TRACE, larger(prices[v], bid), prices[v])
        energy += taken * hours[v]
    return float(total(energy))


@inlined
def _share_mixed(bidders: Table, tier: Table, weather: Table, row_hours: Table, work: Table, preferred: bool) -> None:
    """Clear a tier whose bidders follow different profiles, so that their shares differ from round to round."""
    rest, quota, hours = rows(work[r.REST]), rows(work[r.QUOTA]), rows(weather[r.HOURS_ROW])
    offers, before = rows(work[r.SPARE]), rows(work[r.SPARE_2])
    for v in range(work.shape[1]):
        offers[v], before[v] = every(0), rest[v] + quota[v]
        for key in tier:
            offers[v] += rows(weather[bidders[key & BIDDER_MASK].shape])[v] * bidders[key & BIDDER_MASK].supply
    _accept(work, offers, hours, 1.0, bidders[tier[0] & BIDDER_MASK].bid, preferred)
    for key in tier:
        bidder = bidders[key & BIDDER_MASK]
        shape, used = rows(weather[bidder.shape]), every(0)
        for v in range(work.shape[1]):
            used += smaller((before[v] - rest[v] - quota[v]) / larger(offers[v], TINY), 1) * shape[v] * hours[v]
        bidder.share = total(used) / max(row_hours[bidder.shape], TINY)


@inlined
def clear(bidders: Table, keys: Table, weather: Table, row_hours: Table, work: Table, targeted: bool) -> None:
    """Serve the work rows QUOTA (from renewables alone) and REST in the order of `keys`.

    Leaves each bidder's share, the shortfall in REST, and the highest accepted bid in PRICES.
    """
    start = 0
    while start < len(keys):
        first = bidders[keys[start] & BIDDER_MASK]
        end, mw, mixed = start + 1, first.supply, False
        while end < len(keys) and keys[end] >> r.BIDDER_BITS == keys[start] >> r.BIDDER_BITS:
            mw += bidders[keys[end] & BIDDER_MASK].supply
            mixed |= bidders[keys[end] & BIDDER_MASK].shape != first.shape
            end += 1
        preferred = targeted and first.source > r.OTHER
        if mixed:
            _share_mixed(bidders, keys[start:end], weather, row_hours, work, preferred)
        else:
            energy = _accept(work, rows(weather[first.shape]), rows(weather[r.HOURS_ROW]), mw, first.bid, preferred)
            if energy == 0 and mw > 0 and first.shape == r.FLAT_ROW and not targeted:
                return
            share = energy / max(mw * row_hours[first.shape], TINY)
            for i in range(start, end):
                bidders[keys[i] & BIDDER_MASK].share = share
        start = end
