import pytest
from toy_search import Dike, plans_of, schaffer, search, task_for

import waypost as wp


def test_a_real_lever_is_tried_at_evenly_spread_points():
    solution = search(task_for(schaffer(), 1), "exhaustive", points=21)
    assert solution.facts["evaluations"] == 21 * 21 * 3
    assert solution.table()["x"].tolist() == pytest.approx([0, 0.5, 1, 1.5, 2])


def test_every_prefix_is_simulated_once():
    task = task_for(Dike(), 1)
    search(task, "exhaustive")
    assert task.runner.steps == 4 + 4**2 + 4**3 + 4**4


def test_of_equal_plans_the_idlest_is_kept():
    class Indifferent(Dike):
        idle = "raise"

        def step(self, state, action, scenario, rng):
            return state, dict.fromkeys(self.outcomes, 1)

    assert plans_of(search(task_for(Indifferent(), 1), "exhaustive")) == [("raise",) * 4]


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (schaffer(), {}, "'x' is a real number; set points"),
        (Dike(), {"evaluations": 255}, "there are 256 plans, and evaluations allows 255"),
        ("lake", {"points": 11}, r"there are about 10\^103 plans"),
        (Dike(), {"epsilons": {"safety": 0.1}}, "'cost, total' has none"),
    ],
)
def test_refusals(model, settings, message):
    with pytest.raises(wp.InputError, match=message):
        wp.solve(model, "exhaustive", quiet=True, **settings)
