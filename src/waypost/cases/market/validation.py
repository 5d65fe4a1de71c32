"""The market against its record."""

import time
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from waypost.cases.market.calendar import WINDOWS
from waypost.cases.market.case import Case
from waypost.cases.market.model import Market
from waypost.cases.market.tables import read_recorded
from waypost.errors import InputError
from waypost.model.spaces import Floats

UNITS = {"emissions_mt": "Mt", "renewable_share": "fraction", "wholesale_price": "nominal $/MWh", "tariff": "c/kWh"}


def read_record(case: Case) -> pd.DataFrame:
    """The recorded indicators by year, with NaN where there is none. The simulation never sees them."""
    if "recorded" not in case.paths:
        columns = ", ".join(["year", *UNITS])
        raise InputError(f"{case.paths['case'].parent} has no recorded.csv; add one with the columns {columns}")
    return read_recorded(case.paths["recorded"], list(UNITS))


def as_recorded(run: Mapping[str, Floats]) -> dict[str, Floats]:
    """A nominal run's yearly indicators as the record defines them: local plant alone, prices weighted by demand."""
    renewable = (run["hydro_mwh"] + run["wind_mwh"] + run["solar_mwh"] + run["rooftop_mwh"] - run["spilled_mwh"]).mean(
        1
    )
    share = renewable / (renewable + (run["coal_mwh"] + run["gas_mwh"]).mean(1))
    columns = run["local_emissions_mt"].mean(1), share, run["weighted_price_nominal"].mean(1), run["tariff"].mean(1)
    return dict(zip(UNITS, columns, strict=True))


def side_by_side(simulated: pd.DataFrame, recorded: pd.DataFrame) -> pd.DataFrame:
    """The columns year, indicator, simulated and recorded."""
    table = simulated.melt(var_name="indicator", value_name="simulated", ignore_index=False).reset_index()
    return table.assign(recorded=recorded.reindex(simulated.index)[simulated.columns].melt()["value"])


def validate(market: Market) -> pd.DataFrame:
    """A row for each year and indicator: `year`, `indicator`, `simulated` and, where there is one, `recorded`."""
    record, run = read_record(market.case), market.simulator().nominal_run()
    return side_by_side(pd.DataFrame(as_recorded(run), pd.Index(run["year"][:, 0].astype(int), name="year")), record)


def errors(comparison: pd.DataFrame, years: Collection[int] | None = None) -> pd.DataFrame:
    """Each indicator's mean absolute error, root mean square error and bias, over the recorded `years`."""
    rows = comparison.dropna()
    rows = rows if years is None else rows[rows["year"].isin(years)]
    table = (
        rows.assign(error=rows["simulated"] - rows["recorded"])
        .groupby("indicator", sort=False)
        .agg(
            years=("year", lambda year: f"{year.min()}-{year.max()}"),
            mae=("error", lambda error: np.abs(error).mean()),
            rmse=("error", lambda error: np.sqrt((error**2).mean())),
            bias=("error", "mean"),
        )
    )
    table.insert(0, "unit", table.index.map(UNITS))
    return table.reset_index()


def compare_windows(market: Market) -> pd.DataFrame:
    """Each bidding window's mean absolute errors, and the milliseconds that one run takes from the first year."""
    rows = []
    for window in WINDOWS:
        windowed = Market(market.case, **market.options.model_copy(update={"window": window}).model_dump())
        simulator, times = windowed.simulator(), []
        for _ in range(5):
            start = time.perf_counter()
            simulator.nominal_run()
            times.append(time.perf_counter() - start)
        scores = errors(validate(windowed)).set_index("indicator")["mae"]
        rows.append({"window_hours": window, **scores.add_suffix("_mae").to_dict(), "run_ms": 1000 * min(times)})
    return pd.DataFrame(rows)
