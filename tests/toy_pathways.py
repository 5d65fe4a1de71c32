"""Small models whose best pathways are known."""

import numpy as np

import waypost as wp
from waypost.simulation.graph import Graph
from waypost.simulation.method import Solution
from waypost.simulation.rules.plan import plans

WAIT, DAM, LEVEE = range(3)


class Omen(wp.Model):
    """The rain is evenly spread from 0 to 100, and the gauge shows it after the first step.

    In the last step a dam earns 10 if the rain is below 50, and a levee 10 if it is not. Building earlier costs 1 a
    step. So the best fixed plan earns 5 on average, the best adaptive one earns 10, and adapting is worth 5.
    """

    horizon = 3
    dates = (2030, 2040, 2050)
    uncertainties = {"rain": wp.Real(0, 100), "luck": wp.Real(0, 1)}
    actions = wp.Choice(["wait", "dam", "levee"])
    idle = "wait"
    outcomes = {"benefit": wp.Maximize(unit="$M"), "cost": wp.Minimize(unit="$M")}

    def reset(self, scenario, rng):
        return 0, 0.0, 0.0

    def observe(self, state):
        return {"gauge": state[1], "gossip": state[2]}

    def step(self, state, action, scenario, rng):
        last, right = state[0] == 2, "dam" if scenario["rain"] < 50 else "levee"
        outcomes = {"benefit": 10.0 * (last and action == right), "cost": float(not last and action != "wait")}
        return (state[0] + 1, scenario["rain"], scenario["luck"]), outcomes


BOTH = {"benefit": 1, "cost": 1}


class Ladder(wp.Model):
    """Each action gives and costs a tabled amount at each step, and the sea rises steadily against it."""

    uncertainties = {"rise": wp.Real(0.5, 1.5)}
    outcomes = {"safety": wp.Maximize(), "cost": wp.Minimize(), "flood": wp.Info(over_time="max")}

    def __init__(self, actions=4, horizon=4, names=None):
        self.actions, self.horizon = wp.Choice(names or [f"wall-{i}" for i in range(actions)]), horizon
        self.safety = np.random.default_rng(5).random((horizon, len(self.actions.options))).cumsum(1)

    def reset(self, scenario, rng):
        return 0

    def observe(self, state):
        return {"years": state}

    def step(self, state, action, scenario, rng):
        height = self.actions.options.index(action)
        safety, flood = self.safety[state, height] * scenario["rise"], scenario["rise"] * (state + 1) - 2 * height
        return state + 1, {"safety": safety, "cost": height**1.3 / (1 + state / self.horizon), "flood": flood}


def map_of(model, routes):
    """These routes as a solution that others can follow."""
    spec, routes = model.simulator().spec, np.array(routes)
    policy = plans(routes[..., None])
    assert len(Graph.prefix_tree(routes, len(spec.actions)).routes()) == len(routes)
    return Solution(spec=spec, policy=policy, seeds=[1] * len(routes))


def solved(model, use, **settings):
    return wp.solve(model, use, **{"train": 20, "validation": 100, "workers": 1, "quiet": True} | settings)


def mean_reward(model, solution, scenarios=200):
    runs = wp.simulate(model, solution, scenarios, seed=9, workers=1)
    return (runs["benefit"] - runs["cost"]).mean()


FORK = [[WAIT, WAIT, DAM], [WAIT, WAIT, LEVEE], [DAM, DAM, DAM]]
