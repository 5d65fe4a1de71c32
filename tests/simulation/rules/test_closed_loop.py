"""Trees against their printed rules, and radial bases against their formula, in NumPy and in JAX."""

import numpy as np
import pytest

import waypost as wp
from waypost.search.encodings import Inputs, RadialBases, Trees
from waypost.simulation.policy import Policy
from waypost.simulation.rules.tree import Tree, pruned, rules
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import sample

INPUTS = Inputs((0, 1, 2), np.array([-1.0, 0, 1]), np.array([1.0, 2, 6]))


class Drift(wp.Model):
    horizon = 6
    uncertainties = {"speed": wp.Real(-0.3, 0.3)}
    actions = {"dose": wp.Real(0, 10), "crews": wp.Integer(1, 4), "mode": wp.Choice(["slow", "fast", "off"])}
    outcomes = {"cost": wp.Minimize()}

    def reset(self, scenario, rng):
        return 0.0123, 0.0456

    def observe(self, state):
        return {"place": state[0], "dosed": state[1]}

    def step(self, state, action, scenario, rng):
        return (state[0] + scenario["speed"], state[1] + action["dose"] / 17), {"cost": action["dose"]}


class JaxDrift(Drift, wp.JaxModel):
    pass


both = pytest.mark.parametrize("model", [Drift, JaxDrift])


def recorded(model, encode, genes=None):
    """Random policies of an encoding, with their inputs [P, S, T, 3] and actions [P, S, T, L]."""
    runner, rng = Runner(model(), 1), np.random.default_rng(1)
    encoding = encode(runner.spec)
    policy = encoding.policy(genes(encoding, rng) if genes else encoding.variables.sample(rng, 12))
    runs = runner.run(policy, sample(runner.spec, 4, 1), ["observations", "actions"])
    steps = np.broadcast_to(np.arange(1, 7), runs.actions.shape[:3])
    return runner.spec, policy, np.concatenate([runs.observations, steps[..., None]], -1), runs.actions


@both
def test_a_tree_does_what_its_printed_rules_say(model):
    spec, policy, inputs, actions = recorded(model, lambda spec: Trees(spec, INPUTS, 3))
    for p, text in enumerate(rules(spec, policy)):
        cases = [line.removeprefix("if ").replace("always", "True").split(": ") for line in text.splitlines()]
        for seen, action in zip(inputs[p].reshape(-1, 3), actions[p].reshape(-1, 3), strict=True):
            (said,) = [
                then for when, then in cases if eval(when, dict(zip(["place", "dosed", "step"], seen, strict=True)))
            ]
            levers = dict(part.split(" = ") for part in said.split(", "))
            np.testing.assert_allclose(action, spec.encode_action(levers), rtol=1e-6)


def test_needless_branches_are_pruned():
    spec = Runner(Drift()).spec
    low, high, never = [1, 1, 0], [2, 4, 1], [9, 2, 2]
    leaves = np.array([[low, never, high, high], [low] * 4], float)
    arrays = pruned(np.array([[0, 0, 1]] * 2), np.array([[0.5, 0.7, 3]] * 2), leaves)
    assert rules(spec, Policy(Tree((0, 1)), arrays, ["a", "b"])) == [
        "if place < 0.5: dose = 1, crews = 1, mode = slow\nif place >= 0.5: dose = 2, crews = 4, mode = fast",
        "always: dose = 1, crews = 1, mode = slow",
    ]
    assert arrays["threshold"].tolist() == [[0.5, 0, 0], [0, 0, 0]]
    leaves = np.array([[low, low, low, high], [low, high, high, high]], float)
    assert pruned(np.zeros((2, 3), int), np.array([[2, 1, 3]] * 2), leaves)["threshold"].tolist() == [
        [3, 0, 0],
        [1, 0, 0],
    ]


@both
@pytest.mark.parametrize("shape", ["cubic", "gaussian"])
def test_radial_bases_follow_their_formula(model, shape):
    _, policy, inputs, actions = recorded(model, lambda spec: RadialBases(spec, INPUTS, 2, shape))
    for p in range(len(policy)):
        own = {name: array[p] for name, array in policy.arrays.items()}
        z = (inputs[p, ..., None, :] - own["centres"]) / own["radii"]
        bases = (np.abs(z) ** 3).sum(-1) if shape == "cubic" else np.exp(-(z**2).sum(-1))
        outputs = own["constant"] + bases @ own["weights"]
        dose, crews = np.clip(10 * outputs[..., 0], 0, 10), np.clip(np.floor(1 + 4 * outputs[..., 1]), 1, 4)
        np.testing.assert_allclose(actions[p], np.stack([dose, crews, outputs[..., 2:].argmax(-1)], -1), atol=1e-3)


@pytest.mark.parametrize(
    "encode", [lambda spec: Trees(spec, INPUTS, 2), lambda spec: RadialBases(spec, INPUTS, 2, "cubic")]
)
def test_constant_policies_hold_their_action(encode):
    *_, actions = recorded(Drift, encode, lambda encoding, rng: encoding.constants(rng, 12))
    assert not np.ptp(actions, axis=(1, 2)).any()
    assert set(actions[:, 0, 0, 1]) == {1, 2, 3, 4} and set(actions[:, 0, 0, 2]) == {0, 1, 2}


def test_radial_bases_take_the_best_open_action():
    class Limited(Drift):
        actions = wp.Choice(["a", "b", "c"])

        def allowed(self, state):
            return ["a", "c"]

        def step(self, state, action, scenario, rng):
            return state, {"cost": 0}

    def genes(encoding, rng):
        return np.concatenate([np.full(len(encoding.variables) - 3, 0.5), [0.1, 0.9, 0.5]])[None]

    *_, actions = recorded(Limited, lambda spec: RadialBases(spec, INPUTS, 1, "cubic"), genes)
    assert (actions == 2).all()
