import numpy as np
import pandas as pd
import pytest
from toy_pathways import Ladder, solved

import waypost as wp

RISES = np.linspace(0.51, 1.49, 21)


def tipping(model=None, **settings):
    return solved(model or Ladder(4, 6), "tipping-points", validation=pd.DataFrame({"rise": RISES}), **settings).tables


def test_a_wall_tips_when_the_sea_passes_it():
    tables = tipping(limits=["flood <= 1", "cost <= 100"])
    for height, row in tables["tipping_points"].iterrows():
        years = np.floor((1 + 2 * height) / RISES).astype(int) + 1
        labels = np.where(years <= 6, years.astype(str), "never")
        assert list(tables["tipping_runs"].query("action == @row.action")["tips"]) == list(labels)
        assert row["tipped"] == pytest.approx((years <= 6).mean())
        assert [row["p10"], row["median"], row["p90"]] == list(labels[[18, 10, 2]])
        assert row["limit"] == "flood <= 1"


def test_a_limit_may_be_on_the_total():
    # The second wall costs 1, 6/7 and 6/8 in its first years.
    table = tipping(limits="cost <= 2", on="total")["tipping_points"]
    assert list(table["median"][:2]) == ["never", "3"]


def test_patience_passes_over_a_brief_failure():
    # The second wall costs over 0.8 in its first two years alone.
    medians = [tipping(limits="cost <= 0.8", patience=each)["tipping_points"]["median"][1] for each in (2, 3)]
    assert medians == ["1", "never"]


def test_a_misspelt_limit_is_named():
    with pytest.raises(wp.InputError, match="limits: unknown outcome 'flod'; did you mean 'flood'"):
        tipping(limits="flod <= 1")
