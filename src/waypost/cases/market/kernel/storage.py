"""Batteries and reservoirs, which spend limited energy where the load left after wind and solar is highest."""

from typing import Any

from waypost.cases.market import records as r
from waypost.cases.market.kernel.clearing import TINY, TRACE
from waypost.cases.market.kernel.lanes import (
    Lanes,
    Rows,
    every,
    if_above,
    inlined,
    larger,
    largest,
    rows,
    smaller,
    total,
)
from waypost.cases.market.records import Table

DAY_HALVINGS, MONTH_HALVINGS = 4, 5
"""Levels lie on a grid of 16 steps for a day and 32 for a month; a blend of two neighbours meets the energy."""


@inlined
def _above(load: Lanes, level: Lanes, mw: float) -> Any:
    return smaller(larger(load - level, 0), mw)


@inlined
def _energy(load: Rows, hours: Rows, first: int, last: int, level: Lanes, mw: float) -> Any:
    energy = every(0)
    for v in range(first, last):
        energy += _above(load[v], level, mw) * hours[v]
    return energy


@inlined
def _halve(bracket: Any, middle: Lanes, energy: Lanes, wanted: Lanes) -> Any:
    """Narrow a bracket (low level, high level, the energy above each) round the level that gives `wanted`."""
    low, high, at_low, at_high = bracket
    return (
        if_above(energy, wanted, middle, low),
        if_above(energy, wanted, high, middle),
        if_above(energy, wanted, energy, at_low),
        if_above(energy, wanted, at_high, energy),
    )


@inlined
def _blend(bracket: Any, wanted: Lanes) -> Any:
    """The weight of the bracket's low level."""
    return smaller(larger((wanted - bracket[3]) / larger(bracket[2] - bracket[3], TINY), 0), 1)


@inlined
def _scheduled(load: Lanes, bracket: Any, blend: Lanes, mw: float) -> Any:
    least = _above(load, bracket[1], mw)
    return least + (_above(load, bracket[0], mw) - least) * blend


@inlined
def _price_level(bracket: Any, blend: Lanes) -> Any:
    """The load above which the plant counts as running, and so bounds the price."""
    return bracket[1] + (bracket[0] - bracket[1]) * blend + TRACE


@inlined
def cycle_batteries(
    work: Table, hours: Rows, days: Table, mw: float, mwh: float, round_trip: float, headroom: float, bid: float
) -> float:
    """Move energy from each day's troughs to its peaks, at most one store full. Returns the energy given back.

    Charging never lifts the residual load above the day's mean or above `headroom`.
    """
    residual, load, prices = rows(work[r.RESIDUAL]), rows(work[r.LOAD]), rows(work[r.PRICES])
    negated, given = rows(work[r.SPARE]), every(0)
    slots = work.shape[1] // len(days)
    for group in range(len(days)):
        first, last, weight = group * slots, (group + 1) * slots, rows(days)[group]
        energy, peak, trough = every(0), residual[first], 0 - residual[first]
        for v in range(first, last):
            negated[v] = 0 - residual[v]
            energy += residual[v] * hours[v]
            peak, trough = larger(peak, residual[v]), larger(trough, negated[v])
        pivot = smaller(larger(energy / larger(weight * 24, TINY), 0), headroom)
        out = pivot, larger(peak, pivot), _energy(residual, hours, first, last, pivot, mw), every(0)
        into = 0 - pivot, larger(trough, 0 - pivot), _energy(negated, hours, first, last, 0 - pivot, mw), every(0)
        giving = smaller(smaller(out[2], into[2] * round_trip), weight * mwh)
        taking = giving * (1 / round_trip)
        for _ in range(DAY_HALVINGS):
            high, low = (out[0] + out[1]) * 0.5, (into[0] + into[1]) * 0.5
            out = _halve(out, high, _energy(residual, hours, first, last, high, mw), giving)
            into = _halve(into, low, _energy(negated, hours, first, last, low, mw), taking)
        out_blend, into_blend = _blend(out, giving), _blend(into, taking)
        level = _price_level(out, out_blend)
        for v in range(first, last):
            prices[v] = if_above(residual[v], level, bid, 0)
            change = _scheduled(negated[v], into, into_blend, mw) - _scheduled(residual[v], out, out_blend, mw)
            residual[v] += change
            load[v] += change
        given += giving
    return float(total(given))


@inlined
def release_water(work: Table, hours: Rows, mw: float, budget: float, bid: float) -> float:
    """Shave the month's residual load down to the level that spends `budget`. Returns the energy released."""
    residual, load, prices = rows(work[r.RESIDUAL]), rows(work[r.LOAD]), rows(work[r.PRICES])
    rounds, peak = work.shape[1], every(0)
    for v in range(rounds):
        peak = larger(peak, residual[v])
    most = total(_energy(residual, hours, 0, rounds, every(0), mw))
    bracket, wanted = (every(0), every(largest(peak)), every(most), every(0)), every(budget)
    for _ in range(MONTH_HALVINGS):
        middle = (bracket[0] + bracket[1]) * 0.5
        bracket = _halve(bracket, middle, every(total(_energy(residual, hours, 0, rounds, middle, mw))), wanted)
    blend = _blend(bracket, wanted)
    level = _price_level(bracket, blend)
    for v in range(rounds):
        prices[v] = if_above(residual[v], level, larger(prices[v], bid), prices[v])
        released = _scheduled(residual[v], bracket, blend, mw)
        residual[v] -= released
        load[v] -= released
    return float(min(most, budget))
