"""A small study with every kind of result, awkward names, and answers that can be worked out by hand."""

import waypost as wp

SCRIPT, QUOTED = "</script><script>alert(1)</script>", '<b>R&D</b>, "now" %{x}'
HARM = "<img src=x onerror=alert(2)>"


class Flood(wp.Model):
    """Each of 3 steps costs the wall's height, and the rain does damage by as much as it tops the wall.

    So a wall of height h costs 3h, and leaves damage of 3 max(rain - h, 0).
    """

    horizon = 3
    dates = (2030, 2040, 2050)
    notes = ("The forecasts date from <2020>.",)
    uncertainties = {
        "rain": wp.Real(0, 4, train=(0, 3), unit="m"),
        QUOTED: wp.Choice(["<i>", "a,b"]),
        "luck": wp.Real(0, 1),
    }
    actions = wp.Choice(["none", SCRIPT, "high"])
    idle = "none"
    outcomes = {"damage": wp.Minimize(unit="$M"), "cost": wp.Minimize(unit="$M"), HARM: wp.Maximize(unit="<u>")}

    def __init__(self, coarse=False):
        self.coarse = coarse

    def reset(self, scenario, rng):
        return 0.0

    def observe(self, state):
        return {"gauge": state}

    def step(self, state, action, scenario, rng):
        height = self.actions.options.index(action)
        return scenario["rain"], {"damage": max(scenario["rain"] - height, 0), "cost": height, HARM: 1.0}


def full_study(folder):
    weights = {"damage": 3, "cost": 1}
    study = {
        "model": f"{__file__}:Flood",
        "title": f"Floods {SCRIPT}",
        "training_options": {"coarse": True},
        "scenarios": {"train": 20, "validation": 40, "test": 300, "front": 100},
        "methods": {
            "nothing": {"use": "fixed"},
            "plans": {"use": "borg", "evaluations": 24, "population": 4, "seeds": 2, "robustness": "cvar(20)"},
            QUOTED: {"use": "lookahead", "follow": "plans", "weights": weights, "candidates": 20, "samples": 4},
            "rules": {"use": "signposts", "agent": QUOTED, "scenarios": 30},
            "tips": {"use": "tipping-points", "limits": "damage <= 0.5"},
        },
        "screen": {"samples": 32},
        "discover": {SCRIPT: {"method": "nothing", "fails": "damage > 9"}},
        "advice": {"enabled": False},
    }
    return wp.run(study, folder, quiet=True, workers=1)
