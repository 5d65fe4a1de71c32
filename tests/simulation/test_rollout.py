from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from toy_models import Reservoir, plain_run

import waypost as wp
from waypost.simulation.graph import Graph
from waypost.simulation.host import PrefixCache
from waypost.simulation.policy import Policy
from waypost.simulation.rules.chance import RandomActions
from waypost.simulation.rules.plan import plans
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import from_values, sample

CHANCE = Policy(RandomActions(), {"salt": np.array([1, 2], np.uint32)}, ["a", "b"])


class Draining(Reservoir):
    def done(self, state):
        return state < 3


@pytest.mark.parametrize("model", [Reservoir(), Draining()])
@pytest.mark.parametrize("cache", [10**9, 5000])
def test_shared_prefixes_match_the_plain_loop(model, cache):
    runner, rng = Runner(model, 1), np.random.default_rng(0)
    runner._cache = PrefixCache(cache)
    scenarios = sample(runner.spec, 5, 3)
    for _ in range(3):
        codes = rng.integers(0, 2, (12, 6, 1))
        runs = runner.run(plans(codes), scenarios, remember=True)
        for p, s in np.ndindex(12, 5):
            plan = [model.actions.options[code] for code in codes[p, :, 0]]
            steps = plain_run(model, plan, scenarios.table().iloc[s].to_dict(), 3, scenarios.noise[s])
            expected = sum(each["cost"] for each in steps), np.mean([each["supply"] for each in steps])
            assert (*runs.outcomes[p, s], runs.steps[p, s]) == pytest.approx((*expected, len(steps)))


def test_each_prefix_is_simulated_once():
    runner = Runner(Reservoir(), 1)
    scenarios, every = sample(runner.spec, 3, 1), np.array(list(np.ndindex(*[2] * 6)))[..., None]
    runner.run(plans(every[::2]), scenarios, remember=True)
    runner.run(plans(every[1::2]), scenarios, remember=True)
    assert runner.steps == 3 * (2 + 4 + 8 + 16 + 32 + 64)


def clock(base):
    class Clock(base):
        horizon = 4
        dates = [2000, 2001, 2003, 2006, 2010]
        uncertainties = {"end": wp.Integer(1, 9)}
        actions = wp.Choice(["a", "b", "c"])
        idle = "b"
        outcomes = {how: wp.Info(over_time=how) for how in ("sum", "mean", "share", "last", "min", "max")}

        def reset(self, scenario, rng):
            return 0, scenario["end"]

        def step(self, state, action, scenario, rng):
            return (state[0] + 1, state[1]), dict.fromkeys(self.outcomes, (state[0] - 1) ** 2 + 1)

        def done(self, state):
            return state[0] >= state[1]

        def allowed(self, state):
            flags = [state[0] != 1, state[0] != 2, state[0] != 2]
            return flags if base is wp.JaxModel else [name for name, on in zip("abc", flags, strict=True) if on]

    return Runner(Clock(), 1)


@pytest.mark.parametrize("base", [wp.Model, wp.JaxModel])
def test_both_drivers_combine_steps_and_limit_actions_as_declared(base):
    runner = clock(base)
    scenarios = from_values(runner.spec, pd.DataFrame({"end": [9, 2]}), 1)
    runs = runner.run(plans(np.repeat([[[0]], [[2]]], 4, 1)), scenarios, ("actions", "gains", "series"))
    # The values are 2, 1, 2, 5 and the lengths 1, 2, 3, 4.
    assert runs.outcomes[0] == pytest.approx(np.array([[10, 3, 3, 5, 1, 5], [3, 4 / 3, 0.4, 1, 1, 2]]))
    assert runs.gains.sum(2) == pytest.approx(runs.outcomes)
    assert runs.series[0, 1, :, 0] == pytest.approx([2, 1, np.nan, np.nan], nan_ok=True)
    assert runs.actions[:, 0, :, 0].tolist() == [[0, 1, 0, 0], [2, 2, 0, 2]]


def test_random_actions_are_even_and_the_same_in_both_drivers():
    runners = clock(wp.Model), clock(wp.JaxModel)
    host, scan = (each.run(CHANCE, sample(each.spec, 1500, 1, vary=[]), ("actions",)).actions for each in runners)
    assert (host == scan).all()
    assert np.bincount(host[:, :, 0, 0].astype(int).ravel()) / 3000 == pytest.approx([1 / 3] * 3, abs=0.03)
    assert (host[0, :, 0] == host[1, :, 0]).mean() == pytest.approx(1 / 3, abs=0.04)


def test_a_policy_keeps_to_its_graph(tmp_path):
    routes = np.unique(np.random.default_rng(1).integers(0, 2, (5, 6)), axis=0)
    graph, runner = Graph.prefix_tree(routes, 2), Runner(Reservoir(), 1)
    replace(CHANCE, graph=graph).save(tmp_path)
    taken = runner.run(Policy.load(tmp_path), sample(runner.spec, 200, 1), ("actions",)).actions
    assert np.unique(taken.reshape(-1, 6), axis=0).tolist() == graph.routes().tolist() == routes.tolist()


def test_finer_periods_are_reported_and_averaged():
    class Years(wp.Model):
        horizon, dates, periods = 2, [2020, 2022, 2025], [[2020, 2021], [2022, 2023, 2024]]
        outcomes = {"year": wp.Info(over_time="mean"), "count": wp.Info()}

        def reset(self, scenario, rng):
            return 0

        def step(self, state, action, scenario, rng):
            return state + 1, [{"year": year, "count": 1} for year in self.periods[state]]

    assert wp.simulate(Years, None, "nominal").iloc[0].tolist() == [2022, 5]
    series = wp.simulate(Years, None, "nominal", series=True)
    assert series["period"].astype(int).tolist() == series["year"].tolist() == list(range(2020, 2025))
