import jax.numpy as jnp
import numpy as np
import pytest
from toy_learn import SMALL, Crossing, best_way, first_actions, task_for

import waypost as wp
from waypost.learn import urbe
from waypost.learn.lesson import Episodes
from waypost.learn.methods import DqnUrbe


def test_it_finds_the_robust_optimum_where_the_mean_has_another():
    task = task_for(Crossing())
    solution = DqnUrbe(use="", reward="pay", **SMALL | {"episodes": 600}).solve(task)
    assert best_way(np.min) != best_way(np.mean)
    assert first_actions(task, solution.policy) == {best_way(np.min)}
    assert solution.tables["curve"].reward.iloc[-1] == 2  # where learning ended, and not just a lucky checkpoint


class Ledge(wp.JaxModel):
    """Each step pays the place reached, but a gust adds to the move, and past place 3 the run ends with -20."""

    horizon = 4
    uncertainties = {"gust": wp.Choice([0, 1], nominal=0)}
    actions = wp.Integer(-1, 1)
    outcomes = {"pay": wp.Maximize()}

    def reset(self, scenario, rng):
        return 1

    def observe(self, place):
        return {"place": place}

    def step(self, place, move, scenario, rng):
        place = jnp.maximum(place + move + scenario["gust"], 0)
        return place, {"pay": jnp.where(place > 3, -20, place)}

    def done(self, place):
        return place > 3


def robust_q(t, place, move, worst_reward):
    calm, options = max(place + move, 0), []
    for after in (max(place + move + gust, 0) for gust in (0, 1)):
        later = max(robust_q(t + 1, after, each, worst_reward) for each in (-1, 0, 1)) if t < 3 and after <= 3 else 0
        options.append(-20 if after > 3 else (after if worst_reward else calm) + later)
    return min(options)


def test_a_compiled_model_that_ends_early_follows_robust_dynamic_programming():
    task = task_for(Ledge(), train=8, validation=16)
    solution = DqnUrbe(use="", reward="pay", memory=1, **SMALL | {"episodes": 1200}).solve(task)
    runs = task.runner.run(solution.policy, task.validation, ("observations", "actions"))
    assert (runs.steps == 4).all()
    for places, moves in zip(runs.observations[0, ..., 0], runs.actions[0, ..., 0], strict=True):
        for t, (place, move) in enumerate(zip(places, moves, strict=True)):
            assert robust_q(t, place, move, False) == max(robust_q(t, place, each, False) for each in (-1, 0, 1))


@pytest.mark.parametrize(("worst_reward", "bet"), [(False, "bold"), (True, "shy")])
def test_the_reward_is_the_nominal_one_unless_the_worst_is_asked_for(worst_reward, bet):
    class Bet(wp.Model):
        uncertainties = {"luck": wp.Real(-1, 3, nominal=2)}
        actions = wp.Choice(["shy", "bold"])
        outcomes = {"pay": wp.Maximize(over_time="max")}

        def step(self, state, action, scenario, rng):
            return None, {"pay": scenario["luck"] * (action == "bold")}

    task = task_for(Bet())
    solution = DqnUrbe(use="", reward="pay", worst_reward=worst_reward, **SMALL | {"episodes": 200}).solve(task)
    assert solution.tables["curve"].reward.iloc[-1] == pytest.approx({"bold": 1, "shy": 0}[bet], abs=0.05)


def test_uncertainty_follows_sherman_morrison_and_the_actions_taken():
    rng = np.random.default_rng(0)
    features, actions = rng.normal(size=(12, 4)).astype(np.float32), rng.integers(3, size=12)
    live = np.arange(6) < np.array([[6], [4]])
    sigmas = np.tile(urbe.PRIOR * np.eye(4), (3, 1, 1))
    for phi, action in zip(features[live.ravel()], actions[live.ravel()], strict=True):
        sigma = sigmas[action]
        sigma -= np.outer(sigma @ phi, phi @ sigma) / (1 + phi @ sigma @ phi)
    precision = urbe.visited(np.tile(np.eye(4) / urbe.PRIOR, (3, 1, 1)), features, actions, live.ravel())
    found = urbe.uncertainty_targets(precision, features, Episodes(None, None, None, actions, None, live), 0.9)
    local = np.einsum("nf,nfg,ng->n", features, sigmas[actions], features).reshape(2, 6) * live
    np.testing.assert_allclose(found[:, 0], local @ 0.81 ** np.arange(6), rtol=1e-4)


def test_a_state_that_fails_under_another_scenario_names_the_remedy():
    class Sealed(Crossing):
        def reset(self, scenario, rng):
            return scenario["flood"]

        def step(self, flood, way, scenario, rng):
            assert flood == scenario["flood"]
            return flood, {"pay": flood}

    with pytest.raises(wp.ModelError, match="set transferable = False"):
        DqnUrbe(use="", reward="pay", **SMALL).solve(task_for(Sealed()))
