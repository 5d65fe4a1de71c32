"""Small problems whose best policies are known exactly."""

from functools import cache

import numpy as np

import waypost as wp
from waypost.simulation.method import Solution, Task
from waypost.simulation.rules.plan import plans
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import sample

SMALL = {"hidden": [32], "episodes": 2400, "updates": 3000, "learning_rate": 0.01}


def task_for(model, train=40, validation=100, seed=1, workers=1, **more):
    runner = Runner(model, workers)
    sets = sample(runner.spec, train, seed, "train"), sample(runner.spec, validation, seed, "validation")
    return Task(runner, *sets, seed, **more)


def unseen(task, policy, count=1000, record=()):
    return task.runner.run(policy, sample(task.spec, count, 99), record)


def map_of(task, routes, graph=None):
    policy = plans(np.array(routes, float)[..., None])
    policy = type(policy)(policy.rule, policy.arrays, policy.names, graph)
    return Solution(spec=task.spec, policy=policy, seeds=[1] * len(routes))


class Shop(wp.Model):
    """Order up to two items a day, for a demand of 0 or 2. The shelf holds three."""

    horizon = 5
    uncertainties = {"rent": wp.Real(0, 100)}
    actions = wp.Choice([0, 1, 2])
    idle = 0
    outcomes = {"profit": wp.Maximize()}

    def reset(self, scenario, rng):
        return 0

    def observe(self, stock):
        return {"stock": stock}

    def allowed(self, stock):
        return [order for order in (0, 1, 2) if stock + order <= 3]

    def step(self, stock, order, scenario, rng):
        left, profit = self.day(stock, order, 2 * (rng.random() < 0.5))
        return left, {"profit": profit - scenario["rent"]}

    @staticmethod
    def day(stock, order, demand):
        sold = min(stock + order, demand)
        return stock + order - sold, 4 * sold - 1.5 * order - 0.3 * (stock + order - sold)


def shop_q(t, stock, order, later):
    days = [Shop.day(stock, order, demand) for demand in (0, 2)]
    return np.mean([profit + (later(t + 1, left) if t < Shop.horizon - 1 else 0) for left, profit in days])


@cache
def shop_optimum(t=0, stock=0):
    """By dynamic programming, without the rent."""
    return max(shop_q(t, stock, order, shop_optimum) for order in Shop().allowed(stock))


def shop_value(choose, t=0, stock=0):
    """The exact mean profit of the policy `choose(t, stock)`."""
    return shop_q(t, stock, choose(t, stock), lambda t, stock: shop_value(choose, t, stock))


class Crossing(wp.Model):
    """Three ways over a river, paid for on the second step. The flood decides where each lands.

    The ford is best in the nominal flood, the ferry on average, and the bridge at worst and in the worst tenth.
    """

    horizon = 2
    uncertainties = {"flood": wp.Real(0, 1, nominal=0.1)}
    actions = wp.Choice(["ford", "ferry", "bridge"])
    outcomes = {"pay": wp.Maximize()}
    WAYS = {"ford": (0.4, 10, -6), "ferry": (0.8, 7, -3), "bridge": (1, 2, 2)}
    """The flood that each bears, its pay up to that flood, and its pay beyond."""

    def reset(self, scenario, rng):
        return None

    def observe(self, due):
        return {"due": due or 0}

    def step(self, due, way, scenario, rng):
        limit, good, bad = self.WAYS[way]
        return good if scenario["flood"] <= limit else bad, {"pay": due or 0}


def best_way(measure):
    """By enumeration over floods."""
    floods = np.linspace(0, 1, 1001)
    scores = {way: measure(np.where(floods <= limit, good, bad)) for way, (limit, good, bad) in Crossing.WAYS.items()}
    return max(scores, key=scores.get)


def first_actions(task, policy):
    taken = unseen(task, policy, 20, ("actions",)).actions[:, :, 0, 0]
    return {task.spec.actions[int(code)] for code in taken.ravel()}


class Omen(wp.Model):
    """After the first step a sign shows which of two bets will pay 1 on the last; the other loses 1. Waiting pays 0.2.

    The sign shows once, and is right 90% of the time, so that the best policy earns 0.8 where it can remember.
    """

    horizon = 3
    uncertainties = {"luck": wp.Real(0, 1), "truth": wp.Real(0, 1), "windfall": wp.Real(0, 50)}
    actions = wp.Choice(["wait", "low", "high"])
    idle = "wait"
    outcomes = {"pay": wp.Maximize()}

    def __init__(self, shown=2):
        self.shown = shown

    def reset(self, scenario, rng):
        return 0, 0

    def observe(self, state):
        return {"sign": state[1]}

    def step(self, state, action, scenario, rng):
        t, high = state[0] + 1, scenario["luck"] > 0.5
        sign = (1 if high else -1) * (1 if scenario["truth"] < 0.9 else -1)
        pay = 0.2 if action == "wait" else 1 if (action == "high") == high else -1
        return (t, sign * (t == self.shown)), {"pay": scenario["windfall"] + pay * (t == 3)}


def omen_gain(task, policy):
    runs, waiting = unseen(task, policy), unseen(task, plans(np.zeros((1, 3, 1))))
    return (runs.outcomes - waiting.outcomes).mean() + 0.2


class Tank(wp.JaxModel):
    """x' = x + push, at a cost of x'² + push²: a linear-quadratic regulator."""

    horizon = 3
    uncertainties = {"start": wp.Real(-1, 1)}
    actions = wp.Real(-1, 1)
    outcomes = {"error": wp.Minimize(), "effort": wp.Minimize()}

    def reset(self, scenario, rng):
        return scenario["start"]

    def observe(self, x):
        return {"x": x}

    def step(self, x, push, scenario, rng):
        return x + push, {"error": (x + push) ** 2, "effort": push**2}


def tank_optimum(error=1.0, effort=1.0):
    """The least mean cost, by Riccati's recursion."""
    later = 0.0
    for _ in range(Tank.horizon):
        later = (error + later) * effort / (error + later + effort)
    return later / 3
