"""The cartpole against a float64 loop, Gymnasium and Pei (2021)."""

import math
from dataclasses import dataclass

import numpy as np
import pytest

from waypost.cases.cartpole import Cartpole
from waypost.simulation.policy import Policy, Rule
from waypost.simulation.rules.chance import RandomActions
from waypost.simulation.rules.plan import plans
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import sample


@dataclass(frozen=True)
class PushTowardsTheFall(Rule):
    def act(self, arrays, memory, view):
        return 2 * (view.observation[..., 2:3] + view.observation[..., 3:] > 0), memory


def plain_run(state, actions, length):
    """The equations of motion, solved as a linear system. Returns the steps survived and those without a push."""
    survived = rested = 0
    for action in actions:
        _, velocity, angle, spin = state
        sin, cos = math.sin(angle), math.cos(angle)
        inertia = [[2.1, 0.1 * length * cos], [cos, 4 / 3 * length]]
        push, turn = np.linalg.solve(inertia, [10 * (action - 1) + 0.1 * length * spin**2 * sin, 9.8 * sin])
        state = state + 0.02 * np.array([velocity, push, spin, turn])
        if abs(state[2]) > math.radians(12):
            break
        survived, rested = survived + 1, rested + (action == 1)
    return rested, survived


@pytest.mark.parametrize("problem", ["random", "fixed", "complex"])
def test_against_a_float64_loop(problem):
    runner, actions = Runner(Cartpole(problem), 1), np.random.default_rng(1).integers(3, size=(3, 200))
    scenarios = sample(runner.spec, 16, 1)
    runs = runner.run(plans(actions[..., None]), scenarios, ["observations"])
    starts = runs.observations[0, :, 0].astype(float)
    futures = list(zip(starts, scenarios.codes[:, 0], strict=True))
    expected = np.array([[plain_run(start, plan, length) for start, length in futures] for plan in actions])
    np.testing.assert_array_equal(runs.outcomes[..., :2], expected)
    earned = expected[..., 0 if problem == "complex" else 1]
    np.testing.assert_array_equal(runs.outcomes[..., 2], earned - 500 * (expected[..., 1] < 200))
    if problem == "random":
        assert 0.04 < np.abs(starts).max() <= 0.05 and len(np.unique(starts)) == starts.size
    else:
        np.testing.assert_allclose(starts, np.tile([-0.042, 0.045, -0.025, 0.020], (16, 1)), rtol=1e-6)


def test_a_step_is_gymnasiums_with_a_heavier_cart():
    env = pytest.importorskip("gymnasium.envs.classic_control.cartpole").CartPoleEnv()
    env.total_mass, env.length, env.polemass_length = 2.1, 1.7, 0.17
    env.state = start = (0.3, -0.8, 0.1, 0.6)
    state = dict(zip(["position", "velocity", "angle", "angular_velocity"], start, strict=True))
    after, _ = Cartpole().step(state, 2, {"length": 1.7}, None)
    np.testing.assert_allclose(list(after.values()), env.step(1)[0], rtol=1e-5)


def test_reference_values_on_the_test_range():
    runner = Runner(Cartpole(), 1)
    scenarios = sample(runner.spec, 5000, 1)
    random, pushing = (
        runner.run(Policy(rule, {"salt": np.ones(1, np.uint32)}, ["it"]), scenarios).outcomes[0, :, 1]
        for rule in (RandomActions(), PushTowardsTheFall())
    )
    assert random.mean() == pytest.approx(101.5, abs=2)
    assert pushing.mean() == pytest.approx(200, abs=0.5)
