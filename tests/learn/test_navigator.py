from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from toy_learn import Omen, Shop, map_of, omen_gain, task_for, unseen

from waypost.learn.methods import DqnUrbe, Epopt, RobustDqn
from waypost.learn.navigator import FEW_ROUTES, Junctions, some_routes, worth_keeping
from waypost.simulation.graph import OFF, Graph

QUICK = {"use": "", "follow": "map", "hidden": [32], "episodes": 900, "updates": 1500}


def following(model, routes, graph=None, **more):
    task = task_for(model, **more)
    return replace(task, earlier={"map": map_of(task, routes, graph)})


def lattice(steps, actions):
    """The graph in which every line meets every other at each step."""
    return Graph(np.array([[t + 1] * actions for t in range(steps)] + [[OFF] * actions], np.int32))


def test_the_agent_keeps_the_junction_open_although_that_line_is_no_single_pathways_best():
    routes = [[0, 0, 0], [1, 0, 1], [1, 0, 2]]
    task = following(Omen(), routes, train=100)
    policy = RobustDqn(reward="pay", **QUICK).solve(task).policy
    assert omen_gain(task, policy) == pytest.approx(0.8, abs=0.03)
    assert np.unique(unseen(task, policy, 50, ("actions",)).actions[0, ..., 0], axis=0).tolist() == routes[1:]


def test_it_learns_on_a_map_whose_lines_rejoin():
    task = following(Omen(), [[0, 0, 0]], lattice(3, 3), train=100)
    assert omen_gain(task, RobustDqn(reward="pay", mix=True, **QUICK).solve(task).policy) == pytest.approx(
        0.8, abs=0.03
    )


@pytest.mark.parametrize(
    "method",
    [
        RobustDqn(reward="pay", **QUICK | {"updates": 1, "episodes": 1}),
        DqnUrbe(reward="pay", **QUICK | {"updates": 1, "episodes": 1}),
        Epopt(use="", reward="pay", follow="map", iterations=1, warm_up=0, episodes=2),
    ],
    ids=["dqn", "urbe", "epopt"],
)
def test_an_agent_that_has_learnt_nothing_still_validates_as_well_as_the_best_pathway(method):
    task = following(Omen(shown=0), [[0, 1, 1], [0, 1, 2], [2, 2, 0], [2, 2, 1]], train=3)
    agent, pathways = (
        task.runner.run(policy, task.validation).outcomes[..., 0]
        for policy in (method.solve(task).policy, task.earlier["map"].policy)
    )
    assert method.judge(agent) >= max(map(method.judge, pathways))


@pytest.mark.parametrize("routes", [[[2, 2, 2, 2, 2]], [[2, 2, 2, 2, 2], [2, 0, 2, 2, 2], [2, 2, 0, 1, 0]]])
def test_the_models_own_limits_hold_where_they_push_the_agent_off_the_map(routes):
    task = following(Shop(), routes)
    runs = unseen(
        task, RobustDqn(reward="profit", **QUICK).solve(task).policy, 200, ("observations", "actions", "nodes")
    )
    assert (runs.nodes == OFF).any()
    assert (runs.observations + runs.actions).max() <= 3


def test_routes_are_all_found_or_else_sampled_without_repeats():
    rng, graph = np.random.default_rng(0), lattice(4, 3)
    every = some_routes(graph, np.array([2, 1, 0, 1]), 100, rng)
    assert every[0].tolist() == [2, 1, 0, 1]
    assert sorted(map(tuple, every)) == list(product(range(3), repeat=4))
    assert len(np.unique(some_routes(lattice(40, 3), np.zeros(40, int), 50, rng), axis=0)) == 50


@pytest.mark.parametrize("seed", range(5))
def test_a_lines_return_is_that_of_the_route_the_agent_would_finish(seed):
    rng = np.random.default_rng(seed)
    routes = np.unique(rng.integers(3, size=(12, 4)), axis=0)
    junctions = Junctions.of(routes, 3)
    edges = {tuple(route[: t + 1]): rng.normal() for route in routes for t in range(4)}
    rewards = np.array([[[edges[tuple(route[: t + 1])] for t in range(4)]] for route in routes])
    liking = {edge: rng.normal() for edge in edges}
    prefixes = [tuple(routes[members.argmax(), :t]) for t, members in zip(*junctions[:2], strict=True)]
    scores = np.array([[[liking.get((*prefix, action), -np.inf) for action in range(3)]] for prefix in prefixes])

    def earned(edge):
        onward = [each for each in edges if each[:-1] == edge]
        return edges[edge] + (earned(max(onward, key=liking.get)) if onward else 0)

    for prefix, returns in zip(prefixes, junctions.returns(rewards, scores)[:, 0], strict=True):
        for action in (action for action in range(3) if (*prefix, action) in edges):
            assert returns[action] == pytest.approx(earned((*prefix, action)), abs=1e-5)


def test_every_route_that_alone_wins_a_fair_share_of_the_scenarios_is_kept():
    rewards = np.zeros((100, 18))
    rewards[np.arange(50, 68), np.arange(18)] = 1
    assert sorted(worth_keeping(rewards)) == [0, *range(50, 68)]
    assert len(worth_keeping(np.zeros((100, 18)))) == FEW_ROUTES


@pytest.mark.parametrize(("lead", "better"), [(0.09, False), (0.11, True)])
def test_a_lead_within_one_standard_error_does_not_count(lead, better):
    from waypost.learn.training import clearly_better

    pathway = np.random.default_rng(0).normal(size=(1, 100))
    assert clearly_better(pathway + lead + np.resize([1, -1], 100), pathway, np.mean) is better
