"""Small models whose fronts can be worked out without a search."""

import math
from itertools import product

import numpy as np

import waypost as wp
from waypost.simulation.method import Checkpoint, Task
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import sample
from waypost.study.settings import parse_method

COSTS = {"wait": 0.0, "patch": 1.0, "raise": 3.7, "rebuild": 8.3}
HEIGHTS = {"wait": 0.0, "patch": 0.4, "raise": 1.1, "rebuild": 3.0}


class Dike(wp.Model):
    """Build against a rising sea. Later work costs less, but leaves the earlier years exposed."""

    horizon = 4
    uncertainties = {"rise": wp.Real(0.5, 1.5)}
    actions = wp.Choice(list(COSTS))
    idle = "wait"
    outcomes = {
        "cost, total": wp.Minimize(),
        "safety": wp.Maximize(over_time="mean"),
        "height": wp.Info(over_time="last"),
    }

    def reset(self, scenario, rng):
        return 0, 0.0, 0.0

    def observe(self, state):
        return {"freeboard": state[1] - state[2]}

    def step(self, state, action, scenario, rng):
        t, height, sea = state[0], state[1] + HEIGHTS[action], state[2] + scenario["rise"]
        safety = 1 / (1 + math.exp(sea - height))
        return (t + 1, height, sea), {"cost, total": COSTS[action] * 0.83**t, "safety": safety, "height": height}


def every_dike(rises):
    """The runs [S, K] of every plan, by a plain loop."""
    runs = {}
    for plan in product(COSTS, repeat=Dike.horizon):
        heights = np.cumsum([HEIGHTS[action] for action in plan])
        cost = sum(COSTS[action] * 0.83**t for t, action in enumerate(plan))
        safety = (1 / (1 + np.exp(np.outer(rises, [1, 2, 3, 4]) - heights))).mean(1)
        runs[plan] = np.column_stack([np.full(len(rises), cost), safety, np.full(len(rises), heights[-1])])
    return runs


def undominated(costs):
    """The keys of a mapping whose costs no other's dominate, by comparing every pair."""
    rows = np.array(list(costs.values()))
    return {key for key, row in costs.items() if not ((rows <= row).all(1) & (rows < row).any(1)).any()}


def schaffer(calls=None):
    """Two bowls, in a real, a whole number and a choice. The front has n = 3, kind = 30 and x from 0 to 2."""

    def bowls(x, n, kind):
        if calls is not None:
            calls.append((x, n, kind))
        miss = abs(n - 3) + (kind != 30)
        return {"near": x**2 + miss, "far": -((x - 2) ** 2) - miss}

    levers = {"x": wp.Real(-5, 5), "n": wp.Integer(-10, 10), "kind": wp.Choice([10, 20, 30])}
    return wp.from_function(bowls, levers=levers, outcomes={"near": wp.Minimize(), "far": wp.Maximize()})


def task_for(model, train=5, seed=1, folder=None, workers=1, **parts):
    runner = Runner(model, workers)
    scenarios = sample(runner.spec, train, seed, "train")
    return Task(runner, scenarios, scenarios, seed, checkpoint=Checkpoint(folder), **parts)


def search(task, use, **settings):
    method = parse_method({"use": use, **settings})
    method.check(task.spec, {})
    return method.solve(task)


def plans_of(solution):
    return [tuple(solution.spec.actions[int(code)] for code in plan[:, 0]) for plan in solution.policy.arrays["plan"]]
