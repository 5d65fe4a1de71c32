import copy
import pickle
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils import EzPickle

import waypost as wp
from waypost.cases import find_model
from waypost.simulation.rules.plan import plans
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import sample

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "gymnasium_cartpole.py")


class Walk(gym.Env, EzPickle):
    """Like MuJoCo's environments, this one copies as a fresh one. Only the action 2 draws twice."""

    action_space = gym.spaces.Discrete(2, start=1)
    observation_space = gym.spaces.Dict({"x": gym.spaces.Box(-np.inf, np.inf, (1,), np.float64)})
    reward_space = gym.spaces.Box(-np.inf, np.inf, (2,))

    def __init__(self, start=0.0):
        EzPickle.__init__(self, start)
        self.start, self.stride, self.x = start, 1.0, None

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.start
        return {"x": np.array([self.x])}, {}

    def step(self, action):
        wind = self.np_random.random(action)[0]
        self.x += self.stride * action
        return {"x": np.array([self.x])}, np.array([self.x, wind]), False, False, {"effort": action}


def walk(maker=Walk, **settings):
    outcomes = {"x": wp.Maximize(over_time="last"), "wind": wp.Info(), "effort": wp.Minimize()}
    uncertainties = {"stride": wp.Real(1, 2), "start": wp.Real(0, 9)}
    settings = {"uncertainties": uncertainties, "arguments": ["start"], "outcomes": outcomes, "horizon": 3} | settings
    return wp.from_gymnasium(maker, **settings)


def test_the_example_runs_as_gymnasiums_own_loop_does():
    runner, actions = Runner(find_model(EXAMPLE), 1), [0, 1] * 20
    scenarios = sample(runner.spec, 6, 1)
    runs = runner.run(plans(np.reshape(actions, (1, -1, 1))), scenarios, ["states"])
    for s, (length, mass) in enumerate(scenarios.codes):
        env, total = gym.make("CartPole-v1").unwrapped, 0
        env.length, env.masspole, env.total_mass, env.polemass_length = length, mass, 1 + mass, mass * length
        env.reset(seed=runs.states[0][0, s, 0].seed)
        for action in actions:
            _, reward, ended, *_ = env.step(action)
            total += reward
            if ended:
                break
        assert runs.outcomes[0, s, 0] == total
    assert len(np.unique(runs.outcomes)) > 2


@pytest.mark.slow
def test_the_example_gives_the_same_in_other_processes(monkeypatch):
    monkeypatch.setattr(Runner, "_worth_spreading", lambda runner, *_: runner.workers > 1)
    assert wp.simulate(EXAMPLE, 0, 20, workers=2).equals(wp.simulate(EXAMPLE, 0, 20, workers=1))


def test_plans_branch_from_an_environment_that_cannot_be_copied_and_meet_the_same_noise():
    runner = Runner(walk(), 1)
    scenarios, codes = sample(runner.spec, 4, 1), np.array([[0, 0, 0], [0, 0, 1], [0, 1, 1], [1, 1, 1]])
    x, wind, effort = runner.run(plans(codes[..., None]), scenarios).outcomes.transpose(2, 0, 1)
    stride, start = scenarios.codes.T
    assert x == pytest.approx(start + np.outer([3, 4, 5, 6], stride))
    assert effort[:, 0].tolist() == [3, 4, 5, 6]
    assert (wind == wind[0]).all()
    assert not runner.spec.transferable


def test_a_state_is_a_value():
    model, scenario = walk(), {"stride": 2.0, "start": 1.0}
    state, _ = model.step(model.reset(scenario, np.random.default_rng(0)), 1, scenario, np.random.default_rng(1))
    twins = state, state, copy.deepcopy(state), pickle.loads(pickle.dumps(state))
    assert [model.step(each, 2, scenario, np.random.default_rng(2))[1]["x"] for each in twins] == [7] * 4


def test_an_environment_that_does_not_repeat_is_refused():
    model, scenario = walk(), {"stride": 2.0, "start": 1.0}
    state = replace(model.reset(scenario, np.random.default_rng(0)), observation=(5.0,), spare=[])
    with pytest.raises(Exception, match="did not repeat an episode"):
        model.step(state, 1, scenario, np.random.default_rng(0))


def test_box_actions_and_a_constructors_argument():
    model = wp.from_gymnasium("Pendulum-v1", uncertainties={"g": wp.Real(0, 10)}, arguments=["g"], horizon=2)
    runner = Runner(model, 1)
    seen = runner.run(
        plans(np.full((1, 2, 1), 0.5)), futures := sample(runner.spec, 5, 1), ["observations"]
    ).observations[0]
    speeding = (1.5 * futures.codes[:, 0] * seen[:, 0, 1] + 3 * 0.5) * 0.05
    assert seen[:, 1, 2] - seen[:, 0, 2] == pytest.approx(speeding, abs=1e-5)
    assert model.actions.bounds() == (-2, 2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: wp.from_gymnasium("CartPole-v1", uncertainties={"lenght": wp.Real(0, 1)}), "did you mean 'length'"),
        (lambda: wp.from_gymnasium("CartPol-v1"), "Did you mean"),
        (lambda: wp.from_gymnasium(Walk()), "a function that makes one"),
        (lambda: walk(horizon=None), "give horizon="),
        (
            lambda: Runner(walk(uncertainties={"x": wp.Real(1, 2)}, arguments=(), outcomes=None)),
            "overwrites 'x' in reset",
        ),
    ],
)
def test_mistakes_get_one_line(make, message):
    with pytest.raises(wp.WaypostError, match=message):
        make()
