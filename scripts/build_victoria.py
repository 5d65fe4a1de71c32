"""Write the tables of the bundled Victorian cases from public data.

    python scripts/build_victoria.py RAW

RAW is a folder of the published series that docs/market-data.md lists. The script leaves alone the files that hold
assumptions and calibrated constants: case.toml, technologies.csv and investment.csv.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from waypost.cases.market.case import BUNDLED
from waypost.cases.market.profiles import DAYS, SLOTS, fit_profile, write_profiles
from waypost.files.write import write_csv

OLD, NEW = BUNDLED / "victoria-2020", BUNDLED / "victoria-2025"
WEATHER_YEAR, LIFE = 2019, 30
OUTLOOKS = {"Central": "central", "Slow change": "slow", "Fast change": "fast", "Step change": "step"}
OUTLOOKS["High DER"] = "high-der"
FUELS = ["coal_brown", "gas_steam", "gas_ocgt", "hydro", "wind", "solar_utility", "solar_rooftop"]
UNRECORDED = ["gas_cogeneration", "gas_ccgt", "gas_reciprocating", "biogas", "biomass", "diesel"]
"""Small plant whose output is missing from the recorded generation, and so from the demand worked out from it."""


def raw_fleet(raw: Path) -> pd.DataFrame:
    fleet = pd.read_csv(raw / "fleet.csv")
    fleet = fleet[(fleet.technology != "tidal") & (fleet.name != "Loy Yang A upgrade") & fleet.start_year.notna()]
    fleet.loc[fleet.name == "Longford", "technology"] = "gas_cogeneration"
    battery = fleet.technology == "battery"
    fleet["dispatch_class"] = fleet.dispatch_class.fillna("non-scheduled").mask(battery, "scheduled")
    fleet["storage_mwh"] = fleet.storage_mwh.fillna(2 * fleet.capacity_mw.where(battery))
    # Validation is against OpenNEM's emissions, so its factors come first.
    fleet["emission_factor"] = fleet.emission_factor_opennem_t_per_mwh.where(fleet.dispatch_class == "scheduled")
    fleet.loc[fleet.name == "Loy Yang B upgrade", "emission_factor"] = 1.141
    return fleet


def month(years: pd.Series, number: int) -> pd.Series:
    return years.astype(int).astype(str) + f"-{number:02}"


def fleet_table(fleet: pd.DataFrame) -> pd.DataFrame:
    fleet.loc[fleet.name == "Bogong / McKay", "opens"] = "2009-10"
    columns = "name technology capacity_mw dispatch_class status opens closes emission_factor storage_mwh"
    return fleet.sort_values(["technology", "opens", "name"])[columns.split()]


def fleet_2020(fleet: pd.DataFrame) -> pd.DataFrame:
    """A year of opening means its July, and what was unbuilt in July 2020 opens no sooner than 2021."""
    fleet = fleet[fleet.status_2020 != "later"].copy()
    running = fleet.status_2020.isin(["closed", "operating", "commissioning"])
    planned = fleet.start_year.clip(lower=2021)
    fleet["opens"] = month(fleet.start_year.where(running, planned), 7)
    fleet["closes"] = fleet.closed_on.fillna(month(fleet.closure_year_2020.fillna(planned + LIFE), 1))
    statuses = {"closed": "existing", "operating": "existing", "announced": "announced"}
    return fleet_table(fleet.assign(status=fleet.status_2020.map(statuses).fillna("committed")))


def fleet_2025(fleet: pd.DataFrame) -> pd.DataFrame:
    """AEMO's list of July 2025, with the closed and small plant that it omits. Unbuilt proposals open in 2029."""
    status = fleet.status_2025.fillna("")
    proposed = status.isin(["Publicly Announced", "Anticipated"])
    old = fleet.status_2020.isin(["closed", "operating"]) & (fleet.name != "Loy Yang B upgrade")
    fleet = fleet.assign(
        status=np.select([proposed, status.str.startswith("Committed")], ["announced", "committed"], "existing")
    )
    fleet = fleet[(status != "") | old].copy()
    year = fleet.start_year.mask(fleet.status_2020 == "committed", fleet.start_year.clip(lower=2021))
    dated = fleet.full_commercial_use.where(~fleet.status_2020.isin(["operating", "commissioning"]))
    fleet["opens"] = dated.fillna(month(year.mask(proposed, 2029), 7))
    closure = fleet.closure_year_latest.fillna(fleet.closure_year_2020).fillna(fleet.opens.str[:4].astype(int) + LIFE)
    fleet["closes"] = fleet.closed_on.fillna(month(closure, 7))
    upgrade = fleet[fleet.name == "Loy Yang B"].assign(name="Loy Yang B upgrade", opens="2020-07")
    upgrade["capacity_mw"] = upgrade.capacity_mw_2025 - upgrade.capacity_mw
    fleet["capacity_mw"] = fleet.capacity_mw_2025.where(fleet.name != "Loy Yang B").fillna(fleet.capacity_mw)
    return fleet_table(pd.concat([fleet, upgrade], ignore_index=True))


