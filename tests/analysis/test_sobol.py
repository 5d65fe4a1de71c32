import numpy as np
import pytest

from waypost.analysis.sobol import Estimator, design

# Ishigami's function with a = 7 and b = 0.1, from its variance decomposition.
V1, V2, V13 = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * (1 / 18 - 1 / 50)
FIRST, TOTAL = np.array([[V1, V2, 0], [V1 + V13, V2, V13]]) / (V1 + V2 + V13)


def ishigami(unit):
    x = np.pi * (2 * unit - 1)
    return np.sin(x[..., 0]) * (1 + 0.1 * x[..., 2] ** 4) + 7 * np.sin(x[..., 1]) ** 2


def outputs(function, a, b):
    mixed = [np.where(np.arange(a.shape[-1]) == i, b, a) for i in range(a.shape[-1])]
    return [function(each).reshape(len(a), -1) for each in (a, b, *mixed)]


def estimate(function, a, b):
    """[6, F, Q]."""
    at_a, at_b, *at_ab = outputs(function, a, b)
    return np.stack([Estimator(at_a, at_b).indices(each) for each in at_ab], 1)


def test_ishigami_has_its_analytic_indices():
    found = estimate(ishigami, *design(8192, 3, seed=1))[..., 0]
    assert found[0] == pytest.approx(FIRST, abs=0.01)
    assert found[3] == pytest.approx(TOTAL, abs=0.01)


def test_bounds_hold_the_truth_in_about_95_of_100_independent_samples():
    found = estimate(ishigami, *np.random.default_rng(0).random((2, 512, 1000, 3)))
    for low, high, exact in ((found[1], found[2], FIRST), (found[4], found[5], TOTAL)):
        covered = ((low <= exact[:, None]) & (exact[:, None] <= high)).mean(1)
        assert ((covered > 0.925) & (covered < 0.99)).all()


def test_a_small_sample_gives_no_negative_index_and_ordered_bounds():
    """SALib 102 and 306."""
    found = estimate(ishigami, *np.random.default_rng(0).random((2, 16, 300, 3)))
    assert ((found >= 0) & (found <= 1)).all()
    assert (found[[1, 0, 4, 3, 0]] <= found[[0, 2, 3, 5, 3]]).all()


def test_indices_do_not_depend_on_the_unit_or_origin():
    a, b = design(256, 3, seed=1)
    assert estimate(lambda x: 1e-20 * (ishigami(x) + 1e6), a, b) == pytest.approx(estimate(ishigami, a, b), abs=1e-6)


def test_an_output_that_moves_only_in_a_mixed_sample_is_not_called_constant():
    still, moved = np.zeros((8, 2)), np.zeros((8, 2))
    moved[3, 1] = 1
    found = Estimator(still, still).indices(moved)
    assert np.isnan(found[:, 0]).all()
    assert list(found[4:, 1]) == [0, 1]


@pytest.mark.slow
def test_indices_and_the_width_of_their_bounds_are_salibs():
    from SALib.analyze import sobol

    a, b = design(1024, 3, seed=1)
    at_a, at_b, *at_ab = outputs(ishigami, a, b)
    problem = {"num_vars": 3, "names": list("abc"), "bounds": [[0, 1]] * 3}
    runs = np.hstack([at_a, *at_ab, at_b]).ravel()
    theirs = sobol.analyze(problem, runs, calc_second_order=False, num_resamples=2000, seed=1)
    ours = estimate(ishigami, a, b)[..., 0]
    assert ours[3] == pytest.approx(theirs["ST"], abs=1e-9)
    assert ours[0] == pytest.approx(np.clip(theirs["S1"], 0, theirs["ST"]), abs=1e-3)
    assert (ours[5] - ours[4]) / 2 == pytest.approx(theirs["ST_conf"], rel=0.07)
    assert ours[2, 0] - ours[0, 0] == pytest.approx(theirs["S1_conf"][0], rel=0.07)
