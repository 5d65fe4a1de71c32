import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from toy_learn import Crossing, Shop, Tank

import waypost as wp


class Works(wp.Model):
    horizon = 4
    uncertainties = {"drift": wp.Real(0, 2, train=(0.5, 1))}
    outcomes = {
        "output": wp.Maximize(over_time="mean"),
        "peak": wp.Minimize(over_time="max"),
        "steps": wp.Info(),
    }

    def __init__(self, **actions):
        self.actions = actions

    def reset(self, scenario, rng):
        return 0.0

    def step(self, heat, action, scenario, rng):
        heat += action["crews"] * scenario["drift"] + rng.normal()
        return heat, {"output": action["crews"], "peak": heat, "steps": 1}

    def done(self, heat):
        return heat > 6


MIXED = Works(crews=wp.Integer(1, 3), pace=wp.Real(0, 1))
WHOLE = Works(crews=wp.Integer(1, 3), mode=wp.Choice(["a", "b"]))


@pytest.mark.parametrize(
    ("model", "settings", "space"),
    [
        (Shop(), {}, spaces.Discrete(3)),
        ("cartpole", {"reward": "reward"}, spaces.Discrete(3)),
        (Tank(), {}, spaces.Box(-1, 1, (1,))),
        (MIXED, {"grid": 4}, spaces.Discrete(12)),
        (MIXED, {"scenarios": 5}, spaces.Box(np.float32([1, 0]), np.float32([3, 1]))),
        (WHOLE, {}, spaces.MultiDiscrete([3, 2])),
    ],
)
@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
def test_it_passes_gymnasiums_checker(model, settings, space):
    environment = wp.to_gymnasium(model, **settings)
    check_env(environment)
    assert environment.action_space == space


def test_rewards_add_up_to_the_outcomes_of_the_same_simulation():
    environment = wp.to_gymnasium(WHOLE, weights={"output": 2, "peak": 1}, vector=True, scenarios=12, ranges="test")
    table = wp.simulate(WHOLE, {"crews": 2}, 12, workers=1)
    assert table.steps.min() < table.steps.max() == 4
    for row in table.itertuples():
        environment.reset(options={"scenario": row.Index})
        steps = [environment.step([1, 0]) for _ in range(int(row.steps))]
        np.testing.assert_allclose(sum(step[1] for step in steps), [2 * row.output, -row.peak])
        assert [step[2] for step in steps] == [False] * (len(steps) - 1) + [True]
        assert steps[-1][3] == (row.steps == 4)
        assert steps[-1][1] in environment.reward_space


def test_scenarios_come_from_the_ranges_asked_for_and_masks_from_the_model():
    for ranges, widest in (("train", 0.25), ("test", 1.25)):
        environment = wp.to_gymnasium(WHOLE, ranges=ranges)
        drifts = np.array([environment.reset(seed=seed)[1]["scenario"]["drift"] for seed in range(100)])
        assert 0.9 * widest < np.abs(drifts - 0.75).max() <= widest
    shop = wp.to_gymnasium(Shop())
    for seed in range(10):
        shop.reset(seed=seed, options={"scenario": {"rent": 0}})
        (stock, elapsed), *_, info = shop.step(2)
        assert (info["action_mask"].tolist(), elapsed) == ([1, 1, stock < 2], pytest.approx(0.2))


def test_misuse_gets_one_line():
    with pytest.raises(wp.InputError, match="did you mean 'pay'"):
        wp.to_gymnasium(Crossing(), reward="pays")
    environment = wp.to_gymnasium(Crossing())
    with pytest.raises(wp.InputError, match="call reset"):
        environment.step(0)
    environment.reset()
    with pytest.raises(wp.InputError, match=r"not in Discrete\(3\)"):
        environment.step(3)


@pytest.mark.slow
def test_stable_baselines_learns_the_best_mean():
    from stable_baselines3 import PPO

    environment = wp.to_gymnasium(Crossing())
    agent = PPO("MlpPolicy", environment, n_steps=256, seed=0, device="cpu").learn(3000)
    assert agent.predict(environment.reset()[0], deterministic=True)[0] == 1


@pytest.mark.slow
def test_mo_gymnasiums_wrappers_take_the_vector_reward():
    from mo_gymnasium.wrappers import LinearReward

    environment = LinearReward(wp.to_gymnasium(Tank(), vector=True), np.array([0.25, 0.75]))
    environment.reset(options={"scenario": {"start": 0.5}})
    assert environment.step(np.float32([0.5]))[1] == pytest.approx(-0.25 * 1 - 0.75 * 0.25)