def history(raw: Path, fleet: pd.DataFrame, last: str) -> pd.DataFrame:
    rows = pd.read_csv(raw / "history_monthly.csv").set_index("month").loc["1999-01":last]
    availability = pd.read_csv(OLD / "technologies.csv", index_col="technology").availability
    small = fleet[fleet.technology.isin(UNRECORDED)]
    mw = small.capacity_mw * small.technology.map(availability)
    embedded = [
        mw[(small.opens <= m) & (m < small.closes)].sum() * pd.Period(m).days_in_month * 0.024 for m in rows.index
    ]
    generation = rows[[f"{fuel}_gwh" for fuel in FUELS]].sum(axis=1).where(rows.coal_brown_gwh.notna())
    exports = rows.exports_gwh - rows.imports_gwh
    carbon = pd.Series(np.nan, rows.index)
    carbon.loc["2012-07":"2013-06"], carbon.loc["2013-07":"2014-06"] = 23.0, 24.15
    columns = {"demand_gwh": generation - exports + embedded, "net_exports_gwh": exports, "hydro_gwh": rows.hydro_gwh}
    return (
        pd.DataFrame(columns | {"rooftop_mw": rows.rooftop_pv_capacity_mw})
        .round(1)
        .assign(carbon_price=carbon)
        .reset_index()
    )


def years(raw: Path, last_cpi: int, gas_prices: dict[int, float]) -> pd.DataFrame:
    annual = pd.read_csv(raw / "history_annual.csv", index_col="year")
    parts = pd.read_csv(raw / "gas_and_tariff_components.csv", index_col="year")
    forecast = pd.read_csv(raw / "households_forecast.csv", index_col="year").households
    counted, cpi = annual.households_gr4sp.dropna(), annual.cpi_australia.loc[:last_cpi]
    households = counted.combine_first(forecast * counted[2019] / forecast[2019])
    gas = (parts.gas_aud_per_gj * cpi[2019] / cpi).dropna().combine_first(pd.Series(gas_prices, dtype=float))
    table = pd.DataFrame({"cpi": cpi, "households": households.round(-2).astype(int), "gas_price": gas.round(2)})
    for part in "network", "environmental", "retail":
        table[part] = parts[f"{part}_c_per_kwh_2019"].round(2)
    return table.assign(gst=parts.gst_rate).loc[1999:].rename_axis("year").reset_index()


def forecasts(raw: Path) -> pd.DataFrame:
    """Underlying consumption before savings, with each calendar year the mean of the two financial years it spans."""
    isp = pd.read_csv(raw / "isp_2019_forecasts.csv").set_index(["scenario", "year"])
    isp = isp.rename(columns=lambda name: name.removesuffix("_gwh"))
    small = isp.other_non_scheduled + isp.pv_non_scheduled
    tables = []
    for scenario, outlook in OUTLOOKS.items():
        rows = isp.loc[scenario]
        savings = rows.efficiency_residential + rows.efficiency_business
        rooftop = {f"rooftop_{sector}_gwh": rows[f"rooftop_pv_{sector}"] for sector in ("residential", "business")}
        use = (
            rows.operational + rows.price_impact + savings + small[scenario] - small["Central"] + sum(rooftop.values())
        )
        table = pd.DataFrame({"consumption_gwh": use, "efficiency_gwh": savings, **rooftop})
        table.loc[2051] = 2 * table.loc[2050] - table.loc[2049]
        tables.append(
            ((table + table.shift(-1)) / 2).dropna().round().astype(int).reset_index().assign(outlook=outlook)
        )
    return pd.concat(tables).set_index("outlook").reset_index()


