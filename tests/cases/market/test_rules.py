"""Each rule of the market against a sum that can be done by hand."""

import numpy as np
import pytest
from cases.market.region import last_year, series, station, weather, write_region

from waypost.cases.market import Market

HOURS = 8760
COAL_AND_GAS = [station("black_coal", 800), station("turbine", 600)]


def near(value, rel=1e-5):
    return pytest.approx(value, rel=rel, abs=1e-3)


def two_level_day(low, high, high_slots):
    day = np.where(np.arange(48) < high_slots, high, low)
    return weather() | {"demand": np.tile(day, (365, 1)).astype(float)}, day.mean()


def test_the_last_offer_needed_sets_the_price(tmp_path):
    year = last_year(write_region(tmp_path, COAL_AND_GAS))
    assert (year.coal_mwh, year.gas_mwh, year.wholesale_price) == (near(800 * HOURS), near(200 * HOURS), near(50))
    assert year.emissions_mt == near(900 * HOURS / 1e6)
    assert year.emissions == near(0.3 * 900 * HOURS / 500_000)
    # A fifth of the way from the recorded 15 c to what a wholesale share of 28.37% at $50/MWh implies.
    assert year.tariff == near((5 + 0.8 * 15 + 0.2 * 5 * (1 / 0.2837 - 1)) * 1.1)


def test_a_tax_reorders_the_offers_and_raises_revenue(tmp_path):
    year = last_year(write_region(tmp_path, COAL_AND_GAS), {"carbon_tax": 80})
    assert (year.coal_mwh, year.wholesale_price) == (near(400 * HOURS), near(100))
    assert year.carbon_revenue == near(80 * 700 * HOURS / 1e6)


def test_emission_order_prices_at_the_highest_accepted_offer(tmp_path):
    year = last_year(write_region(tmp_path, COAL_AND_GAS), {"dispatch_order": "emissions"})
    assert (year.gas_mwh, year.wholesale_price) == (near(600 * HOURS), near(50))


@pytest.mark.parametrize(("target", "wind"), [(0, 200), (30, 300), (90, 400)])
def test_a_target_takes_renewables_first_as_far_as_they_go(tmp_path, target, wind):
    folder = write_region(tmp_path, [*COAL_AND_GAS, station("windmill", 1000)])
    assert last_year(folder, {"renewable_target": target}).renewable_share == near(wind / 1000)


def test_a_subsidy_lowers_the_offer_and_costs_what_it_takes_off(tmp_path):
    year = last_year(write_region(tmp_path, [*COAL_AND_GAS, station("windmill", 1000)]), {"offer_subsidy": 40})
    assert (year.wind_mwh, year.wholesale_price) == (near(400 * HOURS), near(20))
    assert year.policy_cost == near(10 * 400 * HOURS / 1e6)


def test_a_cut_leaves_the_rest_and_ends_with_its_action(tmp_path):
    folder = write_region(tmp_path, COAL_AND_GAS, end=2023)
    market = Market(folder, decisions=[2022, 2023], actions={"cut": {"emitter_cut": 20, "top_emitters": 1}})
    assert list(series(market, ["cut", "no-action"]).coal_mwh) == near([640 * HOURS, 800 * HOURS])


@pytest.mark.parametrize(("lasting", "price"), [(True, 55), (False, 50)])
def test_lasting_levers_outlive_their_action(tmp_path, lasting, price):
    folder = write_region(tmp_path, COAL_AND_GAS, end=2023)
    market = Market(folder, decisions=[2022, 2023], actions={"tax": {"carbon_tax": 10}}, lasting=lasting)
    assert list(series(market, ["tax", "no-action"]).wholesale_price) == near([55, price])


def test_the_secondary_market_passes_on_its_shortfall_but_not_its_surplus(tmp_path):
    folder = write_region(tmp_path, [*COAL_AND_GAS, station("windmill", 1000)])
    spare, short = (last_year(folder, {"secondary_market": True}, {"domestic_consumption": s}) for s in (30, 50))
    assert (spare.secondary_mwh, spare.primary_mwh) == (near(300 * HOURS), near(700 * HOURS))
    assert (short.secondary_unmet_mwh, short.secondary_unmet_days, short.unmet_days) == (near(100 * HOURS), 365, 0)


def test_unlimited_imports_carry_a_premium_and_emissions(tmp_path):
    year = last_year(write_region(tmp_path, [station("black_coal", 600), station("windmill", 500)]))
    assert (year.imports_mwh, year.unmet_days, year.unmet_peak_mw) == (near(200 * HOURS), 365, near(200))
    assert (year.wholesale_price, year.renewable_share) == (near(25 * 1.29), near(0.2))
    assert year.emissions_mt == near(700 * HOURS / 1e6)


