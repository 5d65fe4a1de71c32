"""The bundled cases: the theses' problems, what each action and uncertainty does, and the record."""

import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from cases.market.region import series
from scipy.stats import spearmanr

from waypost.cases.market import Market
from waypost.cases.market.validation import errors, validate
from waypost.model.simulator import World
from waypost.simulation.rules.plan import encode_plan, plans
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import from_values, sample

PROBLEMS = {"marasco": {}, "pei": {"problem": "pei"}, "present": {"case": "victoria-2025"}}
FIVE = ["emissions", "renewable_share", "tariff", "wholesale_price", "unmet_days"]


@cache
def runner(problem, calendar="full"):
    return Runner(Market(**PROBLEMS[problem], calendar=calendar), 1)


@cache
def held_actions(problem):
    """The mean outcomes of each action held throughout."""
    spec = runner(problem, "compressed").spec
    policy = plans(np.array([encode_plan(spec, action) for action in spec.actions]))
    outcomes = runner(problem, "compressed").run(policy, sample(spec, 40, 1, "train")).outcomes
    return pd.DataFrame(outcomes.mean(axis=1), spec.actions, list(spec.outcomes))


def test_the_theses_problems_have_their_published_sizes():
    marasco, pei = runner("marasco").spec, runner("pei").spec
    sizes = [(len(s.uncertainties), len(s.actions), s.horizon, len(s.observations)) for s in (marasco, pei)]
    assert sizes == [(33, 10, 7, 80), (7, 11, 5, 21)]
    assert (marasco.objectives, pei.objectives) == (FIVE, ["price_reduction", "emission_reduction"])
    assert [(s.periods[0][0], s.periods[-1][-1]) for s in (marasco, pei)] == [("2022", "2050"), ("2019", "2042")]
    assert pei.uncertainties["retirement_shift"].train == (-3, 3)


@pytest.mark.parametrize(
    ("problem", "action", "up", "down"),
    [
        ("marasco", "carbon-tax", "wholesale_price tariff renewable_share carbon_revenue", "emissions"),
        ("marasco", "secondary-market", "secondary_mwh", "primary_mwh"),
        ("marasco", "faster-learning", "", "wholesale_price"),
        ("marasco", "faster-improvement", "renewable_share", "emissions unmet_days"),
        ("marasco", "cut-top-emitter-20", "unmet_days wholesale_price", "emissions coal_mwh"),
        ("marasco", "cut-top-emitter-10", "unmet_days wholesale_price", "emissions coal_mwh"),
        ("marasco", "cut-top-percent-5", "unmet_days wholesale_price", "emissions coal_mwh"),
        ("marasco", "emission-order", "gas_mwh wholesale_price renewable_share", "emissions"),
        ("marasco", "renewable-subsidy", "policy_cost renewable_share", "wholesale_price"),
        *(("pei", f"tax-{tax}", "emission_reduction", "price_reduction") for tax in (3, 13, 23)),
        *(("pei", f"target-{share}", "renewable_share emission_reduction", "") for share in (30, 50, 70)),
        ("pei", "emission-order", "emission_reduction", "price_reduction"),
        *(("present", f"tax-{tax}", "built_mw carbon_revenue", "emissions_mt") for tax in (25, 75)),
        *(("present", f"target-{share}", "renewable_share policy_cost", "emissions_mt") for share in (65, 95)),
        ("present", "grants-25", "built_mw policy_cost", "emissions_mt tariff"),
        ("present", "cut-top-emitter-30", "wholesale_price", "emissions_mt"),
        ("present", "emission-order", "gas_mwh", "emissions_mt"),
    ],
)
def test_each_action_moves_what_it_should(problem, action, up, down):
    change = held_actions(problem).loc[action] - held_actions(problem).loc["no-action"]
    assert (change[up.split()] > 0).all()
    assert (change[down.split()] < 0).all()


