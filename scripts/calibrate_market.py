"""Fit the constants of the bundled Victorian case, and print its errors beside those of formulas with no market.

    python scripts/calibrate_market.py RAW [--write] [--seed N]

The fit is made twice: to the whole record, which --write stores in the bundled cases, and to the years up to 2014,
which is scored on the years after. RAW is the folder of public data that docs/market-data.md lists.
"""

import argparse
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import differential_evolution

from waypost.cases.market import Market
from waypost.cases.market.case import BUNDLED, Case, read_case
from waypost.cases.market.validation import as_recorded, errors, read_record, side_by_side
from waypost.files.write import write_csv, write_text

YEARS, HELD_OUT = pd.RangeIndex(1999, 2021, name="year"), range(2015, 2021)
BOUNDS = {
    ("brown_coal", "availability"): (0.80, 0.97),
    ("brown_coal", "base_price"): (8, 30),
    ("gas_ocgt", "gas_gj_per_mwh"): (2.5, 4.5),  # heat rates of 8 to 15 GJ/MWh at the upper factor
    ("gas_steam", "gas_gj_per_mwh"): (2.5, 4.5),
    ("gas_ocgt", "lower_factor"): (0.03, 0.3),
    ("gas_steam", "lower_factor"): (0.03, 0.3),
    ("hydro", "gas_gj_per_mwh"): (0.3, 4.5),
    ("wind", "availability"): (0.25, 0.40),
    ("market", "run_of_river"): (0, 0.8),
}
SCALES = {"emissions_mt": 1.25, "renewable_share": 0.013, "wholesale_price": 10}
"""The errors that count alike. The tariff follows from the price, and is not fitted."""


class History:
    """The recorded years, simulated half-hourly with any values of the constants."""

    def __init__(self, case: Case) -> None:
        short = replace(case, settings=case.settings.model_copy(update={"end_year": YEARS[-1]}))
        self.simulator = Market(short, decisions=[YEARS[-1]], monthly=True).simulator()
        self.rows = {name: row for row, name in enumerate(case.technologies.technology)}

    def run(self, values: np.ndarray) -> dict[str, np.ndarray]:
        inputs = self.simulator.inputs
        for (name, column), value in zip(BOUNDS, values, strict=True):
            (inputs.settings[0] if name == "market" else inputs.technologies[self.rows[name]])[column] = value
        return self.simulator.nominal_run()


def fit(history: History, record: pd.DataFrame, monthly_prices: np.ndarray, last_year: int, seed: int) -> np.ndarray:
    """The constants with the least sum of scaled mean absolute errors up to `last_year`.

    Monthly prices count as well as yearly ones: ten yearly prices cannot tell hydro's offers from those of gas.
    """
    n = last_year - YEARS[0] + 1
    targets = {name: record[name].reindex(YEARS).to_numpy()[:n] for name in SCALES}

    def loss(values: np.ndarray) -> float:
        run = history.run(values)
        yearly = as_recorded(run)
        monthly = np.abs(run["weighted_price_nominal"] - monthly_prices)[:n].mean() / SCALES["wholesale_price"]
        return monthly + sum(np.nanmean(np.abs(yearly[name][:n] - targets[name])) / SCALES[name] for name in SCALES)

    best = differential_evolution(loss, list(BOUNDS.values()), popsize=10, maxiter=150, tol=0, polish=False, rng=seed)
    return best.x.round(3)


def formulas(raw: Path, case: Case, record: pd.DataFrame, last_year: int) -> pd.DataFrame:
    """Each indicator from the same inputs with no market, by least squares up to `last_year`."""
    annual = pd.read_csv(raw / "history_annual.csv", index_col="year").loc[YEARS]
    gas = pd.read_csv(raw / "gas_and_tariff_components.csv", index_col="year").gas_aud_per_gj.loc[YEARS]
    record = record.assign(wholesale_price=annual.price_monthly_weighted_mean_aud_per_mwh)  # the market fits from 1999
    years, fleet = case.years.loc[YEARS], case.fleet
    months = 12 * (YEARS.to_numpy()[:, None] - 1970) + np.arange(12)

    def fitted(indicator: str, known: object, *columns: object) -> pd.Series:
        design, wanted = pd.concat(columns, axis=1), (record[indicator] - known).loc[:last_year].dropna()
        return known + design @ np.linalg.lstsq(design.loc[wanted.index], wanted)[0]

    def capacity(technology: str) -> pd.Series:
        units = fleet[case.technologies.technology[fleet.technology].to_numpy() == technology]
        running = (units.opens.to_numpy() <= months[..., None]) & (months[..., None] < units.closes.to_numpy())
        return pd.Series((running @ units.capacity_mw.to_numpy()).mean(1), YEARS)

    generation = annual.generation_gwh
    rooftop = case.history.rooftop_mw.groupby(1970 + case.history.month // 12).mean()
    solar = 0.22 * capacity("solar") + case.settings.market.rooftop_yield * rooftop
    share = fitted("renewable_share", (annual.hydro_gwh + 8.76 * solar) / generation, capacity("wind") / generation)
    other = years[["network", "environmental", "retail"]].sum(axis=1)
    carbon, one = case.history.carbon_price.groupby(1970 + case.history.month // 12).mean(), pd.Series(1.0, YEARS)
    return pd.DataFrame(
        {
            "price_with_carbon": fitted("wholesale_price", 0.8 * carbon, one, gas),
            "emissions_mt": fitted("emissions_mt", 0, generation * (1 - share)),
            "renewable_share": share,
            "wholesale_price": fitted("wholesale_price", 0, one, gas),
            "tariff": fitted("tariff", other * (1 + years.gst), 1 + years.gst),
        }
    ).rename_axis("year")


def store(values: np.ndarray) -> None:
    path = BUNDLED / "victoria-2020" / "technologies.csv"
    technologies = pd.read_csv(path, dtype=str, index_col="technology")
    for (name, column), value in zip(BOUNDS, values, strict=True):
        if name == "market":
            for file in BUNDLED.glob("*/case.toml"):
                write_text(file, re.sub(rf"(?m)^({column} = )\S+", rf"\g<1>{value:.3f}", file.read_text()))
        else:
            technologies.loc[name, column] = f"{value:g}"
    write_csv(path, technologies.reset_index())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("raw", type=Path)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--seed", type=int, default=1, help="of the optimiser")
    arguments = parser.parse_args()
    case = read_case("victoria-2020")
    history, record = History(case), read_record(case)
    prices = pd.read_csv(arguments.raw / "history_monthly.csv", index_col="month").price_demand_weighted_aud_per_mwh
    monthly = prices.loc[f"{YEARS[0]}-01" : f"{YEARS[-1]}-12"].to_numpy().reshape(-1, 12)

    for last_year, scored in (HELD_OUT[0] - 1, HELD_OUT), (YEARS[-1], YEARS):
        values = fit(history, record, monthly, last_year, arguments.seed)
        market = errors(side_by_side(pd.DataFrame(as_recorded(history.run(values)), YEARS), record), scored)
        plain = formulas(arguments.raw, case, record, last_year)
        with_carbon = (plain.pop("price_with_carbon") - record.wholesale_price).loc[scored].abs().mean()
        formula = errors(side_by_side(plain, record), scored)
        print(f"\nFitted to the years up to {last_year}", pd.Series(values, list(BOUNDS)).to_string(), sep="\n")
        print(market.assign(formula_mae=formula.mae).round(4).to_string(index=False))
        print(f"The gas formula, when 0.8 of the carbon price is passed on: {with_carbon:.2f}")
    if arguments.write:
        store(values)


if __name__ == "__main__":
    main()
