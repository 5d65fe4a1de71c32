import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toy_models import Reservoir, write_study

import waypost as wp
from waypost.files.folder import locked


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return write_study(tmp_path)


def run(study, out="out"):
    return wp.run(study, out, workers=1, quiet=True)


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).glob("[mr]*/**/stage.json")}


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_the_summary_describes_the_stored_runs(study):
    run(study)
    for name in ("tank.py", "rates.py"):
        Path(name).unlink()
    results, summary = wp.load("out"), pd.read_csv("out/summary.csv")
    assert " ".join(summary) == "method seed policy set outcome mean std min p10 median p90 max"
    assert len(summary) == 4 * 3 * 2
    for row in summary.itertuples():
        values = results.runs(row.method, row.set, row.policy)[row.outcome]
        expected = values.mean(), values.std(), *values.quantile([0, 0.1, 0.5, 0.9, 1])
        assert row[6:] == pytest.approx(expected)
    assert set(results.runs("flush")["kind"]) == {"NA", "=1+1"}
    assert results.stages["runs/flush/test"]["steps"] == 200 * 4
    assert {path.suffix for path in Path("out").rglob("*.*")} <= {".json", ".csv", ".parquet", ".npz", ".html", ""}


def test_stored_runs_are_those_of_simulate(study):
    stored = run(study).runs("flush").drop(columns=["policy", "scenario"])
    pd.testing.assert_frame_equal(stored, wp.simulate("tank.py", "flush", 200))


def test_only_what_changed_is_run_again_and_earlier_results_are_kept(study):
    first, before = run(study).summary, stamps("out")
    run(study)
    assert stamps("out") == before and not Path("out/earlier").exists()
    edit(study, 'plan = "flush"', 'plan = "release"')
    second = run(study).summary
    assert {"flush" in path.parts for path, stamp in stamps("out").items() if stamp != before[path]} == {True}
    pd.testing.assert_frame_equal(wp.load("out/earlier/1").summary, first)
    pd.testing.assert_frame_equal(second, run(study, "fresh").summary)


@pytest.mark.parametrize(("file", "old", "new"), [("tank.py", "RATE * out", "1.0 * out"), ("rates.py", "0.5", "1.0")])
def test_a_change_in_the_models_code_is_seen(study, file, old, new):
    before = run(study).means()["cost, total"]
    edit(Path(file), old, new)
    assert run(study).means()["cost, total"].tolist() == pytest.approx((2 * before).tolist())


def test_a_change_in_a_file_that_the_model_reads_is_seen(study):
    model = wp.from_function(
        lambda kind: {"y": float(Path(f"{kind}.txt").read_text())},
        uncertainties={"kind": wp.Choice(["a", "b"])},
        outcomes={"y": wp.Minimize()},
    )
    Path("a.txt").write_text("1")
    for value in (3, 5):
        Path("b.txt").write_text(str(value))
        assert (
            run({"model": model, "scenarios": {"train": 2, "validation": 2, "test": 4}}).means()["y"].item()
            == (1 + value) / 2
        )


def test_a_failure_keeps_the_work_and_gives_a_command_that_repeats_it(study):
    Path("trouble").touch()
    with pytest.raises(wp.ModelError, match=r"flush: scenario \d+ .*step 1: Tank raised ZeroDivisionError") as caught:
        run(study)
    place, command = str(caught.value).split(": ", 1)[1].split("; repeat it with: ")
    repeated = subprocess.run([sys.executable, "-m", *shlex.split(command)], capture_output=True, text=True)
    assert repeated.returncode == 1 and place.partition("(")[2] in repeated.stderr
    assert wp.load("out").methods == ["nothing"]
    before = stamps("out")
    Path("trouble").unlink()
    pd.testing.assert_frame_equal(run(study).summary, run(study, "fresh").summary)
    assert before.items() <= stamps("out").items()


def test_two_runs_cannot_share_a_folder_and_other_files_are_safe(study):
    with locked(Path("out")), pytest.raises(wp.InputError, match="another run is writing"):
        run(study)
    Path("summary.csv").write_text("mine")
    with pytest.raises(wp.InputError, match=r"summary\.csv, which is not Waypost's"):
        run(study, ".")


