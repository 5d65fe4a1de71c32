"""Small models for the tests of the foundations."""

import numpy as np

import waypost as wp


class Reservoir(wp.Model):
    horizon = 6
    uncertainties = {
        "inflow": wp.Real(2, 8, nominal=5, train=(4, 6), unit="GL"),
        "pumps": wp.Integer(1, 4, nominal=2),
        "climate": wp.Choice(["wet", "dry"], nominal="wet"),
    }
    actions = wp.Choice(["hold", "release"])
    outcomes = {"cost": wp.Minimize(unit="$M"), "supply": wp.Maximize(over_time="mean")}

    def reset(self, scenario, rng):
        return 10.0

    def observe(self, state):
        return {"level": state}

    def step(self, state, action, scenario, rng):
        out = min(max(state, 0), 4.0 * scenario["pumps"]) if action == "release" else 0.0
        return state + rng.normal(scenario["inflow"], 1.0) - out, {"cost": 0.1 * out, "supply": out}


def plain_run(model, plan, scenario, seed, noise):
    """The obvious loop, with a fresh generator for each step. Returns each step's outcomes."""

    def rng(draw):
        return np.random.Generator(np.random.Philox(key=[seed, noise], counter=[0, 0, 0, draw]))

    state, steps = model.reset(scenario, rng(0)), []
    for t, action in enumerate(plan):
        state, outcomes = model.step(state, action, scenario, rng(t + 1))
        steps.append(outcomes)
        if model.done(state):
            break
    return steps


MODEL_FILE = """
import os, time
import waypost as wp
from rates import RATE

class Tank(wp.Model):
    horizon = 4
    uncertainties = {"inflow": wp.Real(2, 8), "kind": wp.Choice(["NA", "=1+1"])}
    actions = wp.Choice(["hold", "release", "flush"])
    outcomes = {"cost, total": wp.Minimize(), "supply": wp.Maximize()}

    def __init__(self, pause=0.0):
        self.pause = pause

    def reset(self, scenario, rng):
        return 10.0

    def observe(self, state):
        return {"level": state}

    def step(self, state, action, scenario, rng):
        if self.pause:
            time.sleep(self.pause)
        if os.path.exists("trouble") and scenario["inflow"] > 7.95 and action == "flush":
            raise ZeroDivisionError("the tank burst")
        out = min(max(state, 0), {"hold": 0, "release": 4, "flush": 9}[action])
        return state + rng.normal(scenario["inflow"], 1) - out, {"cost, total": RATE * out**2, "supply": out}
"""

STUDY_FILE = """
model = "tank.py:Tank"

[scenarios]
train = 8
validation = 8
test = 200

[advice]
enabled = false

[methods.nothing]
use = "fixed"

[methods.flush]
use = "fixed"
plan = "flush"

[methods."<b>Chance"]
use = "random"
seeds = 2
"""


def write_study(folder, more=""):
    (folder / "rates.py").write_text("RATE = 0.5\n")
    (folder / "tank.py").write_text(MODEL_FILE)
    (folder / "study.toml").write_text(STUDY_FILE + more)
    return folder / "study.toml"
