"""What must hold in any market, on seeded random regions, and agreement with the slow oracle."""

import numpy as np
import pytest
from cases.market.oracle import Oracle
from cases.market.region import last_year, series, station, weather, write_region

from waypost.cases.market import Market
from waypost.cases.market.calendar import WINDOWS

SOURCES = [f"{name}_mwh" for name in ("coal", "gas", "other", "hydro", "wind", "solar", "battery", "rooftop")]
MENU = {
    "push": {"carbon_tax": 30, "renewable_target": 60, "capital_grant": 30, "learning_boost": 50},
    "order": {"dispatch_order": "emissions", "emitter_cut": 30, "top_emitters": 30, "improvement_boost": 50},
    "split": {"secondary_market": True, "offer_subsidy": 20},
}


def random_future(market, rng):
    scenario = {name: space.values(space.from_unit(rng.random(1)))[0] for name, space in market.uncertainties.items()}
    return scenario, [str(action) for action in rng.choice(list(market.menu), market.horizon)]


def random_region(folder, seed, end):
    rng = np.random.default_rng(seed)
    stations = [
        station(
            technology, mw := int(rng.integers(10, 400)), closes=closes, storage=2 * mw if technology == "pack" else ""
        )
        for technology in ("black_coal", "turbine", "peaker", "dam", "windmill", "panel", "pack")
        for closes in ("", f"{rng.integers(2022, 2026)}-{rng.integers(1, 13):02}")
    ]
    stations.append(station("windmill", 600, opens="2022-05", status="committed"))
    rules = f"run_of_river = {rng.random():.2f}\n" + "import_limit_mw = 100" * (seed % 2)
    return write_region(folder, stations, 1000, 60, int(rng.integers(1500)), weather(seed), rules, end), rng


def assert_matches_oracle(market, scenario, plan):
    engine = series(market, plan, **scenario).rename(index=int)
    oracle = Oracle(market, scenario).run(plan).loc[engine.index]
    for name, expected in oracle.items():
        # Energies are float32 sums of the whole load, and a round at a threshold may fall either way.
        slack = 1e-6 * oracle.demand_mwh.max() if name.endswith("_mwh") else 1e-4 * expected.abs().max() + 1e-6
        np.testing.assert_allclose(engine[name], expected, rtol=1e-5, atol=slack, err_msg=name)


@pytest.mark.parametrize(("seed", "window", "end"), [(1, 0.5, 2023), (2, 3, 2026), (3, 4, 2026), (4, 8, 2026)])
def test_the_engine_matches_the_oracle_on_random_regions(tmp_path, seed, window, end):
    folder, rng = random_region(tmp_path, seed, end)
    market = Market(folder, window=window, investment=True, decisions=list(range(2022, end + 1)), actions=MENU)
    assert_matches_oracle(market, *random_future(market, rng))


@pytest.mark.parametrize("options", [{"window": 24}, {"case": "victoria-2025", "window": 24}])
def test_the_engine_matches_the_oracle_on_victoria(options):
    market = Market(**options)
    assert_matches_oracle(market, *random_future(market, np.random.default_rng(5)))


@pytest.mark.parametrize("seed", range(12))
def test_energy_balances_and_plant_keeps_within_its_capacity(tmp_path, seed):
    folder, rng = random_region(tmp_path, seed, 2024)
    options = {"window": WINDOWS[seed % 9], "calendar": "compressed" if seed % 3 == 0 else "full", "monthly": True}
    market = Market(folder, decisions=[2022, 2023, 2024], actions=MENU, **options)
    scenario, plan = random_future(market, rng)
    months = series(market, plan, **scenario)
    made = months[SOURCES].sum(axis=1)
    used = months.demand_mwh + months.charging_mwh + months.spilled_mwh
    np.testing.assert_allclose(made + months.imports_mwh + months.unserved_mwh, used, rtol=2e-6)
    np.testing.assert_allclose(months.primary_mwh + months.secondary_mwh + months.off_market_mwh, made, rtol=1e-9)
    np.testing.assert_allclose(months.battery_mwh, 0.85 * months.charging_mwh, rtol=1e-6)
    assert (months[SOURCES] >= 0).all(axis=None)
    assert months.renewable_share.between(0, 1).all()

    fleet, most_hours = market.case.fleet, 12 * 31 * 24 * (1 + 1e-6)
    for source, name, group in (0, "coal", "coal"), (1, "gas", "gas"):
        mw = fleet.capacity_mw[fleet.source == source].sum() * (1 + scenario[f"capacity_change_{group}"] / 100)
        assert months[f"{name}_mwh"].max() <= mw * most_hours
    assert months.hydro_mwh.max() <= 60 * (1 + scenario["capacity_change_water"] / 100) * most_hours
    assert (
        months.battery_mwh.max() <= fleet.storage_mwh.sum() * (1 + scenario["capacity_change_storage"] / 100) * 372.01
    )


@pytest.mark.parametrize("seed", range(5))
def test_equal_offers_share_in_proportion_to_what_they_offer(tmp_path, seed):
    """Two coal stations tie with each other, and so do wind and solar. Emissions tell the stations apart."""
    rng = np.random.default_rng(seed)
    clean, dirty, wind, solar = rng.integers(1500, 4000, 4)
    coal = [station("black_coal", clean, factor=0.8), station("black_coal", dirty, factor=1.4)]
    year = last_year(write_region(tmp_path, coal, profiles=weather(seed)))
    assert 1e6 * year.emissions_mt / year.coal_mwh == pytest.approx((0.8 * clean + 1.4 * dirty) / (clean + dirty))

    folder = write_region(tmp_path, [station("windmill", wind), station("panel", solar)], profiles=weather(seed))
    demand, breeze, sun, _ = (market := Market(folder)).case.profiles
    demand = np.concatenate(
        [month / month.mean() for month in np.split(demand, [31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334])]
    )
    offers = 0.4 * wind * breeze, 0.2 * solar * sun
    accepted = np.minimum(1000 * demand / np.maximum(sum(offers), 1e-9), 1)
    expected = [(offer * accepted).sum() / 2 for offer in offers]
    assert list(series(market).iloc[0][["wind_mwh", "solar_mwh"]]) == pytest.approx(expected, rel=1e-5)
