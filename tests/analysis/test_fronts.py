from itertools import product

import moocore
import numpy as np
import pytest

from waypost.analysis.fronts import hypervolume, non_dominated, reference_point


@pytest.mark.parametrize("objectives", [1, 2, 3, 4, 5])
def test_fronts_in_mixed_directions_against_counting(objectives):
    rng = np.random.default_rng(objectives)
    gains, signs = rng.integers(-1, 5, (40, objectives)), np.resize([1, -1], objectives)
    beaten = [
        ((gains >= row).all(1) & ((gains > row).any(1) | (np.arange(40) < i))).any() for i, row in enumerate(gains)
    ]
    assert non_dominated(gains * signs, signs).tolist() == [not each for each in beaten]
    cells = sum((gains > cell).all(1).any() for cell in product(range(4), repeat=objectives))
    assert hypervolume(gains * signs + 7, signs, np.full(objectives, 7)) == pytest.approx(cells)


def test_nothing_inside_the_reference_has_no_volume():
    assert hypervolume([], [1, -1], [0, 0]) == hypervolume([[1, 1]], [1, -1], [0, 0]) == 0
    assert non_dominated(np.zeros((0, 2)), [1, 1]).tolist() == []


def test_the_estimate_for_large_fronts_is_close_on_any_scale():
    scale = np.array([1e-3, 1, 10, 1e3, 1e5])
    points = np.random.default_rng(1).dirichlet(np.ones(5), 400) * scale
    assert hypervolume(points, [-1] * 5, scale) == pytest.approx(moocore.hypervolume(points, ref=scale), rel=0.005)


def test_the_reference_lies_past_the_worst():
    np.testing.assert_allclose(reference_point([[0, 10, 5], [10, 30, 5]], [1, -1, 1]), [-1, 32, 4])
