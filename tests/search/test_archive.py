import numpy as np
import pytest

from waypost.search.archive import Archive, Members, dominance


def members(costs, violation=None):
    costs = np.array(costs, float)
    violation = np.zeros(len(costs)) if violation is None else np.array(violation, float)
    return Members(costs, costs, costs, violation, np.arange(len(costs)))


def one_at_a_time(points, epsilon):
    """The archive of Laumanns et al., and its ε-progress."""
    kept, progress = {}, 0
    for point in points:
        box = tuple(np.floor(point / epsilon))
        if box in kept:
            kept[box] = min(kept[box], point, key=lambda each: np.linalg.norm(each / epsilon - box))
        elif not any(np.less_equal(other, box).all() for other in kept):
            kept = {other: each for other, each in kept.items() if not np.less_equal(box, other).all()} | {box: point}
            progress += 1
    return sorted(map(tuple, kept.values())), progress


@pytest.mark.parametrize("objectives", [1, 2, 3, 5])
@pytest.mark.parametrize("batch", [1, 7, 300])
def test_batches_end_where_single_additions_do(objectives, batch):
    rng = np.random.default_rng(objectives)
    points = rng.dirichlet(np.ones(objectives), 300) + rng.normal(0, 0.1, (300, objectives))
    epsilon = rng.uniform(0.05, 0.3, objectives)
    archive = Archive(epsilon)
    for start in range(0, len(points), batch):
        archive.add(members(points[start : start + batch]))
    expected, progress = one_at_a_time(points, epsilon)
    assert sorted(map(tuple, archive.members.costs)) == expected
    assert archive.progress == progress if batch == 1 else len(expected) <= archive.progress <= progress


def test_winning_a_box_is_not_progress():
    archive = Archive(np.ones(2))
    archive.add(members([[0.9, 0.1]]))
    archive.add(members([[0.4, 0.4]]))
    assert archive.members.costs.tolist() == [[0.4, 0.4]] and archive.progress == 1


def test_the_nearest_miss_stands_in_until_something_is_feasible():
    archive = Archive(np.ones(1))
    for costs, violation, kept in [([[0], [1]], [3, 2], 1), ([[2]], [5], 1), ([[9], [3]], [0, 1], 9), ([[0]], [1], 9)]:
        archive.add(members(costs, violation))
        assert archive.members.costs.tolist() == [[kept]] and archive.feasible == (kept == 9)


def test_the_front_keeps_an_objectives_best_only_at_a_small_price():
    archive = Archive(np.ones(2))
    archive.add(members([[0.1, 5.1], [0.0, 6.5], [5.1, 0.1], [50, 0.0]]))
    assert archive.front().costs.tolist() == [[0.1, 5.1], [5.1, 0.1], [0.0, 6.5]]


def test_violation_comes_before_costs():
    wins, loses = dominance(members([[1, 1]], [1]), members([[2, 2], [2, 2], [0, 0], [0, 2], [1, 1]], [1, 0, 2, 1, 1]))
    assert wins.tolist() == [[True, False, True, False, False]]
    assert loses.tolist() == [[False, True, False, False, False]]