def recorded(raw: Path) -> pd.DataFrame:
    annual = pd.read_csv(raw / "history_annual.csv", index_col="year")
    tariff = pd.read_csv(raw / "gas_and_tariff_components.csv", index_col="year").recorded_tariff_c_per_kwh_2019
    columns = {
        "emissions_mt": annual.emissions_opennem_mtco2e.loc[1999:2018],
        "renewable_share": annual.renewable_share.loc[2005:2020],
        "wholesale_price": annual.price_monthly_weighted_mean_aud_per_mwh.loc[2005:2020],
        "tariff": tariff.loc[2001:2019].round(2),
    }
    return pd.DataFrame(columns).reset_index()


def weather(raw: Path) -> dict[str, np.ndarray]:
    """One year of each series [365, 48], all under the same weather."""

    def year(name: str) -> pd.DataFrame:
        rows = pd.read_csv(raw / name, index_col=0, parse_dates=True).select_dtypes("number")
        return rows.reindex(
            pd.date_range(f"{WEATHER_YEAR}-01-01 00:30", periods=DAYS * SLOTS, freq="30min")
        ).interpolate()

    demand, other = year("demand_price_halfhourly.csv.gz"), year("rooftop_pv_and_intermittent_halfhourly.csv.gz")
    capacity = pd.read_csv(raw / "history_monthly.csv", index_col="month").rooftop_pv_capacity_mw
    capacity = capacity.loc[f"{WEATHER_YEAR - 1}-12" : f"{WEATHER_YEAR}-12"]
    rooftop = other.rooftop_pv_mw.to_numpy() / np.interp(np.linspace(0, 12, DAYS * SLOTS), range(13), capacity)
    factors = pd.read_csv(raw / "capacity_factors_2024_halfhourly.csv.gz")

    def like(series: np.ndarray, fleet: pd.Series) -> np.ndarray:
        """The timing of `series` with the distribution of the whole fleet's output in 2024."""
        return np.quantile(fleet.dropna(), pd.Series(series).rank(method="min", pct=True))

    series = {
        "demand": (demand.demand_mw + other.rooftop_pv_mw).to_numpy(),
        "wind": like(other.non_scheduled_intermittent_mw.to_numpy(), factors.wind_cf),
        # Solar farms track the sun and clip at their inverters, which flattens the top of the rooftop curve.
        "solar": np.minimum(2 * rooftop, 1),
        "rooftop": rooftop,
    }
    return {name: values.reshape(DAYS, SLOTS) for name, values in series.items()}


def main(raw: Path) -> None:
    fleet = raw_fleet(raw)
    old = fleet_2020(fleet)
    tables = {
        OLD / "fleet.csv": old,
        OLD / "history.csv": history(raw, old, "2020-12"),
        OLD / "years.csv": years(raw, 2020, {}),
        OLD / "forecasts.csv": forecasts(raw),
        OLD / "recorded.csv": recorded(raw),
        NEW / "fleet.csv": fleet_2025(fleet),
        NEW / "history.csv": history(raw, old, "2024-02"),
        NEW / "years.csv": years(raw, 2022, {2021: 7.5, 2022: 10.0}),  # assumptions
    }
    for path, table in tables.items():
        write_csv(path, table)
    series = weather(raw)
    fits = {name: fit_profile(name, values) for name, values in series.items()}
    write_profiles(OLD, *(pd.concat(part, axis=1) for part in zip(*fits.values(), strict=True)))
    for name, (shapes, weights) in fits.items():
        actual, fitted = series[name] / series[name].mean(), np.maximum(weights @ shapes.T, 0).to_numpy()
        print(
            f"{name}: RMS error {np.std(fitted - actual):.1%} of the mean, peak {fitted.max() / actual.max() - 1:+.1%}"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
