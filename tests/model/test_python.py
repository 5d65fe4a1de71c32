"""A careless model gives the right result or a clear error, and never a silently wrong one."""

import random
import time

import numpy as np
import pandas as pd
import pytest
from toy_models import Reservoir

import waypost as wp
from waypost.simulation.rules.plan import plans

PLANS = plans(np.array([[0, 0, 1, 1, 0, 1], [0, 0, 1, 0, 1, 1], [1, 0, 1, 0, 1, 1]])[..., None])


@pytest.mark.parametrize("make", [lambda: [10.0], lambda: np.array([10.0]), lambda: {0: 10.0}])
@pytest.mark.parametrize("nested", [False, True])
def test_state_changed_in_place_gives_the_right_result(make, nested):
    class InPlace(Reservoir):
        def reset(self, scenario, rng):
            return (make(),) if nested else make()

        def observe(self, state):
            return {}

        def step(self, state, action, scenario, rng):
            inner = state[0] if nested else state
            inner[0], outcomes = super().step(inner[0], action, scenario, rng)
            return state, outcomes

    pd.testing.assert_frame_equal(wp.simulate(InPlace, PLANS, 20), wp.simulate(Reservoir, PLANS, 20))


RNG, STREAM = np.random.default_rng(), random.Random()


@pytest.mark.parametrize("draw", [np.random.random, random.random, RNG.random, STREAM.random])
def test_a_global_generator_belongs_to_the_scenario(draw):
    class Global(Reservoir):
        def step(self, state, action, scenario, rng):
            return state, {"cost": draw(), "supply": 0}

    before = random.getstate(), np.random.get_state()[2]
    costs = wp.simulate(Global, PLANS, 500)["cost"].to_numpy().reshape(3, -1)
    assert (costs == costs[0]).all()
    assert costs[0].mean() == pytest.approx(3, abs=0.1)
    assert costs[0].var() == pytest.approx(6 / 12, rel=0.2)
    assert (wp.simulate(Global, None, 500)["cost"] == costs[0]).all()
    assert (random.getstate(), np.random.get_state()[2]) == before


def test_noise_in_an_observation_is_an_error_unless_it_has_no_effect():
    class Drawing(Reservoir):
        def __init__(self, size):
            self.size = size

        def observe(self, state):
            return {"level": state + self.size * random.random()}

    assert wp.check(Drawing(0)).passed
    assert "drew random numbers outside reset and step" in repr(wp.check(Drawing(1)))


class OnSelf(Reservoir):
    def reset(self, scenario, rng):
        self.level = 10.0

    def observe(self, state):
        return {}

    def step(self, state, action, scenario, rng):
        self.level, outcomes = super().step(self.level, action, scenario, rng)
        return None, outcomes


class ScenarioOnSelf(Reservoir):
    def reset(self, scenario, rng):
        self.scenario = scenario
        return 10.0

    def step(self, state, action, scenario, rng):
        return super().step(state, action, self.scenario, rng)


class OwnGenerator(Reservoir):
    def step(self, state, action, scenario, rng):
        return super().step(state, action, scenario, np.random.default_rng())


@pytest.mark.parametrize("model", [OnSelf, ScenarioOnSelf, OwnGenerator])
def test_state_outside_the_state_is_an_error(model):
    with pytest.raises(wp.ModelError, match="keep all that changes in the state"):
        wp.simulate(model, "release", 40)
    assert not wp.check(model).passed


def test_a_harmless_count_on_self_is_no_error():
    class Counting(Reservoir):
        calls = 0

        def step(self, *arguments):
            self.calls += 1
            return super().step(*arguments)

    pd.testing.assert_frame_equal(wp.simulate(Counting, PLANS, 20), wp.simulate(Reservoir, PLANS, 20))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda scenario: 1 / 0, r"raised ZeroDivisionError: division by zero \(test_python.py, line \d+\)"),
        (lambda scenario: {"cost": np.nan, "supply": 1}, "returned nan for 'cost'"),
        (lambda scenario: {"cost": 1, "supply": None}, "returned None for 'supply'"),
        (lambda scenario: {"cost": [1, 2], "supply": 1}, r"returned \[1, 2\] for 'cost'"),
        (lambda scenario: {"cost": 1}, "did not return the declared outcome 'supply'"),
        (lambda scenario: scenario.update(inflow=0), "raised AttributeError"),
        (lambda scenario: next(iter(())), "raised StopIteration"),
        (lambda scenario: time.sleep(3), "no answer within the limit of 0.5 s"),
    ],
)
def test_a_fault_names_the_scenario_policy_and_step(fault, message):
    class Faulty(Reservoir):
        timeout = 0.5

        def step(self, state, action, scenario, rng):
            bad = scenario["inflow"] == 7 and state == 14 and action == "release"
            return state + 1, fault(scenario) if bad else {"cost": 0, "supply": 0}

    with pytest.raises(wp.ModelError, match=rf"scenario 2 \(inflow=7.*policy plan-2, step 5: .*{message}") as caught:
        wp.simulate(Faulty, PLANS, pd.DataFrame({"inflow": [3, 4, 7, 5]}))
    with pytest.raises(wp.ModelError, match=message):
        wp.simulate(Faulty, caught.value.policy, caught.value.scenario)


def test_nan_in_a_jax_model_names_its_step():
    import jax.numpy as jnp

    class Root(wp.JaxModel):
        horizon = 5
        uncertainties = {"start": wp.Real(0, 9)}
        outcomes = {"root": wp.Maximize(over_time="max")}

        def reset(self, scenario, rng):
            return scenario["start"]

        def step(self, state, action, scenario, rng):
            return state - 1, {"root": jnp.sqrt(state)}

    with pytest.raises(wp.ModelError, match=r"scenario 1 \(start=2.5\), policy plan, step 4: Root returned nan"):
        wp.simulate(Root, None, pd.DataFrame({"start": [8, 2.5]}))


def test_a_function_gets_values_and_reports_them():
    model = wp.from_function(
        lambda size, flag, x: {"cost, total": size * x * flag},
        uncertainties={"size": wp.Choice([10, 20, 30]), "flag": wp.Choice([False, True])},
        levers={"x": wp.Real(0, 2)},
        outcomes={"cost, total": wp.Minimize()},
    )
    runs = wp.simulate(model, {"x": 2}, 30)
    assert set(runs["size"]) == {10, 20, 30}
    assert (runs["cost, total"] == 2 * runs["size"] * runs["flag"]).all()


def test_a_horizon_past_the_limit_is_refused():
    with pytest.raises(wp.InputError, match="past the limit of 100,000"):
        wp.simulate(type("Long", (Reservoir,), {"horizon": 10**9}))


def test_a_functions_habits_are_checked_too():
    model = wp.from_function(
        lambda x: {"y": x + random.random(), "spare": 0}, levers={"x": wp.Real(0, 1)}, outcomes={"y": wp.Minimize()}
    )
    found = repr(wp.check(model))
    assert "spare returned but not declared" in found and "a global random generator is used" in found
