import io
import json
import tarfile

import numpy as np
import pandas as pd
import pytest

import waypost as wp

OUTCOMES = ["cost, total", "$/MWh", "$_MWh"]


@pytest.fixture
def runs():
    rng = np.random.default_rng(0)
    inputs = {
        "policy": pd.Categorical(["1", "1", "b, c", "b, c"]),
        "scenario": [0, 1, 0, 1],
        "x": rng.random(4),
        "count": [1, 2, 3, 4],
        "on": [True, False, False, True],
        "size": pd.Categorical([10, 30, 20, 10]),
        "region": pd.Categorical(["NA", "EU", "007", "NA"], ["NA", "EU", "007"]),
    }
    return pd.DataFrame(inputs | dict(zip(OUTCOMES, rng.normal(size=(3, 4)), strict=True)))


def archive(path, members):
    with tarfile.open(path, "w:gz") as file:
        for name, text in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(text)
            file.addfile(info, io.BytesIO(text.encode()))
    return path


def test_types_and_names_survive_a_round_trip(runs, tmp_path):
    """EMA 106, 277 and 90."""
    runs.loc[1, "$/MWh"] = np.nan
    wp.write_ema(runs, tmp_path / "a.tar.gz", OUTCOMES)
    read = wp.read_ema(tmp_path / "a.tar.gz")
    pd.testing.assert_frame_equal(read.drop(columns="model").astype({"scenario": int}), runs, check_exact=True)
    assert read.attrs["outcomes"] == OUTCOMES


MEMBERS = {
    "experiments.csv": "model,policy,size,region,scenario\nm,None,10,NA,0\nm,None,30,True,1\n",
    "y.cls": "1.5\n2.5\n",
    "level.csv": "0,1\n1,2\n3,4\n",
    "flat.csv": "5,6\n7,8\n",
    "notes.txt": "ignored",
    "metadata.json": json.dumps(
        {
            "version": 0.1,
            "experiments": {"size": "category"} | dict.fromkeys(["region", "scenario", "policy", "model"], "object"),
            "outcomes": [
                ["ScalarOutcome", "y", "y.cls"],
                ["TimeSeriesOutcome", "level", "level.csv"],
                ["ArrayOutcome", "flat", "flat.csv"],
            ],
        }
    ),
}


def test_an_archive_is_read_by_name_with_its_arrays_as_columns(tmp_path):
    row = wp.read_ema(archive(tmp_path / "a.tar.gz", MEMBERS)).iloc[0].to_dict()
    labels = {"policy": "None", "scenario": 0, "model": "m", "size": 10, "region": "NA"}
    assert row == labels | {"y": 1.5, "level[0]": 1, "level[1]": 2, "flat[0]": 5, "flat[1]": 6}


@pytest.mark.parametrize(
    ("change", "message"),
    [({"y.cls": "1\n"}, "y has 1 rows for 2"), ({"metadata.json": "{}"}, "not a whole EMA"), (None, "not a whole")],
)
def test_a_broken_archive_gets_one_line(tmp_path, change, message):
    path = archive(tmp_path / "a.tar.gz", MEMBERS | (change or {}))
    if change is None:
        path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(wp.InputError, match=f"a.tar.gz: .*{message}"):
        wp.read_ema(path)


def test_a_plain_table_must_name_its_outcomes(runs, tmp_path):
    with pytest.raises(wp.InputError, match="say which columns are outcomes"):
        wp.write_ema(runs, tmp_path / "a.tar.gz")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_the_workbench_loads_ours(runs, tmp_path):
    from ema_workbench import load_results

    wp.write_ema(runs, tmp_path / "a.tar.gz", OUTCOMES)
    experiments, outcomes = load_results(tmp_path / "a.tar.gz")
    assert pd.DataFrame(outcomes).to_numpy() == pytest.approx(runs[OUTCOMES].to_numpy())
    same = ["policy", "x", "count", "on", "size"]
    pd.testing.assert_frame_equal(experiments[same], runs[same])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_the_workbenchs_own_results_go_there_and_back(tmp_path):
    import ema_workbench as ema

    def model(x, size, on, lever):
        return {"a, b": x * size, "series": x * np.arange(3), "row": np.full(2, lever), "cube": x * np.eye(2)}

    workbench = ema.Model("m", function=model)
    workbench.uncertainties = [
        ema.RealParameter("x", 0, 1),
        ema.CategoricalParameter("size", (10, 20)),
        ema.BooleanParameter("on"),
    ]
    workbench.levers = [ema.IntegerParameter("lever", 0, 5)]
    arrays = [ema.TimeSeriesOutcome("series"), ema.ArrayOutcome("row"), ema.ArrayOutcome("cube")]
    workbench.outcomes = [ema.ScalarOutcome("a, b"), *arrays]
    ema.save_results(results := ema.perform_experiments(workbench, 30, 2), tmp_path / "theirs.tar.gz")
    table = wp.read_ema(tmp_path / "theirs.tar.gz")
    assert list(table["a, b"]) == list(table["x"] * table["size"].astype(int)) == list(results[1]["a, b"])
    assert list(table["on"]) == list(results[0]["on"])
    assert len(wp.robustness(tmp_path / "theirs.tar.gz", {"a, b": "min"}, "regret")) == 2
    assert "where x is at least" in wp.discover(tmp_path / "theirs.tar.gz", "series[2] > 1", policy="all").sentence
    wp.write_ema(table, tmp_path / "ours.tar.gz")
    (theirs, their_outcomes), (ours, outcomes) = (
        ema.load_results(tmp_path / f"{n}.tar.gz") for n in ("theirs", "ours")
    )
    pd.testing.assert_frame_equal(ours, theirs, check_like=True)
    np.testing.assert_equal(outcomes, their_outcomes)
