import numpy as np
import pandas as pd
import pytest

import waypost as wp
from waypost.analysis.robustness import Measure

VALUES = np.random.default_rng(1).lognormal(size=(4, 25))


def iqr(row):
    return np.ptp(np.percentile(row, [25, 75]))


def tail(row):
    """The mean of the first 2.5 of 25."""
    return (row[0] + row[1] + row[2] / 2) / 2.5


@pytest.mark.parametrize(
    ("name", "if_maximised", "if_minimised"),
    [
        ("mean", np.mean, np.mean),
        ("median", np.median, np.median),
        ("best", max, min),
        ("worst", min, max),
        ("worst-decile", lambda row: np.percentile(row, 10), lambda row: np.percentile(row, 90)),
        ("Worst (2.5%)", lambda row: np.percentile(row, 2.5), lambda row: np.percentile(row, 97.5)),
        ("best(20)", lambda row: np.percentile(row, 80), lambda row: np.percentile(row, 20)),
        ("p33", lambda row: np.percentile(row, 33), lambda row: np.percentile(row, 33)),
        ("cvar", lambda row: tail(sorted(row)), lambda row: tail(sorted(row)[::-1])),
        ("cvar(100)", np.mean, np.mean),
        ("cvar(0)", min, max),
        ("domain(1.5)", lambda row: np.mean(row >= 1.5), lambda row: np.mean(row <= 1.5)),
        ("regret", lambda row: max(VALUES.max(0) - row), lambda row: max(row - VALUES.min(0))),
        ("regret(50)", lambda row: np.median(VALUES.max(0) - row), lambda row: np.median(row - VALUES.min(0))),
        ("mean-variance(2)", lambda row: row.mean() - 2 * row.std(), lambda row: row.mean() + 2 * row.std()),
        ("median-iqr", lambda row: np.median(row) / (iqr(row) + 1), lambda row: np.median(row) * (iqr(row) + 1)),
        (np.std, np.std, np.std),
    ],
)
def test_measures_on_arrays_and_on_a_shuffled_table(name, if_maximised, if_minimised):
    runs = pd.DataFrame({"policy": np.repeat(list("abcd"), 25), "scenario": np.tile(range(25), 4)})
    runs = runs.assign(up=VALUES.ravel(), down=VALUES.ravel()).sample(frac=1, random_state=1)
    table = wp.robustness(runs, {"up": "max", "down": wp.Minimize()}, name).sort_index()
    for column, sign, formula in [("up", 1, if_maximised), ("down", -1, if_minimised)]:
        expected = [formula(row) for row in VALUES]
        np.testing.assert_allclose(Measure.parse(name)(VALUES, sign), expected)
        np.testing.assert_allclose(table[column], expected)


@pytest.mark.parametrize("name", ["mean", "best", "worst-decile", "cvar", "mean-variance", "median-iqr"])
def test_turning_an_outcome_round_turns_its_measure_round(name):
    measure = Measure.parse(name)
    np.testing.assert_allclose(measure(-VALUES, -1), -measure(VALUES, 1))


@pytest.mark.parametrize("name", ["mean", "cvar(40)", "mean-variance"])
def test_a_value_does_not_depend_on_its_batch(name):
    values, measure = np.random.default_rng(2).random((500, 9, 3)).T[0], Measure.parse(name)
    assert measure(values, 1).tolist() == [measure(row[None], 1).item() for row in values]


def test_a_function_in_a_file(tmp_path):
    (tmp_path / "mine.py").write_text("def span(values):\n    return values.max() - values.min()\n")
    np.testing.assert_allclose(Measure.parse(f"{tmp_path / 'mine.py'}:span")(VALUES, 1), np.ptp(VALUES, axis=1))


def test_methods_that_share_policy_names_are_kept_apart():
    runs = pd.DataFrame({"method": list("aabb"), "policy": "plan-1", "scenario": [0, 1, 0, 1], "cost": [1, 5, 2, 3]})
    assert wp.robustness(runs, {"cost": "min"}, "regret")["cost"].to_dict() == {("a", "plan-1"): 2, ("b", "plan-1"): 1}


@pytest.mark.parametrize(
    ("outcomes", "measure", "message"),
    [
        ({"cost": "min"}, "meen", "did you mean 'mean'"),
        ({"cost": "min"}, "domain", r"as domain\(x\), where x is the level"),
        ({"cost": "min"}, "cvar(120)", "from 0 to 100"),
        ({"cost": "min"}, "mean(3)", "takes no number"),
        ({"cost": "min"}, 3, "not a robustness measure"),
        ({"cost": "min"}, lambda values: values, "one finite number"),
        ({"cost": "min"}, lambda values: np.nan, "returned nan"),
        ({"cost": "min"}, "regret", "add a `scenario` column"),
        ({"cost": "min"}, {"cots": "mean"}, "unknown outcome 'cots'"),
        ({"cost": "low"}, "mean", "cost: 'low' is not a direction"),
        ({"price": "min"}, "mean", "unknown column 'price'"),
        ({"gaps": "min"}, "mean", "gaps: row 1 holds nan"),
        (["cost"], "mean", "give each a direction"),
    ],
)
def test_refusals(outcomes, measure, message):
    with pytest.raises(wp.InputError, match=message):
        wp.robustness(pd.DataFrame({"policy": "a", "cost": [1, 2], "gaps": [1, None]}), outcomes, measure)
