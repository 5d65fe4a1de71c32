"""The parts of ε-NSGA-II and Borg, and both on problems with known fronts."""

import math
import random

import numpy as np
import pytest
from toy_search import Dike, schaffer, search, task_for

import waypost as wp
from waypost.analysis.fronts import hypervolume
from waypost.search import borg, nsga2
from waypost.search.archive import Archive, Members
from waypost.search.forecast import promising
from waypost.search.goals import Goals
from waypost.search.run import stalled

evolutions = pytest.mark.parametrize("use", ["eps-nsga2", "borg"])


def members(costs, violation=0.0, genes=None):
    costs = np.array(costs, float)
    count = len(costs)
    return Members(costs if genes is None else genes, costs, costs, np.zeros(count) + violation, np.arange(count))


def zdt1(x):
    g = 1 + 9 * sum(x[1:]) / (len(x) - 1)
    return x[0], g - math.sqrt(x[0] * g)


def zdt1_volume(use, seed=1):
    model = wp.from_function(
        lambda **x: dict(zip("ab", zdt1(list(x.values())), strict=True)),
        levers={f"x{i}": wp.Real(0, 1) for i in range(30)},
        outcomes=dict.fromkeys("ab", wp.Minimize()),
    )
    settings = {"epsilons": dict.fromkeys("ab", 0.01), "reference": dict.fromkeys("ab", 1.1)}
    return search(task_for(model, 1, seed), use, **settings).facts["hypervolume"]


@evolutions
def test_zdt1_comes_close_to_its_true_front(use):
    assert 0.98 < zdt1_volume(use) / (1.1**2 - 1 / 3) < 1


@pytest.mark.slow
@evolutions
def test_zdt1_beside_platypus(use):
    platypus = pytest.importorskip("platypus")
    random.seed(1)
    peer = platypus.EpsNSGAII(platypus.ZDT1(), epsilons=[0.01])
    peer.run(10_000)
    theirs = hypervolume([each.objectives[:] for each in peer.result], [-1, -1], [1.1, 1.1])
    assert np.median([zdt1_volume(use, seed) for seed in (1, 2, 3)]) >= theirs


def test_nsga2_orders_by_violation_rank_and_crowding():
    costs = [[1, 9], [0, 0], [2, 2], [0, 10], [10, 0], [3, 3], [9, 1], [0, 0]]
    population = members(costs, np.array([0, 2, 0, 0, 0, 0, 0, 1]))
    assert nsga2.best_first(population).tolist() == [3, 4, 2, 0, 6, 5, 7, 1]
    distances = nsga2.crowding(np.array([[0, 10], [1, 9], [2, 2], [10, 0], [5, 5.0]]), np.array([0, 0, 0, 0, 1]))
    np.testing.assert_allclose(distances, [np.inf, 0.2 + 0.8, 0.9 + 0.9, np.inf, np.inf])


@pytest.mark.parametrize(("use", "module"), [("eps-nsga2", nsga2), ("borg", borg)])
def test_a_restart_keeps_the_archive_and_refills_to_four_times_its_size(use, module, monkeypatch):
    restart, sizes = module.restart, []

    def watched(run, size):
        kept = run.archive.members.genes
        population = restart(run, size)
        np.testing.assert_array_equal(population.genes[: len(kept)], kept)
        sizes.append((len(population), max(10, 4 * len(kept))))
        return population

    monkeypatch.setattr(module, "restart", watched)
    search(task_for(schaffer(), 1), use, population=10, evaluations=1200, epsilons={"near": 0.2, "far": 0.2})
    assert len(sizes) >= 2 and all(size == suits for size, suits in sizes[:-1]) and sizes[-1][1] > 30


def test_an_operators_chance_is_its_archive_members_plus_one():
    np.testing.assert_allclose(borg.operator_chances(np.array([-1, 0, 0, 2]), 3), [3 / 6, 1 / 6, 2 / 6])


@pytest.mark.parametrize(("size", "entrants"), [(50, 2), (350, 7)])
def test_a_tournament_is_won_by_the_best_of_two_percent(size, entrants):
    winners = borg.tournaments(np.random.default_rng(1), members(np.arange(size)[:, None]), 20_000)
    assert (winners.mean() + 0.5) / size == pytest.approx(1 / (entrants + 1), rel=0.03)


def test_borg_admits_children_as_algorithm_1_does():
    def after(child):
        population = members([[0, 9], [5, 5], [9, 0]])
        return sorted(borg.admit(np.random.default_rng(1), population, members([child])).costs.tolist())

    assert after([4, 4]) == [[0, 9], [4, 4], [9, 0]]
    assert after([6, 6]) == [[0, 9], [5, 5], [9, 0]]
    assert [2, 7] in after([2, 7]) and len(after([2, 7])) == 3


def test_marascos_rule_needs_ten_generations_without_a_gain_of_two_percent():
    def means(*gains):
        return list(np.cumprod([[100, -50], *([1 - a, 1 + b] for a, b in gains)], axis=0))

    slow = [(0.019, 0.019)] * 10
    assert stalled(means(*slow)) and stalled(means((0.5, 0), *slow)) and stalled(means(*slow, (-0.3, 0)))
    assert not stalled(means(*slow[1:])) and not stalled(means((0, 0.021), *slow[1:]))
    assert stalled([np.zeros(2)] * 11)


def test_the_forecast_picks_the_best_of_plans_whose_effects_add_up():
    rng = np.random.default_rng(1)
    plans, effects = rng.integers(5, size=(700, 5)), rng.random((5, 5))
    costs = effects[np.arange(5), plans].sum(1, keepdims=True)
    known, archive = members(costs[:300], genes=plans[:300]), Archive(np.array([0.01]))
    archive.add(known)
    chosen = promising(plans[300:], 40, known, archive, Goals.of(Dike().declared(), ["cost, total"], "mean", []))
    assert chosen[:4].tolist() == [0, 1, 2, 3]
    assert len(set(chosen) & set(np.argsort(costs[300:, 0])[:36])) >= 31
