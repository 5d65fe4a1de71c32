"""From totals to the indicators that are reported, remembered and rewarded."""

from waypost.cases.market import records as r
from waypost.cases.market.kernel.clearing import TINY
from waypost.cases.market.kernel.lanes import inlined, named
from waypost.cases.market.records import Layout, Record, Table

FLOOR = 0.1
"""RF2 and RF3 divide by at least this fraction of RF1's range, so that a reference near 0 does not swamp them."""


@inlined
def accumulate(year: Table, month: Table) -> None:
    for i in range(r.TOTALS_COUNT - r.PEAKS):
        year[i] += month[i]
    for i in range(r.TOTALS_COUNT - r.PEAKS, r.TOTALS_COUNT):
        year[i] = max(year[i], month[i])


@inlined
def indicate(out: Record, totals: Record, settings: Record, scenario: Record, year: int, cpi: float) -> None:
    """The indicators of a month or a year. Quantities are yearly rates, so that both have one scale."""
    rate, mean = 12 / totals.months, 1 / totals.months
    out.year, out.households, out.active_stations = (
        settings.first_year + year,
        totals.households * mean,
        totals.stations,
    )
    out.wholesale_price, out.wholesale_price_nominal = totals.price * mean, totals.nominal_price * mean
    out.weighted_price_nominal = totals.weighted_price * mean
    out.tariff, out.tariff_nominal = totals.tariff * mean, totals.tariff * mean * cpi

    out.primary_mwh, out.secondary_mwh = totals.primary * rate, totals.secondary * rate
    out.off_market_mwh, out.rooftop_mwh = totals.off_market * rate, totals.rooftop * rate
    out.coal_mwh, out.gas_mwh, out.other_mwh = totals.coal * rate, totals.gas * rate, totals.other * rate
    out.hydro_mwh, out.wind_mwh, out.solar_mwh = totals.hydro * rate, totals.wind * rate, totals.solar * rate
    out.battery_mwh, out.charging_mwh = totals.battery * rate, totals.charging * rate
    out.imports_mwh, out.unserved_mwh = totals.imports * rate, totals.unserved * rate
    out.demand_mwh, out.spilled_mwh, out.built_mw = totals.demand * rate, totals.spilled * rate, totals.built * rate

    out.unmet_mwh, out.secondary_unmet_mwh = totals.unmet * rate, totals.secondary_unmet * rate
    out.unmet_days, out.secondary_unmet_days = totals.unmet_days * rate, totals.secondary_unmet_days * rate
    out.unmet_hours, out.secondary_unmet_hours = totals.unmet_hours * rate, totals.secondary_unmet_hours * rate
    out.unmet_peak_mw, out.secondary_unmet_peak_mw = totals.unmet_peak, totals.secondary_unmet_peak

    renewable = max(totals.hydro + totals.wind + totals.solar + totals.rooftop - totals.spilled, 0.0)
    supplied = renewable + totals.coal + totals.gas + totals.imports
    emitted = totals.emitted + totals.imports * settings.import_intensity
    out.renewable_share = renewable / max(supplied, TINY)
    out.emissions_mt, out.local_emissions_mt = emitted * rate / 1e6, totals.emitted * rate / 1e6
    household_mwh = scenario.domestic_consumption / 100 * out.demand_mwh / out.households
    out.household_kwh = 1000 * household_mwh
    out.emissions = household_mwh * settings.loss_factor * emitted / max(supplied + totals.other, TINY)
    out.policy_cost, out.carbon_revenue = totals.subsidy * rate / 1e6, totals.carbon_revenue * rate / 1e6


@inlined
def remember(state: Table, layout: Layout, indicators: Table) -> None:
    for i in range(r.REMEMBERED_COUNT * (r.MEMORY_YEARS - 1) - 1, -1, -1):
        state[layout.memory + r.REMEMBERED_COUNT + i] = state[layout.memory + i]
    for i in range(r.REMEMBERED_COUNT):
        state[layout.memory + i] = indicators[i]


@inlined
def compare(out: Table, reference: Table, scales: Table, previous: Table, per_year: int) -> None:
    """Fill in the outcomes that set a step's indicators [period, indicator] against the nominal run's or the last.

    A reward belongs to the whole step, and is spread evenly over its periods.
    """
    periods = len(out)
    rf1 = rf2 = rf3 = 0.0
    for k in range(r.REWARDED):
        mean = nominal = 0.0
        for period in range(periods):
            mean += out[period, 1 + k] / periods
            nominal += reference[period, 1 + k] / periods
        sign, span = 1 if k == r.MAXIMISED else -1, scales[1, k] - scales[0, k]
        rf1 += sign * (mean - scales[0, k]) / span
        rf2 += sign * (mean - previous[k]) / max(previous[k], FLOOR * span)
        rf3 += sign * (mean - nominal) / max(nominal, FLOOR * span)
        previous[k] = mean
    for period in range(periods):
        row, usual = named(out[period], r.INDICATORS), named(reference[period], r.INDICATORS)
        row.price_reduction = (usual.wholesale_price - row.wholesale_price) / per_year
        row.emission_reduction = (usual.emissions - row.emissions) / per_year
        row.rf1, row.rf2, row.rf3 = rf1 / periods, rf2 / periods, rf3 / periods
