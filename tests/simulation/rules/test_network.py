from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest
from toy_learn import Shop, Tank, task_for

from waypost.simulation.policy import Policy, View
from waypost.simulation.rules.explorers import Sampling, Wandering
from waypost.simulation.rules.network import Network, forward


def random_policy(spec, rule, count=3):
    rng = np.random.default_rng(0)
    inputs = (1 + bool(rule.memory) * (len(spec.actions) or 1)) * (rule.memory + 1) + spec.horizon
    outputs = 1 if rule.continuous else len(spec.menu())
    shapes = {"centre": (spec.horizon, 1), "scale": (1,), "basis": (1, 1), "w0": (inputs, 16), "b0": (16,)}
    shapes |= {"w1": (16, outputs), "b1": (outputs,)}
    arrays = {name: rng.normal(size=(count, *shape)).astype(np.float32) for name, shape in shapes.items()}
    return Policy(rule, arrays | {"menu": np.tile(spec.menu(), (count, 1, 1))}, list("abc")[:count])


@pytest.mark.parametrize("model", [Shop(), Tank()], ids=["numpy", "jax"])
@pytest.mark.parametrize("memory", [0, 2])
def test_replayed_inputs_lead_to_the_actions_that_were_taken(model, memory):
    task = task_for(model)
    policy = random_policy(task.spec, Network(memory), 1)
    runs = task.runner.run(policy, task.train, ("observations", "actions", "allowed"))
    inputs = policy.rule.replayed(policy.arrays, task.spec, runs.observations[0], runs.actions[0])
    arrays = {name: array[0] for name, array in policy.arrays.items()}
    scores = np.maximum(inputs @ arrays["w0"] + arrays["b0"], 0) @ arrays["w1"] + arrays["b1"]
    scores = scores if runs.allowed is None else np.where(runs.allowed[0], scores, -np.inf)
    np.testing.assert_allclose(task.spec.menu()[scores.argmax(-1)], runs.actions[0], atol=1e-6)


def test_outputs_are_the_same_in_any_grid_and_in_jax():
    spec = task_for(Shop()).spec
    arrays = random_policy(spec, Network()).arrays
    inputs = np.random.default_rng(1).normal(size=(3, 50, 6)).astype(np.float32)
    whole = forward(np, arrays, inputs, None)[0]
    alone = forward(np, {name: array[1:2] for name, array in arrays.items()}, inputs[1:2, 7:8], None)[0]
    np.testing.assert_array_equal(whole[1:2, 7:8], alone)
    np.testing.assert_allclose(forward(jnp, arrays, inputs, None)[0], whole, atol=1e-4)


def test_continuous_levers_keep_to_their_ranges():
    task = task_for(Tank())
    actions = task.runner.run(random_policy(task.spec, Network(continuous=True)), task.train, ("actions",)).actions
    assert np.abs(actions).max() == 1


def constant_view(spec, t, count=20_000):
    keys = np.column_stack([np.ones(count), np.arange(count)]).astype(np.uint32)
    return View(np, spec, t, np.zeros((1, count, 1)), None, np.zeros((1, count), int), None, keys)


def test_a_sampling_explorer_draws_from_the_softmax():
    spec, chances = task_for(Shop()).spec, np.array([0.1, 0.2, 0.7])
    arrays = random_policy(spec, Network(), 1).arrays
    arrays = {**arrays, "w1": 0 * arrays["w1"], "b1": np.log(chances)[None], "salt": np.array([5])}
    actions, _ = Sampling().act(arrays, (), constant_view(spec, 0))
    np.testing.assert_allclose(np.bincount(actions.ravel().astype(int)) / actions.size, chances, atol=0.01)


def test_a_wandering_explorer_spends_its_share_of_steps_on_held_random_actions():
    spec = replace(task_for(Shop()).spec, dates=[""] * 100)
    arrays = {"centre": np.zeros((1, 1, 1)), "scale": np.ones((1, 1)), "menu": spec.menu()[None], "salt": np.array([5])}
    arrays |= {"w0": np.zeros((1, 2, 1)), "b0": np.zeros((1, 1)), "w1": np.zeros((1, 1, 3)), "b1": np.eye(3)[:1]}
    arrays["daring"], rule, taken = np.array([0.3]), Wandering(), []
    memory = rule.start(arrays, constant_view(spec, 0, 1000))
    for t in range(100):
        actions, memory = rule.act(arrays, memory, constant_view(spec, t, 1000))
        taken.append(actions.ravel())
    strayed = np.array(taken)[20:] != 0
    assert strayed.mean() == pytest.approx(0.3 * 2 / 3, abs=0.01)
    assert strayed[1:][strayed[:-1]].mean() > 0.6
