import subprocess
import sys

import pandas as pd
import pytest
from toy_models import write_study
from typer.testing import CliRunner

import waypost as wp
from waypost.cases import find_model
from waypost.cli import app
from waypost.study.bundled import BUNDLED
from waypost.study.settings import read_study
from waypost.study.stages import Schedule


def waypost(*words):
    return CliRunner().invoke(app, list(words), catch_exceptions=False)


def test_importing_and_asking_for_help_load_nothing_heavy():
    code = "import sys, waypost, waypost.cli; print({'jax', 'numba', 'plotly', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_an_error_is_one_line(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "waypost", "run", "victora"], capture_output=True, text=True, cwd=tmp_path
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "did you mean 'victoria'" in done.stderr


def test_simulate_writes_uncertainties_then_outcomes_and_keeps_text_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(write_study(tmp_path).parent)
    plan = ["hold", "flush", "release", "hold"]
    waypost("simulate", "tank.py:Tank", "--plan", ", ".join(plan), "--scenarios", "300", "--out", "a.csv")
    written, expected = pd.read_csv("a.csv", keep_default_na=False), wp.simulate("tank.py", plan, 300)
    assert list(written) == ["inflow", "kind", "cost, total", "supply"] and set(written["kind"]) == {"NA", "'=1+1"}
    assert written["supply"].tolist() == pytest.approx(expected["supply"].tolist())
    waypost("simulate", "tank.py", "--plan", ",".join(plan), "--scenarios", "a.csv", "--out", "b.csv")
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()
    assert not list(tmp_path.glob("*.unfinished"))


def test_the_starter_passes_its_check_and_is_never_overwritten(tmp_path):
    waypost("new", str(tmp_path))
    checked = waypost("check", str(tmp_path / "study.toml"))
    assert checked.exit_code == 0 and "time: roughly" in checked.output and "note" not in checked.output
    with pytest.raises(wp.InputError, match="exists already"):
        waypost("new", str(tmp_path))


def test_check_notes_bad_habits(tmp_path):
    model, _ = wp.new(tmp_path)
    model.write_text(model.read_text().replace("rng.normal", "state.update(x=1) or __import__('random').gauss"))
    found = repr(wp.check(find_model(str(model))))
    assert "changes its state in place" in found and "global random generator" in found and "fail" not in found


@pytest.mark.parametrize("name", BUNDLED)
def test_each_bundled_study_is_listed_and_sound(name):
    assert name in waypost("list").output
    assert Schedule(read_study(BUNDLED[name]), 1, None).stages()


def test_a_stored_policy_runs_on_its_own_model_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = wp.run(write_study(tmp_path), "out", quiet=True)
    waypost("simulate", "tank.py", "--policy", "out/methods/flush", "--scenarios", "200", "--out", "a.csv")
    assert pd.read_csv("a.csv")["supply"].tolist() == pytest.approx(results.runs("flush")["supply"].tolist())
    with pytest.raises(wp.InputError, match="made for a model with another horizon"):
        waypost("simulate", "lake", "--policy", "out/methods/flush", "--out", "b.csv")


@pytest.mark.parametrize("out", ["tank.py", "a.xlsx", "."])
def test_simulate_writes_nothing_but_csv(tmp_path, monkeypatch, out):
    monkeypatch.chdir(write_study(tmp_path).parent)
    with pytest.raises(wp.InputError, match="is not a CSV file"):
        waypost("simulate", "tank.py", "--out", out)


def test_check_notes_misspelt_declarations_and_names_the_default_action(tmp_path):
    model, _ = wp.new(tmp_path)
    model.write_text(model.read_text().replace("idle =", "idel ="))
    found = repr(wp.check(str(model)))
    assert "idel is not read; did you mean idle?" in found and "doing nothing means carry-on" in found


def test_a_bad_declaration_names_its_own_line(tmp_path):
    (tmp_path / "m.py").write_text("import waypost as wp\n\nrange_ = wp.Real(0, 1, nominal=30)\n")
    with pytest.raises(wp.InputError, match=r"30 is out of range.*\(m.py, line 3\)"):
        wp.check(str(tmp_path / "m.py"))
