import numpy as np
import pandas as pd
from toy_pathways import Omen

import waypost as wp
from waypost.pathways.futures import fresh
from waypost.simulation.method import Task
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import from_values, sample


class Narrow(Omen):
    uncertainties = {"rain": wp.Real(0, 100, train=(40, 60)), "luck": wp.Real(0, 1)}


def test_fresh_scenarios_keep_to_their_ranges_and_are_never_the_test():
    runner = Runner(Narrow())
    train, test = sample(runner.spec, 10, 1, "train", vary=["rain"]), sample(runner.spec, 50, 1)
    near, wide = (fresh(Task(runner, train, train, 1), 50, "lookahead", each) for each in ("train", "test"))
    assert 40 < near.codes[:, 0].min() < 41 and 59 < near.codes[:, 0].max() < 60
    assert set(near.codes[:, 1]) == {0.5}
    assert np.ptp(wide.codes[:, 0]) > 95
    assert not np.isin(wide.codes, test.codes).any() and not np.isin(wide.noise, test.noise).any()


def test_listed_training_scenarios_are_repeated():
    runner = Runner(Narrow())
    train = from_values(runner.spec, pd.DataFrame({"rain": [3, 97]}), 1, "train")
    assert fresh(Task(runner, train, train, 1), 4, "advice").codes[:, 0].tolist() == [3, 97, 3, 97]
