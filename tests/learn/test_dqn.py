import jax.numpy as jnp
import numpy as np
import pytest
from toy_learn import (
    SMALL,
    Crossing,
    Omen,
    Shop,
    Tank,
    best_way,
    first_actions,
    omen_gain,
    shop_optimum,
    shop_q,
    shop_value,
    tank_optimum,
    task_for,
    unseen,
)

import waypost as wp
from waypost.learn import dqn
from waypost.learn.methods import DeterministicDqn, RobustDqn
from waypost.learn.preference import PreferenceDqn
from waypost.simulation.policy import View


def shop_scores(solution, t, stock):
    allowed = np.arange(3) + stock <= 3
    view = View(np, solution.spec, t, np.full((1, 1, 1), stock), allowed, np.zeros((1, 1), int), None, None)
    return solution.policy.rule.scores(solution.policy.arrays, (), view)[0, 0]


def test_it_learns_the_values_of_dynamic_programming_under_rents_that_dwarf_them():
    solution = RobustDqn(use="", weights={"profit": 1}, **SMALL).solve(task_for(Shop()))
    assert shop_value(lambda t, stock: shop_scores(solution, t, stock).argmax()) > 0.99 * shop_optimum()
    exact = np.array([shop_q(0, 0, order, shop_optimum) for order in range(3)])
    np.testing.assert_allclose(np.diff(shop_scores(solution, 0, 0)), np.diff(exact), atol=0.5)
    assert shop_scores(solution, 1, 2)[2] == -np.inf


@pytest.mark.parametrize(
    ("method", "measure"), [(RobustDqn, np.mean), (DeterministicDqn, lambda pays: pays[100])], ids=["mean", "nominal"]
)
def test_each_finds_the_optimum_of_the_scenarios_it_believes(method, measure):
    task = task_for(Crossing())
    assert first_actions(task, method(use="", reward="pay", **SMALL).solve(task).policy) == {best_way(measure)}


def test_a_rare_disaster_counts_at_its_full_weight():
    class Dam(wp.Model):
        uncertainties = {"storm": wp.Real(0, 1)}
        actions = wp.Choice(["skimp", "build"])
        outcomes = {"cost": wp.Minimize()}

        def step(self, state, action, scenario, rng):
            return None, {"cost": 1 if action == "build" else 100 * (scenario["storm"] > 0.95)}

    solution = RobustDqn(use="", weights={"cost": 1}, **SMALL).solve(task_for(Dam(), train=100))
    view = View(np, solution.spec, 0, np.zeros((1, 1, 0)), None, None, None, None)
    skimp, build = solution.policy.rule.scores(solution.policy.arrays, (), view)[0, 0]
    assert build - skimp == pytest.approx(100 * 0.05 - 1, abs=2.5)


@pytest.mark.parametrize(("memory", "worth"), [(0, 0.2), (1, 0.8)])
def test_memory_is_worth_what_a_forgotten_sign_is(memory, worth):
    task = task_for(Omen(shown=1), train=100)
    solution = RobustDqn(use="", reward="pay", memory=memory, mix=True, curriculum=True, **SMALL).solve(task)
    assert omen_gain(task, solution.policy) == pytest.approx(worth, abs=0.03)


def test_one_preference_run_meets_riccati_at_every_weight():
    task = task_for(Tank())
    settings = SMALL | {"hidden": [32, 32], "episodes": 9600, "updates": 9000}
    solution = PreferenceDqn(use="", weights={"error": 1, "effort": 1}, policies=11, grid=21, **settings).solve(task)
    outcomes = unseen(task, solution.policy).outcomes.mean(1)
    assert len(outcomes) >= 9
    for weights, (error, effort) in zip(solution.facts["weights"], outcomes, strict=True):
        pair = weights.get("error", 0), weights.get("effort", 0)
        assert pair[0] * error + pair[1] * effort == pytest.approx(tank_optimum(*pair), abs=0.015)


@pytest.mark.parametrize("trust", [0.0, 1.0])
def test_returns_are_pengs_or_watkinss(trust):
    rng = np.random.default_rng(0)
    rewards, best = rng.normal(size=(2, 5, 8))
    blunders, lengths = rng.random((5, 8)) < 0.3, rng.integers(1, 9, 5)
    live = np.arange(8) < lengths[:, None]
    one_step = rewards + 0.9 * np.pad((best * live)[:, 1:], ((0, 0), (0, 1)))
    pace = dqn.Pace(0, 0, 0.9, trust)
    found = dqn.lambda_returns(one_step[..., None], best[..., None], jnp.asarray(blunders * 9.0), live, pace)
    for e, length in enumerate(lengths):
        later = rewards[e, length - 1]
        for t in reversed(range(length - 1)):
            trace = dqn.TRACE * (trust if blunders[e, t + 1] else 1)
            later = rewards[e, t] + 0.9 * ((1 - trace) * best[e, t + 1] + trace * later)
        assert found[e, 0, 0] == pytest.approx(later, abs=1e-5)
