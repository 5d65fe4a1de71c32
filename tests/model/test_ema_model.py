import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import waypost as wp
from waypost.model.loading import load_object
from waypost.simulation.fingerprint import fingerprint
from waypost.simulation.runner import Runner

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
EXAMPLE = Path(__file__).parents[2] / "examples" / "ema_fishery.py"


@pytest.fixture
def ema():
    import ema_workbench

    return ema_workbench


def test_the_example_gives_what_the_workbench_gives(ema):
    workbench = load_object(f"{EXAMPLE}:workbench")
    model = wp.from_ema(workbench, outcomes={"stock": wp.Maximize(over_time="min")})
    for quota in (40, 120):
        experiments, outcomes = ema.perform_experiments(workbench, 20, ema.Policy(str(quota), quota=quota))
        runs = wp.simulate(model, {"quota": quota}, experiments[list(model.uncertainties)], workers=1)
        assert list(runs["catch"]) == list(outcomes["catch"])
        assert list(runs["stock"]) == list(outcomes["stock"].min(1))
    assert model.declared().sign("catch") == 1
    assert wp.from_ema(workbench).notes == ["The array outcomes stock are left out."]


def test_every_kind_of_parameter_and_the_workbenchs_renaming(ema):
    workbench = ema.Model("kinds", function=lambda x, n, size, on: {"raw": [x, n * size * on]})
    workbench.uncertainties = [
        ema.RealParameter.from_dist("shock", stats.norm(5, 2), variable_name="x"),
        ema.IntegerParameter("n", 1, 3, default=3),
        ema.CategoricalParameter("size", (10, 20, 30)),
        ema.BooleanParameter("on"),
    ]
    workbench.outcomes = [ema.ScalarOutcome("summed", variable_name="raw", function=sum)]
    model = wp.from_ema(workbench)
    runs = wp.simulate(model, scenarios=300, workers=1)
    assert list(runs["summed"]) == pytest.approx(runs["shock"] + runs["n"] * runs["size"] * runs["on"])
    assert [runs["shock"].mean(), runs["shock"].std()] == pytest.approx([5, 2], abs=0.05)
    assert (set(runs["n"]), set(runs["size"]), model.uncertainties["n"].nominal) == ({1, 2, 3}, {10, 20, 30}, 3)


def test_a_model_with_a_folder_works_in_a_copy_and_keeps_its_fingerprint(ema, tmp_path):
    from ema_workbench.em_framework.model import FileModel, SingleReplication

    class Writer(SingleReplication, FileModel):
        def run_experiment(self, experiment):
            Path(self.working_directory, "log").write_text("ran")
            return {"scaled": experiment["x"] * float(Path(self.working_directory, self.model_file).read_text())}

    (tmp_path / "factor").write_text("3")
    workbench = Writer("writer", wd=tmp_path, model_file="factor")
    workbench.uncertainties, workbench.outcomes = [ema.RealParameter("x", 0, 1)], [ema.ScalarOutcome("scaled")]
    model = wp.from_ema(workbench)
    before = fingerprint(Runner(model, 1))
    assert wp.simulate(model, scenarios={"x": 0.5})["scaled"].item() == 1.5
    np.random.random()
    assert fingerprint(Runner(model, 1)) == before
    assert not (tmp_path / "log").exists()


def test_the_example_runs_as_a_script_and_the_workbench_reads_its_results(ema, tmp_path):
    printed = subprocess.run([sys.executable, EXAMPLE], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    _, outcomes = ema.load_results(tmp_path / "fishery.tar.gz")
    assert f"in {(outcomes['lowest_stock'] < 100).sum()} of 1,000 futures" in printed
