"""Each operator's children against the distribution that its paper gives."""

import numpy as np
import pytest

import waypost as wp
from waypost.search import operators as op
from waypost.search.variables import Variables

N = 20_000
MIXED = [wp.Real(-1, 3), wp.Integer(2, 6), wp.Choice(list("abcdef")), wp.Real(1e-3, 10, log=True), wp.Real(1, 1)]
EVERY = [op.SBX, op.DE, op.PCX, op.SPX, op.UNDX, op.UM, op.MIX, op.SPLICE, op.STRETCH]


def reals(count):
    return Variables([wp.Real(0, 1)] * count)


def children(make, parents):
    parents = np.array(parents, float)
    return make(np.random.default_rng(1), reals(parents.shape[1]), np.repeat(parents[:, None], N, 1))


@pytest.mark.parametrize("operator", EVERY, ids=lambda operator: operator.name)
@pytest.mark.parametrize("steps", [1, 3])
def test_children_of_mixed_genes_are_valid_and_new(operator, steps):
    rng, variables = np.random.default_rng(1), Variables(MIXED, steps)
    parents = variables.sample(rng, operator.parents * 200).reshape(operator.parents, 200, -1)
    genes = operator(rng, variables, parents)
    codes = variables.codes(genes)
    for space, column in zip(MIXED * steps, codes.T, strict=True):
        assert all(space.encode(space.decode(code)) == code for code in column)
    np.testing.assert_allclose(variables.genes(codes), genes, atol=1e-12)
    assert (genes != parents[0]).any(1).mean() > 0.4


@pytest.mark.parametrize("operator", [op.PCX, op.SPX, op.UNDX, op.MIX], ids=lambda operator: operator.name)
def test_crossing_two_names_never_gives_the_one_between(operator):
    rng, variables = np.random.default_rng(1), Variables([wp.Real(0, 1), wp.Choice(list("abc"))])
    codes = np.column_stack([rng.random(operator.parents * 500), rng.choice([0, 2], operator.parents * 500)])
    genes = operator(rng, variables, variables.genes(codes).reshape(operator.parents, 500, 2))
    assert set(variables.codes(genes)[:, 1]) == {0, 2}


def test_a_name_mutates_to_any_other_and_a_whole_number_to_a_near_one():
    rng, variables = np.random.default_rng(1), Variables([wp.Choice(list("abcde")), wp.Integer(0, 4)])
    codes = variables.codes(op.nudge(rng, variables, variables.genes(np.zeros((N, 2)))))
    assert ((codes != 0).sum(1) == 1).all()
    names, numbers = (np.bincount(column.astype(int), minlength=5)[1:] / N for column in codes.T)
    np.testing.assert_allclose(names, 1 / 8, atol=0.01)
    assert numbers[0] > 0.48


def test_sbx_spread_follows_its_polynomial():
    genes = children(op.sbx, [[0.4], [0.6]])[:, 0]
    spread = np.abs(genes[genes != 0.4] - 0.5) / 0.1
    assert len(spread) / N == pytest.approx(0.5, abs=0.02)
    for beta, below in [(0.9, 0.9**16 / 2), (1, 0.5), (1.1, 1 - 1.1**-16 / 2)]:
        assert (spread < beta).mean() == pytest.approx(below, abs=0.015)


def test_polynomial_mutation_has_its_rate_and_size():
    steps = np.abs(op.polynomial(np.random.default_rng(1), reals(10), np.full((N, 10), 0.5)) - 0.5)
    assert (steps > 0).mean() == pytest.approx(0.1, abs=0.005)
    assert steps[steps > 0].mean() == pytest.approx(1 / 22, rel=0.03)


def test_de_adds_half_a_difference_to_some_genes():
    genes = children(op.de, np.tile([[0], [0.5], [0.75], [0.25]], 10))
    assert set(genes.flat) == {0, 0.75} and (genes > 0).any(1).all()
    assert (genes > 0).mean() == pytest.approx(0.1 + 0.9 / 10, abs=0.005)


def test_pcx_is_centred_on_the_first_parent():
    genes = children(op.pcx, [[2, 0, 0], [-1, 3, 0], [-1, -3, 0]])
    np.testing.assert_allclose(genes.mean(0), [2, 0, 0], atol=0.01)
    np.testing.assert_allclose(genes.std(0), [0.1 * 2, 0.1 * 3, 0], atol=0.01)


def test_spx_is_even_over_the_expanded_simplex():
    genes = children(op.spx, [[0], [1]])
    np.testing.assert_allclose(np.quantile(genes, [0, 0.25, 0.5, 1]), [-1, -0.25, 0.5, 2], atol=0.03)


def test_undx_spreads_along_the_parents_and_by_the_last_across_them():
    genes = children(op.undx, [[2, 0, 0, 0], [-2, 0, 0, 0], [7, 3, 4, 0]])
    np.testing.assert_allclose(genes.mean(0), 0, atol=0.03)
    np.testing.assert_allclose(genes.std(0), [0.5 * 2, *[5 * 0.35 / 4**0.5] * 3], rtol=0.03)


def test_a_splice_takes_one_run_of_whole_steps():
    variables = Variables([wp.Real(0, 1)] * 2, 6)
    genes = op.splice(np.random.default_rng(1), variables, np.stack([np.zeros((2000, 12)), np.ones((2000, 12))]))
    steps = genes.reshape(-1, 6, 2)
    assert (steps[..., 0] == steps[..., 1]).all()
    runs = {(*[0] * start, *[1] * (end - start), *[0] * (6 - end)) for end in range(7) for start in range(end)}
    assert set(map(tuple, steps[..., 0])) == runs
