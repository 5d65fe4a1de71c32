import numpy as np
import pytest

import waypost as wp
from waypost.analysis.stability import stability
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import sample


def runner(function):
    spaces = {"uncertainties": {"u": wp.Real(0, 1)}, "levers": {"x": wp.Real(0, 1)}}
    return Runner(wp.from_function(function, **spaces, outcomes={"y": wp.Maximize()}), 1)


def test_the_rule_follows_the_textbook_standard_errors():
    uniform = runner(lambda u, x: {"y": u})
    findings = stability(uniform, 1, ["mean", {"y": "median"}, "worst", "worst-decile", "mean"])
    needs = findings.tables["needs"].set_index("measure")["scenarios"]
    # A tenth of the deviation takes 100 scenarios for a mean, and 1,200 p (1 - p) for a uniform's quantile p.
    assert needs["mean"] in (100, 150) and needs["median"] in (300, 400) and needs["worst-decile"] in (100, 150)
    assert needs["worst"] == needs["worst-decile"] and len(needs) == 4
    assert findings.facts["scenarios"] == needs["median"] and findings.facts["settled"]

    table, values = findings.tables["stability"], sample(uniform.spec, 2000, 1, "train").codes[:, 0]
    assert list(table) == ["policy", "outcome", "measure", "scenarios", "value"] and table["policy"].nunique() == 10
    means = table.query("measure == 'mean'")
    np.testing.assert_allclose(means["value"], [values[:count].mean() for count in means["scenarios"]])


def test_a_certain_model_needs_one_scenario():
    found = stability(runner(lambda u, x: {"y": x + u}), vary=[])
    assert (found.facts["scenarios"], found.sentence) == (1, "The stability test chose 1 training scenario.")


def test_a_measure_on_a_cliff_is_said_not_to_settle():
    facts = stability(runner(lambda u, x: {"y": u > 0.1}), 1, ["worst-decile"]).facts
    assert facts["scenarios"] == 1000 and not facts["settled"]
    assert facts["sentence"].startswith("The stability test did not settle for y (worst-decile). It chose 1,000 ")


def test_an_unknown_outcome_is_refused_before_any_work():
    model = runner(lambda u, x: {"y": u})
    with pytest.raises(wp.InputError, match="unknown outcome 'z'"):
        stability(model, 1, [{"z": "mean"}])
    assert model.steps == 0