def test_peis_off_actions_undo_their_own_lever_alone():
    market = runner("pei").model
    both = ["tax-23", "emission-order"]
    prices = {
        last: series(market, [*both, last, "no-action", "no-action"]).loc["2040"]
        for last in ("tax-0", "price-order", "target-0", "no-action")
    }
    assert prices["target-0"].equals(prices["no-action"])
    assert prices["tax-0"].carbon_revenue == 0 < prices["price-order"].carbon_revenue
    assert prices["price-order"].gas_mwh < prices["tax-0"].gas_mwh == pytest.approx(prices["no-action"].gas_mwh)


@pytest.mark.parametrize("problem", PROBLEMS)
def test_each_uncertainty_moves_an_objective(problem):
    """From end to end of its range, in at least one of 30 scenarios."""
    run = runner(problem, "compressed")
    spec, rows = run.spec, []
    base = pd.DataFrame(
        {
            name: space.values(codes)
            for (name, space), codes in zip(spec.uncertainties.items(), sample(spec, 30, 2).codes.T, strict=True)
        }
    )
    for name, space in spec.uncertainties.items():
        rows += [base.assign(**{name: space.decode(end)}) for end in space.bounds()]
    outcomes = run.run(plans(encode_plan(spec)[None]), from_values(spec, pd.concat(rows), 1)).outcomes[0]
    ends = outcomes[:, : len(spec.objectives)].reshape(len(spec.uncertainties), 2, -1)
    moved = (np.abs(ends[:, 0] - ends[:, 1]) > 1e-7 * np.abs(ends[:, 0])).any(axis=1)
    assert [name for name, it in zip(spec.uncertainties, moved, strict=True) if not it] == []


@pytest.mark.parametrize("problem", PROBLEMS)
def test_the_compressed_calendar_ranks_pathways_as_the_full_one_does(problem):
    full, short = runner(problem), runner(problem, "compressed")
    spec = full.spec
    assert spec.describe() == short.spec.describe()
    policy = plans(np.random.default_rng(3).integers(len(spec.actions), size=(30, spec.horizon, 1)))
    means = [each.run(policy, sample(spec, 30, 3, "train")).outcomes.mean(axis=1) for each in (full, short)]
    for k, name in enumerate(spec.objectives):
        assert spearmanr(means[0][:, k], means[1][:, k]).statistic > 0.95, name


def test_a_run_depends_on_neither_its_batch_nor_its_thread():
    alone, spec = runner("present", "compressed"), runner("present").spec
    policy = plans(np.random.default_rng(4).integers(len(spec.actions), size=(3, spec.horizon, 1)))
    scenarios = sample(spec, 20, 4)
    together = Runner(alone.model, 2).run(policy, scenarios).outcomes
    np.testing.assert_array_equal(alone.run(policy[2], scenarios[7:8]).outcomes[0, 0], together[2, 7])


def test_a_step_changes_neither_its_argument_nor_a_run_that_is_not_live():
    simulator = runner("marasco", "compressed").simulator
    world = World(simulator.prepare(sample(simulator.spec, 2, 1).codes), np.zeros((2, 2), np.uint32))
    state = simulator.reset(world)[0][None]
    before = state.copy()
    (after,), _ = simulator.step(world, (state,), np.zeros((1, 2, 1)), 0, np.array([[True, False]]))
    np.testing.assert_array_equal(state, before)
    assert list((after == before).all(axis=2)[0]) == [False, True]


def observed(problem, plan):
    spec = runner(problem).spec
    scenarios = sample(spec, 1, 6)
    runs = runner(problem).run(plans(encode_plan(spec, plan)[None]), scenarios, ("observations", "series", "gains"))
    years = pd.DataFrame(runs.series[0, 0], [int(year) for step in spec.periods for year in step], list(spec.outcomes))
    return pd.DataFrame(runs.observations[0, 0], columns=spec.observations), years, runs.gains[0, 0]


def test_marascos_agent_sees_the_last_four_years_newest_first():
    seen, years, _ = observed("marasco", "carbon-tax")
    assert [seen[f"year[{age}]"][0] for age in range(4)] == [2021, 2020, 2019, 2018]
    for name in "emissions", "coal_mwh", "tariff":
        assert [seen[f"{name}[{age}]"][2] for age in range(4)] == pytest.approx(list(years[name].loc[2029:2026:-1]))