def test_a_newer_format_is_refused(study):
    run(study)
    Path("out/study.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(wp.InputError, match="format 99"):
        wp.load("out")


@pytest.mark.parametrize(
    "stored", sorted(Path(__file__).with_name("formats").glob("*.zip")), ids=lambda path: path.stem
)
def test_results_of_every_format_open_whole(stored, tmp_path):
    from waypost.report.page import write_report

    shutil.unpack_archive(stored, tmp_path)
    results, summary = wp.load(tmp_path), pd.read_csv(tmp_path / "summary.csv")
    assert results.summary["mean"].tolist() == pytest.approx(summary["mean"].tolist())
    for method in results.methods:
        again = wp.simulate(Reservoir, results.solution(method), results.scenarios())
        assert again["cost"].tolist() == pytest.approx(results.runs(method)["cost"].tolist())
    assert wp.advise(tmp_path).action in Reservoir.actions.options
    assert "Reservoir" in write_report(results).read_text()


def test_the_hindsight_share_of_a_known_case():
    from waypost.analysis.comparison import hindsight_share, paired_difference

    single = np.random.default_rng(0).normal(size=1000)
    gain = np.arange(1000) % 4 > 0
    share = hindsight_share(single + 2 * gain, single, single + 2)
    half = 1.96 * np.sqrt(0.75 * 0.25 / 1000)
    assert share == pytest.approx((0.75, 0.75 - half, 0.75 + half), abs=0.004)
    assert paired_difference(single + gain, single) == pytest.approx((0.75, 0.75 - half, 0.75 + half), abs=1e-4)
    assert np.isnan(hindsight_share(single, single, single).value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[scenarios]", "[senarios]", "unknown key 'senarios'; did you mean 'scenarios'"),
        ("train =", "trian =", "scenarios: unknown key 'trian'; did you mean 'train'"),
        ("test = 200", "test = 0", r"\[scenarios\] test: 0 scenarios are too few"),
        ("test = 200", 'test = "gone.csv"', "gone.csv: no such file"),
        ('plan = "flush"', 'plan = "flsuh"', r"\[methods.flush\]: .*did you mean 'flush'"),
        ('plan = "flush"', 'plan = ["hold", "flush"]', "2 actions; give one, or one for each of the 4 steps"),
        ('"random"', '"randon"', "did you mean 'random'"),
        ("seeds = 2", "seeds = 0", "seeds is 0, but it should be greater than 0"),
        ("seeds = 2", 'follow = "nothin"', "did you mean 'nothing'"),
        ("seeds = 2", "seeds = 2 2", r"line \d+"),
        (":Tank", ":Tnak", "did you mean 'Tank'"),
        ("[advice]", "[options]\npuase = 1\n[advice]", "did you mean 'pause'"),
        ('model = "tank.py:Tank"', "", "model is missing"),
    ],
)
def test_a_bad_study_gets_one_line_before_any_work(study, old, new, message):
    edit(study, old, new)
    with pytest.raises(wp.InputError, match=rf"study\.toml: .*{message}") as caught:
        run(study)
    assert "\n" not in str(caught.value) and not Path("out").exists()


@pytest.mark.parametrize(("test_all", "varied"), [(True, [False, True, True]), (False, [False] * 3)])
def test_validation_varies_what_the_test_does_after_screening(tmp_path, test_all, varied):
    model = wp.from_function(
        lambda big, idle: {"y": big},
        uncertainties=dict.fromkeys(("big", "idle"), wp.Real(0, 1)),
        outcomes={"y": wp.Minimize()},
    )
    results = run({"model": model, "screen": {"samples": 64}, "scenarios": {"test_all": test_all}}, tmp_path)
    assert [results.scenarios(each)["idle"].nunique() > 1 for each in ("train", "validation", "test")] == varied
    assert results.findings("fixing").facts["correlation"] == pytest.approx(1)


@pytest.mark.parametrize("kind", ["market", "python"])
def test_a_study_with_its_own_data_is_reused_from_any_folder_and_after_a_move(tmp_path, monkeypatch, kind):
    from waypost.cases.market.case import copy_case
    from waypost.study.settings import read_study
    from waypost.study.stages import Schedule

    def keys(study):
        return [stage.key for stage in Schedule(read_study(Path(study)), 1, None).stages()]

    monkeypatch.setattr(sys, "path", list(sys.path))
    copy_case("victoria-2025", tmp_path / "a/region")
    (tmp_path / "a/m.py").write_text(
        "import waypost as wp\n"
        "def make(table):\n"
        "    return wp.from_function(lambda: {'y': len(open(table).read())}, outcomes={'y': wp.Info()})\n"
    )
    models = {
        "market": '"victoria"\noptions.case = "region"',
        "python": '"m.py:make"\noptions.table = "region/fleet.csv"',
    }
    (tmp_path / "a/s.toml").write_text(f"model = {models[kind]}")
    monkeypatch.chdir(tmp_path / "a")
    first = keys("s.toml")
    monkeypatch.chdir(tmp_path)
    Path("a").rename("b")
    assert keys("b/s.toml") == first
    edit(Path("b/region/fleet.csv"), "Yallourn", "Yallourn West")
    assert not set(keys("b/s.toml")) & set(first)
