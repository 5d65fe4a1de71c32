"""An EMA Workbench model, run by Waypost, with results that go back to the workbench.

waypost screen examples/ema_fishery.py --out screened
python examples/ema_fishery.py
"""

from ema_workbench import CategoricalParameter, Constant, Model, RealParameter, ScalarOutcome, TimeSeriesOutcome

import waypost as wp


def fishery(growth, capacity, recruitment, quota, years):
    stock, catch, stocks = capacity / 2, 0.0, []
    for _ in range(years):
        stock += growth * stock * (1 - stock / capacity) * {"steady": 1.0, "weak": 0.6}[recruitment]
        landed = min(quota, stock)
        stock, catch = stock - landed, catch + landed
        stocks.append(stock)
    return {"catch": catch, "stock": stocks}


workbench = Model("fishery", function=fishery)
workbench.uncertainties = [
    RealParameter("growth", 0.2, 0.8),
    RealParameter("capacity", 800, 1200),
    CategoricalParameter("recruitment", ["steady", "weak"]),
]
workbench.levers = [RealParameter("quota", 0, 160)]
workbench.constants = [Constant("years", 30)]
workbench.outcomes = [ScalarOutcome("catch", ScalarOutcome.MAXIMIZE), TimeSeriesOutcome("stock")]

model = wp.from_ema(workbench, outcomes={"stock": wp.Maximize(over_time="min")})

if __name__ == "__main__":
    runs = wp.simulate(model, plan={"quota": 80}, scenarios=1000)
    print(wp.discover(runs, "stock < 100"))
    # The workbench knows `stock` as a series, so its lowest value goes back under another name.
    wp.write_ema(runs.rename(columns={"stock": "lowest_stock"}), "fishery.tar.gz", ["catch", "lowest_stock"])