@pytest.mark.parametrize(("limit", "unserved", "price"), [(250, 0, 20 * 1.29), (150, 50, 5000)])
def test_what_limited_imports_leave_unserved_is_priced_at_the_cap(tmp_path, limit, unserved, price):
    year = last_year(write_region(tmp_path, [station("black_coal", 800)], rules=f"import_limit_mw = {limit}"))
    assert (year.unserved_mwh, year.imports_mwh) == (near(unserved * HOURS), near((200 - unserved) * HOURS))
    assert (year.wholesale_price, year.unmet_days) == (near(price), 365 * (unserved > 0))


def test_an_offer_follows_the_historic_capacity_factor(tmp_path):
    """The peaker runs at 200 of its 900 MW, so it asks its base price of $30 over 2/9."""
    year = last_year(write_region(tmp_path, [station("black_coal", 800), station("peaker", 1000)]))
    assert year.wholesale_price == near(30 * 4.5)


def test_hydro_spends_its_water_on_the_peaks(tmp_path):
    profiles, mean = two_level_day(700, 1100, 12)
    stations = [*COAL_AND_GAS, station("dam", 400)]
    year = last_year(write_region(tmp_path, stations, demand=mean, hydro=50, profiles=profiles))
    assert (year.hydro_mwh, year.gas_mwh) == (near(50 * HOURS), near(100 * HOURS / 4, 1e-2))


@pytest.mark.parametrize(("mw", "mwh", "daily"), [(200, 300, 300), (40, 1000, 240)])
def test_a_battery_keeps_within_its_store_and_its_power(tmp_path, mw, mwh, daily):
    profiles, mean = two_level_day(600, 1200, 12)
    stations = [*COAL_AND_GAS, station("pack", mw, storage=mwh)]
    year = last_year(write_region(tmp_path, stations, demand=mean, profiles=profiles))
    assert (year.battery_mwh, year.charging_mwh) == (near(365 * daily), near(365 * daily / 0.85))
    assert (year.gas_mwh, year.renewable_share) == (near(365 * (2400 - daily), 1e-2), 0)


def test_a_roll_out_is_classed_by_the_whole_project(tmp_path):
    stations = [station("turbine", 2000), station("windmill", 100, opens=2022, status="committed")]
    years = series(Market(write_region(tmp_path, stations, end=2023)), rollout_period=5)
    assert (list(years.wind_mwh), list(years.off_market_mwh)) == (near([8 * HOURS, 16 * HOURS]), [0, 0])


def test_only_later_vintages_learn_and_improve(tmp_path):
    stations = [station("windmill", 1000), station("windmill", 2000, opens=2023, status="committed")]
    folder = write_region(tmp_path, stations, demand=500, end=2023)
    year = last_year(folder, {"learning_boost": 50}, {"learning_curve": 10, "technological_improvement": 2})
    assert year.wholesale_price == near(25 * 0.85**2)
    year = last_year(write_region(tmp_path, stations, demand=5000, end=2023), None, {"technological_improvement": 2})
    assert year.wind_mwh == near((1000 * 0.4 + 2000 * 0.44) * HOURS)


def test_inflation_raises_offers_and_the_cpi_deflates_them(tmp_path):
    year = last_year(write_region(tmp_path, COAL_AND_GAS, end=2023), None, {"annual_inflation": 5, "annual_cpi": 2})
    assert (year.wholesale_price_nominal, year.wholesale_price) == (near(50 * 1.05**2), near(50 * (1.05 / 1.02) ** 2))


def test_plant_enters_after_its_lead_time_and_leaves_after_its_life(tmp_path):
    """At $50/MWh a MW of wind earns $87,600 a year, and costs $238,600 a year before a grant."""
    folder = write_region(tmp_path, [station("turbine", 3000)], end=2028)
    market = Market(folder, investment=True, decisions=[2022, 2023, 2024], actions={"grant": {"capital_grant": 90}})
    assert series(market).wind_mwh.sum() == 0
    years = series(market, ["no-action", "grant", "no-action"])
    hours = [8784 if int(year) % 4 == 0 else HOURS for year in years.index]
    assert list(years.wind_mwh / hours) == near([0, 0, 0, 20, 20, 20, 0])
    assert list(years.policy_cost) == near([0, 50 * 0.54, 0, 0, 0, 0, 0])


def test_investors_build_ahead_of_an_announced_closure(tmp_path):
    stations = [station("black_coal", 950), station("black_coal", 100, closes=2026)]

    def unserved(notice):
        folder = write_region(tmp_path, stations, end=2027, rules=f"import_limit_mw = 0\nnotice_years = {notice}")
        return series(Market(folder, investment=True)).unserved_mwh["2026"]

    assert (unserved(5), unserved(0)) == (0, near(50 * HOURS))
