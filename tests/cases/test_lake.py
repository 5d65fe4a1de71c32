"""The lake against a float64 loop and against Pei (2021)."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq

import waypost as wp
from waypost.cases.lake import Lake
from waypost.simulation.rules.plan import plans
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import from_values, sample


@pytest.fixture(scope="module")
def lake():
    return Runner(Lake(), 1)


def recycling(x, q):
    return x**q / (1 + x**q)


def inflows(lake, scenarios):
    """The noise [S, T], worked back from a run without releases, where it is not swamped."""
    b, q = scenarios.codes.T[:2, :, None]
    after = lake.run(plans(np.zeros((1, 99, 1))), scenarios, ["series"]).series[0, :, :, 2].astype(float)
    before = np.pad(after[:, :-1], [(0, 0), (1, 0)])
    return after - (1 - b) * before - recycling(before, q)


def plain_run(releases, inflow, b, q, delta, stops):
    threshold = brentq(lambda x: recycling(x, q) - b * x, 0.01, 1.5)
    x = utility = safe = peak = 0
    for t, release in enumerate(releases):
        x = (1 - b) * x + recycling(x, q) + release + inflow[t]
        utility, safe, peak = utility + 0.4 * release * delta**t, safe + (x < threshold), max(peak, x)
        if stops and x >= threshold:
            break
    return utility, safe / 99, peak


@pytest.mark.parametrize("problem", ["multi", "complex"])
def test_against_a_float64_loop(lake, problem):
    scenarios = sample(lake.spec, 32, 1)
    releases = np.random.default_rng(1).random((4, 99)) * [[0.01], [0.03], [0.06], [0.1]]
    outcomes = Runner(Lake(problem), 1).run(plans(releases[..., None]), scenarios).outcomes
    futures = list(zip(inflows(lake, scenarios), scenarios.codes, strict=True))
    expected = np.array(
        [
            [plain_run(plan, inflow, *codes[[0, 1, 4]], problem == "complex") for inflow, codes in futures]
            for plan in releases
        ]
    )
    np.testing.assert_allclose(outcomes[..., :3], expected, rtol=2e-4)
    assert 0.2 < (expected[..., 1] == 1).mean() < 0.8
    if problem == "complex":
        safe = expected[..., 1] == 1
        np.testing.assert_allclose(outcomes[safe, 3], 100 * expected[safe, 0], rtol=1e-4)
        assert (outcomes[~safe, 3] < 100 * expected[~safe, 0] - 499.99).all()


def test_the_nominal_threshold():
    nominal = {name: space.nominal for name, space in Lake.uncertainties.items()}
    assert Lake().prepare(nominal)["threshold"] == pytest.approx(0.54454, abs=1e-5)


def test_inflow_has_the_arithmetic_mean_and_deviation_given(lake):
    inflow = inflows(lake, from_values(lake.spec, pd.DataFrame({"mu": [0.01] * 256, "sigma": 0.005}), 1))
    assert (inflow.mean(), inflow.std()) == pytest.approx((0.01, 0.005), rel=0.02) and inflow.min() > 0


def test_reference_values_on_the_test_ranges(lake):
    idle = wp.simulate("lake", 0, 5000)
    assert (idle["reliability"] == 1).sum() == pytest.approx(3891, abs=3 * 17)
    assert idle["reliability"].mean() == pytest.approx(0.834, abs=3 * 0.003) and not idle["utility"].any()
    random = plans(np.random.default_rng(1).uniform(0, 0.1, (100, 99, 1)))
    assert lake.run(random, sample(lake.spec, 1024, 1)).outcomes[..., 1].mean() == pytest.approx(0.41, abs=0.02)


@pytest.mark.parametrize("problem", ["multi", "complex"])
def test_a_run_does_not_depend_on_its_batch(problem):
    runner = Runner(Lake(problem), 1)
    policy, scenarios = plans(np.random.default_rng(1).uniform(0, 0.08, (130, 99, 1))), sample(runner.spec, 200, 1)
    whole = runner.run(policy, scenarios).outcomes
    for rows, columns in [(slice(7, 8), slice(150, 181)), (slice(95, 115), slice(3, 19))]:
        np.testing.assert_array_equal(runner.run(policy[rows], scenarios[columns]).outcomes, whole[rows, columns])


def test_an_unknown_problem():
    with pytest.raises(wp.InputError, match="did you mean 'complex'"):
        Lake("complx")
