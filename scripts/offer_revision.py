"""How much the results change if offers are revised in every round and not monthly. Takes a few minutes.

    PYTHONPATH=tests python scripts/offer_revision.py

The tests' slow oracle is set against the engine, half-hourly, in the nominal scenario of the theses' case.
"""

import pandas as pd
from cases.market.oracle import Oracle
from cases.market.region import series

from waypost.cases.market import Market

PLANS = {
    "no action": ["no-action"] * 7,
    "mixed": [
        "carbon-tax",
        "emission-order",
        "cut-top-emitter-20",
        "secondary-market",
        "renewable-subsidy",
        "carbon-tax",
        "no-action",
    ],
}

if __name__ == "__main__":
    market = Market()
    for name, plan in PLANS.items():
        always = Oracle(market, every_round=True).run(plan).loc[2022:, market.problem.objectives]
        monthly = series(market, plan).rename(index=int)[always.columns]
        change = (always - monthly).abs() / monthly.mean()
        columns = {"mean": always.mean() / monthly.mean() - 1, "yearly": change.mean(), "worst year": change.max()}
        print(f"{name}: change in per cent of the mean", (100 * pd.DataFrame(columns)).round(3), sep="\n")
