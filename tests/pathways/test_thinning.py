from itertools import combinations

import numpy as np
import pytest

from waypost.pathways.thinning import Front


def test_the_loss_is_the_area_of_the_steps_left_out():
    front = Front(np.array([[1.0, 3], [2, 2], [3, 1]]), np.ones(2), np.zeros(2))
    assert front.thinned(1) == [1]
    assert front.lost([1]) == pytest.approx(1 - 4 / 6)
    assert front.lost(front.thinned(5)) == 0
    assert front.thinned(2, keep=[2]) in ([0, 2], [1, 2])


@pytest.mark.parametrize("seed", range(6))
def test_thinning_is_within_a_hundredth_of_the_best_subset(seed):
    points = np.abs(np.random.default_rng(seed).normal(size=(12, 3)))
    signs = np.array([1.0, -1, 1])
    front = Front.around(signs * points / np.linalg.norm(points, axis=1, keepdims=True), signs)
    assert front.volume(front.thinned(4)) >= 0.99 * max(map(front.volume, combinations(range(12), 4)))
