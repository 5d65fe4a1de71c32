"""Plans as the model lets them be taken."""

import numpy as np

from waypost.model.simulator import Simulator, World
from waypost.model.spaces import Floats
from waypost.simulation.rules.plan import plans
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import Scenarios

ACTIONS_AT_ONCE = 2_000_000


def as_taken(runner: Runner, codes: Floats, scenarios: Scenarios) -> Floats:
    """The plans [P, T, L], with each action that the model always refuses replaced by the one that it takes instead.

    Otherwise a dam that can be built once would show as built at every step.
    """
    if not (runner.spec.actions and _limits(runner.simulator.on_host, scenarios[:1])):
        return codes
    parts, height = [], max(1, ACTIONS_AT_ONCE // (len(scenarios) * runner.spec.horizon))
    for asked in np.split(codes, range(height, len(codes), height)):
        runs = runner.run(plans(asked), scenarios, ["actions"])
        live = (np.arange(runner.spec.horizon) < runs.steps[..., None])[..., None]
        low, high = runs.actions.min(1, where=live, initial=np.inf), runs.actions.max(1, where=live, initial=-np.inf)
        parts.append(np.where(low == high, low, asked))
    return np.concatenate(parts)


def _limits(simulator: Simulator, scenario: Scenarios) -> bool:
    first = simulator.reset(World(simulator.prepare(scenario.codes), scenario.keys))
    return simulator.allowed(tuple(leaf[None] for leaf in first)) is not None
