import numpy as np
import pandas as pd
import pytest

import waypost as wp

MODEL = wp.from_function(
    lambda size, pumps, rain: {"flow": size * pumps, "cost": 100 * (pumps == 20) * (size > 4)},
    uncertainties={"size": wp.Integer(1, 9, unit="GL"), "pumps": wp.Choice([10, 20, 30]), "rain": wp.Real(0, 1)},
    outcomes={"flow": wp.Info(), "cost": wp.Minimize()},
)


@pytest.fixture(scope="module")
def runs():
    return wp.simulate(MODEL, scenarios=400, workers=1)


def test_a_table_from_a_model_knows_its_uncertainties_units_and_choices(runs):
    assert "where pumps is 20 and size is at least 5 GL;" in str(wp.discover(runs, "cost > 50"))


@pytest.mark.parametrize("name", ["runs.csv", "runs.xlsx", "runs.tar.gz"])
def test_a_file_needs_no_model(runs, tmp_path, name):
    path = tmp_path / name
    writers = {".csv": lambda: runs.to_csv(path, sep=";", decimal=","), ".xlsx": lambda: runs.to_excel(path)}
    writers.get(path.suffix, lambda: wp.write_ema(runs, path))()
    found = wp.discover(path, "cost > 50", uncertainties="size:rain")
    assert set(found.tables["limits"]["uncertainty"]) == {"size", "pumps"}
    assert found.tables["boxes"][["coverage", "density"]].to_numpy().tolist() == [[1, 1]]
    assert wp.robustness(path, {"cost": "min"}, "mean")["cost"].item() == pytest.approx(runs["cost"].mean())


def test_a_plain_table_must_say_which_columns_are_uncertainties(runs):
    with pytest.raises(wp.InputError, match="which of size, pumps, rain, flow, cost are uncertainties"):
        wp.discover(pd.DataFrame(runs.to_dict("list")), "cost > 50")


def test_the_pair_that_ema_workbench_returns_is_a_table_of_runs(runs, tmp_path):
    pair = pd.DataFrame(runs[["size", "pumps", "rain"]].to_dict("list")), {"cost": runs["cost"].to_numpy()}
    assert set(wp.discover(pair, "cost > 50").tables["limits"]["uncertainty"]) == {"size", "pumps"}
    wp.write_ema(pair, tmp_path / "runs.tar.gz")
    assert wp.read_ema(tmp_path / "runs.tar.gz")["cost"].tolist() == runs["cost"].tolist()


def test_several_policies_need_a_choice_and_pooling_keeps_a_scenarios_runs_together(runs):
    numbered = runs.assign(scenario=np.arange(len(runs)))
    both = pd.concat([numbered.assign(policy="a"), numbered.assign(policy="b", cost=0)])
    with pytest.raises(wp.InputError, match="2 policies; choose one"):
        wp.discover(both, "cost > 50")
    assert "never fails" in wp.discover(both, "cost > 50", policy="b").sentence
    assert list(wp.discover(both, "cost > 50", policy="all").tables["boxes"]["density"]) == [0.5]


@pytest.mark.parametrize(
    ("fails", "settings", "message"),
    [
        ("cots > 1", {}, "did you mean 'cost'"),
        ("cost = 1", {}, "is not a condition"),
        ("cost > 1", {"uncertainties": ["sise"]}, "did you mean 'size'"),
        ("cost > 1", {"use": "forest"}, "'prim' or 'cart'"),
    ],
)
def test_mistakes_get_one_line(runs, fails, settings, message):
    with pytest.raises(wp.InputError, match=message):
        wp.discover(runs, fails, **settings)
