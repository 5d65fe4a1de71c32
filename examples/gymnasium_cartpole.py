"""Gymnasium's CartPole with an uncertain pole.

waypost simulate examples/gymnasium_cartpole.py --plan 0 --out runs.csv
python examples/gymnasium_cartpole.py
"""

import waypost as wp


def derive(env):
    """CartPole works these out once, in its constructor."""
    env.total_mass = env.masspole + env.masscart
    env.polemass_length = env.masspole * env.length


model = wp.from_gymnasium(
    "CartPole-v1",
    uncertainties={"length": wp.Real(0.2, 2, nominal=0.5, unit="m"), "masspole": wp.Real(0.05, 0.5, unit="kg")},
    derive=derive,
    horizon=40,
)

if __name__ == "__main__":
    runs = wp.simulate(model, plan=[0, 1] * 20, scenarios=300)
    print(wp.discover(runs, "reward < 30"))