def test_peis_agent_sees_five_year_means_and_his_objectives_are_sums_against_the_nominal_run():
    seen, years, _ = observed("pei", "tax-13")
    assert list(seen.iloc[1]) == pytest.approx(list(years.loc[2019:2023, seen.columns].mean()))
    nominal = series(runner("pei").model).rename(index=int)
    assert (nominal[["price_reduction", "emission_reduction", "rf3"]] == 0).all(axis=None)
    np.testing.assert_allclose(years.price_reduction, nominal.wholesale_price - years.wholesale_price)
    np.testing.assert_allclose(years.emission_reduction, nominal.emissions - years.emissions)


def test_the_rewards_follow_their_formulas():
    seen, years, gains = observed("marasco", "emission-order")
    step = np.minimum((years.index - 2022) // 4, 6)
    f, usual = years[FIVE].groupby(step).mean(), series(runner("marasco").model)[FIVE].groupby(step).mean()
    last = f.shift()
    last.iloc[0] = [np.mean([seen[f"{name}[{age}]"][0] for age in range(4)]) for name in FIVE]
    low, high = np.array([[0.16, 0.16, 1.10, 23.02, 8.30], [8.00, 0.95, 107.75, 213.72, 358.36]])
    floor, weights = (high - low) / 10, [-1, 1, -1, -1, -1]
    expected = {
        "rf1": (f - low) / (high - low),
        "rf2": (f - last) / np.maximum(last, floor),
        "rf3": (f - usual) / np.maximum(usual, floor),
    }
    for name, terms in expected.items():
        np.testing.assert_allclose(gains[:, runner("marasco").spec.position(name)], terms @ weights, atol=1e-5)


def test_months_average_to_their_years():
    months, years = (series(Market(monthly=monthly, calendar="compressed"), "carbon-tax") for monthly in (True, False))
    names = ["wholesale_price", "tariff", "emissions_mt", "unmet_days", "coal_mwh", "carbon_revenue"]
    np.testing.assert_allclose(months[names].groupby(months.index.str[:4]).mean(), years[names], rtol=1e-9)


@pytest.mark.parametrize("problem", ["marasco", "present"])
def test_the_record_is_matched_within_the_aims(problem):
    mae = errors(validate(runner(problem).model)).set_index("indicator").mae
    assert (mae < pd.Series({"emissions_mt": 1.25, "renewable_share": 0.013, "wholesale_price": 10, "tariff": 3})).all()


@pytest.mark.parametrize("problem", ["marasco", "present"])
def test_the_projection_joins_history_without_a_jump(problem):
    """The change into 2021, the first year past the record, is no larger than one within the record."""
    run = runner(problem).simulator.nominal_run()
    for name in "demand_mwh", "hydro_mwh", "emissions_mt", "wholesale_price", "tariff", "households":
        changes = np.abs(np.diff(run[name][:23, 0]))
        assert changes[-1] <= changes[:-1].max(), name
    growth = run["rooftop_mwh"][20:27, 0] / run["rooftop_mwh"][19:26, 0]
    assert ((growth > 1) & (growth < 1.35)).all()


def test_the_model_loads_without_numba():
    code = "import sys; from waypost.cases.market import Market; Market(); print('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "False"


def test_the_present_day_agent_sees_the_last_four_years_of_what_its_problem_lists():
    present = runner("present", "compressed")
    runs = present.run(
        plans(encode_plan(present.spec, "target-95")[None]), sample(present.spec, 3, 1), ["observations", "series"]
    )
    seen = dict(zip(present.spec.observations, runs.observations[0, :, 1].T, strict=True))
    assert len(seen) == 80
    for name in ("built_mw", "imports_mwh", "policy_cost", "tariff"):
        for age in range(4):
            assert seen[f"{name}[{age}]"] == pytest.approx(runs.series[0, :, 3 - age, present.spec.position(name)])
