import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

import waypost as wp
from waypost.analysis import prim
from waypost.analysis.boxes import Cases, binned
from waypost.analysis.discovery import Discover, _held_out

BOTH = pytest.mark.parametrize("use", ["prim", "cart"])
DEMANDS = ["Central", "Slow", "Fast", "Step", "High"]


def futures(count=3000, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(-50, 50, (count, 4)), columns=["coal", "wind", "gas", "hydro"])
    demand = pd.Categorical(rng.choice(DEMANDS, count), DEMANDS)
    return table.assign(years=rng.integers(1, 11, count), demand=demand), rng


def discover(table, failed, **settings):
    return wp.discover(table.assign(unmet=60.0 * failed), "unmet > 30", uncertainties=list(table), **settings)


@BOTH
def test_a_planted_box_reads_as_a_sentence_in_units(use):
    table, _ = futures()
    table["coal"] = table["coal"].round().astype(int)
    table["unmet_days"] = 60 * ((table.coal <= -20) & table.demand.isin(["Fast", "Step"]))
    spaces = {name: wp.Real(-50, 50, unit="%") for name in ("coal", "wind")} | {"demand": wp.Choice(DEMANDS)}
    spec = wp.from_function(lambda **_: {}, uncertainties=spaces, outcomes={"unmet_days": wp.Minimize()}).declared()
    found = Discover(fails="unmet_days > 30", method="any", use=use).run(table, spec, 1)
    assert found.facts["sentence"].endswith(
        "The policy fails in 100% of futures where coal is at most -20% and demand is Fast or Step; "
        "these hold 100% of its failures."
    )


@BOTH
@pytest.mark.parametrize("seed", range(5))
def test_random_boxes_are_found_through_noise(use, seed):
    table, rng = futures(6000, seed)
    low, high, years = rng.uniform(-35, -10), rng.uniform(10, 35), rng.integers(4, 8)
    found = discover(
        table, rng.random(6000) < np.where(table.wind.between(low, high) & (table.years >= years), 0.85, 0.03), use=use
    )
    limits = found.tables["limits"].set_index(["uncertainty", "side"])
    expected = {("wind", "low"): low, ("wind", "high"): high, ("years", "low"): years}
    assert limits["value"].to_dict() == pytest.approx(expected, abs=0.9)
    assert limits["p_value"].max() < 1e-6
    assert list(found.tables["boxes"]["density"]) == pytest.approx([0.85], abs=0.04)


@BOTH
def test_separate_regions_get_a_box_each_even_when_most_futures_fail(use):
    table, _ = futures()
    found = discover(table, (table.coal < 0) | (table.gas > 10), use=use)
    assert list(found.tables["limits"]["uncertainty"]) == ["coal", "gas"]
    assert list(found.tables["boxes"]["coverage"]) == pytest.approx([5 / 7, 2 / 7], abs=0.04)


@BOTH
def test_a_rare_failure_is_found(use):
    table, _ = futures(20_000)
    box = discover(table, (table.coal < -43) & (table.wind > 43), use=use).tables["boxes"].iloc[0]
    assert min(box["coverage"], box["density"]) > 0.85


@BOTH
def test_failures_at_random_give_no_box(use):
    tables = (futures(400, seed) for seed in range(20))
    assert sum(len(discover(table, rng.random(400) < 0.3, use=use).tables["boxes"]) for table, rng in tables) <= 1


def curved(count=3000):
    table, rng = futures(count)
    return table, (table.coal + table.wind + 20 * (table.demand == "Fast") + rng.normal(0, 15, count) > 30).to_numpy()


def test_figures_are_those_of_the_printed_limits_in_the_held_out_runs():
    table, failed = curved()
    found, held = discover(table, failed, boxes=1), _held_out(table, failed, 1)
    limits, box = found.tables["limits"], found.tables["boxes"].iloc[0]
    assert list(limits["side"]) == ["low", "low"]
    sides = np.array([table[row.uncertainty] >= row.value for row in limits.itertuples()])[:, held]
    inside, fails = sides.all(0), failed[held]
    assert [box["density"], box["coverage"]] == pytest.approx([fails[inside].mean(), inside[fails].mean()])
    for side, other, p in zip(sides, sides[::-1], limits["p_value"], strict=True):
        assert p == pytest.approx(fisher_exact(pd.crosstab(side[other], fails[other]), alternative="greater")[1])


