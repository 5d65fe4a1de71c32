import numpy as np
import pandas as pd
import pytest
from toy_pathways import BOTH, FORK, Omen, map_of, mean_reward, solved

import waypost as wp
from waypost.cases.lake import Lake
from waypost.simulation.policy import Policy


class Blind(Omen):
    def observe(self, state):
        return {"gossip": state[2]}


class Glimpse(Omen):
    """The gauge shows only in the second step, so it must be remembered."""

    def observe(self, state):
        return {"gauge": state[1] * (state[0] == 1)}


class Hint(Omen):
    """The gauge only says wet or dry, and is right four times in five. Following it earns 8."""

    def observe(self, state):
        return {"wet": (state[1] >= 50) == (state[2] < 0.8) and state[0] > 0}


@pytest.mark.parametrize("on_map", [False, True])
@pytest.mark.parametrize(("model", "worth"), [(Omen(), 10), (Glimpse(), 10), (Hint(), 8), (Blind(), 5)])
def test_it_earns_what_the_observations_are_worth(model, worth, on_map):
    settings = {"follow": map_of(model, FORK)} if on_map else {"candidates": 60, "samples": 16 if worth == 8 else 4}
    solution = solved(model, "lookahead", weights=BOTH, **settings)
    scenarios = pd.DataFrame([(rain, luck) for rain in (5, 25, 75, 95) for luck in np.arange(0.1, 1, 0.2)])
    assert mean_reward(model, solution, scenarios.set_axis(["rain", "luck"], axis=1)) == pytest.approx(worth)


class Upside(Omen):
    """The dam and the levee are swapped when `swapped`."""

    def __init__(self, swapped=False):
        self.swapped = swapped

    def step(self, state, action, scenario, rng):
        swap = {"dam": "levee", "levee": "dam"} if self.swapped else {}
        return super().step(state, swap.get(action, action), scenario, rng)


def test_in_a_study_it_plans_with_the_training_model(tmp_path):
    study = {
        "model": Upside,
        "training_options": {"swapped": True},
        "scenarios": {"train": 4, "validation": 4, "test": 4},
        "methods": {"look": {"use": "lookahead", "candidates": 40, "samples": 1, "weights": BOTH}},
        "advice": {"enabled": False},
    }
    results = wp.run(study, tmp_path, quiet=True, workers=1)
    assert results.means("train")["benefit"].item() >= 7.5
    assert results.means("test")["benefit"].item() <= 2.5


def test_on_the_lake_it_beats_every_constant_release_whatever_the_workers(tmp_path):
    model, weights = Lake("complex"), {"utility": 1, "reliability": 0.5}
    solution = solved(model, "lookahead", prior="test", candidates=512, weights=weights)
    solution.policy.save(tmp_path)
    runs = wp.simulate(model, solution, 32, workers=1)
    pd.testing.assert_frame_equal(runs, wp.simulate(model, Policy.load(tmp_path), 32, workers=2), check_exact=True)
    constants = [wp.simulate(model, release, 32, workers=1) for release in (0.02, 0.04, 0.06)]
    rewards = [(each[list(weights)].mean() * list(weights.values())).sum() for each in (runs, *constants)]
    assert rewards[0] > max(rewards[1:]) + 0.1