def test_the_held_out_runs_do_not_shape_the_box(monkeypatch):
    table, failed = curved()
    held = np.arange(len(table)) % 3 == 0
    monkeypatch.setattr("waypost.analysis.discovery._held_out", lambda *_: held)
    honest, flipped = (discover(table, each) for each in (failed, failed ^ held))
    assert list(honest.tables["boxes"]["where"]) == list(flipped.tables["boxes"]["where"])
    assert honest.tables["boxes"]["density"][0] == pytest.approx(1 - flipped.tables["boxes"]["density"][0])
    assert "do not confirm" in flipped.sentence


def test_a_density_that_is_asked_for_is_reached_at_the_cost_of_coverage():
    loose, tight = (discover(*curved(), density=each).tables["boxes"].iloc[0] for each in (0.6, 0.95))
    assert 0.6 <= loose["fitted_density"] < 0.63
    assert tight["fitted_density"] >= 0.95
    assert tight["coverage"] < loose["coverage"]


def cases_of(table, failed):
    axes, bins = zip(*(binned(table[name], "", name != "demand") for name in table), strict=True)
    return Cases(axes, np.array(bins, np.int32), failed)


def test_each_peel_is_the_one_that_a_plain_search_picks():
    table, failed = curved(300)
    cases, rows = cases_of(table, failed), np.ones(300, bool)
    for box in prim.peel(cases, 0.05)[1:]:
        options = [rows & (table.demand != each).to_numpy() for each in DEMANDS]
        for name, sign in itertools.product(table.columns.drop("demand"), (1, -1)):
            values = sign * table[name].to_numpy()
            options.append(rows & (values > np.sort(values[rows])[int(np.ceil(0.05 * rows.sum())) - 1]))

        def gain(kept, rows=rows):
            return (failed[kept].mean() - failed[rows].mean()) / (rows.sum() - kept.sum())

        best = max(gain(each) for each in options if 5 <= each.sum() < rows.sum())
        rows = cases.inside(box)
        assert gain(rows) == pytest.approx(best)
    assert failed[rows].all()


@pytest.mark.parametrize("scale", [1e-12, 1, 1e15])
def test_bins_keep_distinct_values_apart_at_any_scale(scale):
    values = np.sort(np.random.default_rng(0).lognormal(0, 3, 200)) * scale
    assert list(binned(pd.Series(values), "", True)[1]) == list(range(200))


@pytest.mark.parametrize(
    ("count", "words"), [(0, "never fails"), (3, "too few failures"), (98, "too few successes"), (100, "always fails")]
)
def test_too_few_failures_or_successes_are_a_finding(count, words, tmp_path):
    found = discover(futures(100)[0], np.arange(100) < count)
    assert words in found.sentence
    found.save(tmp_path)
    assert found.load(tmp_path).tables["boxes"].empty


def test_conditions_join_with_and_and_or():
    table, _ = futures(200)
    table["cost, total"], table["oil and gas"] = table.coal, table.gas
    found = wp.discover(
        table, "cost, total > 0 and oil and gas <= 10 or cost, total < -40", uncertainties="coal:demand"
    )
    assert found.facts["failures"] == ((table.coal > 0) & (table.gas <= 10) | (table.coal < -40)).sum()


@pytest.mark.parametrize("column", ["coal", "unmet"])
def test_a_gap_names_its_row(column):
    table = futures(50)[0].assign(unmet=1.0)
    table.loc[7, column] = np.nan
    with pytest.raises(wp.InputError, match=f"row 7: {column} is nan"):
        wp.discover(table, "unmet > 30", uncertainties="coal:demand")


@pytest.mark.slow
def test_the_box_is_as_good_as_ema_workbenchs():
    with warnings.catch_warnings(action="ignore"):
        from ema_workbench.analysis.prim import Prim
    table, failed = curved(5000)
    table, fit = table.astype({"years": float}), ~_held_out(table, failed, 1)
    steps = Prim(table[fit].reset_index(drop=True), failed[fit], threshold=0.8).find_box().peeling_trajectory
    ours = discover(table, failed, density=0.8).tables["boxes"].iloc[0]
    assert ours["fitted_density"] >= 0.8
    assert ours["fitted_coverage"] >= steps.loc[steps["density"] >= 0.8, "coverage"].max() - 0.01
