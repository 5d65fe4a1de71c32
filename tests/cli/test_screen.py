import shlex

import pandas as pd
import pytest
from typer.testing import CliRunner

import waypost as wp
from waypost.cli import app

MODEL = """
import waypost as wp

def make(limit=9):
    def f(a, b, action):
        return {"y": 1 / (a < limit) * (a if action == "first" else 3 * b + a)}

    even, levers = wp.Real(0, 1), {"action": wp.Choice(["first", "both"])}
    return wp.from_function(f, uncertainties={"a": even, "b": even}, levers=levers, outcomes={"y": wp.Minimize()})
"""


@pytest.fixture
def waypost(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.py").write_text(MODEL)
    return lambda line: CliRunner().invoke(app, shlex.split(line), catch_exceptions=False).output


def test_screen_writes_the_indices_of_the_given_plan(waypost, tmp_path):
    assert "uncertainties: b" in waypost("screen m.py:make --plan both --samples 250 --workers 1 --out s")
    table = pd.read_csv("s/sensitivity.csv")
    assert list(table)[:8] == "outcome uncertainty first first_low first_high total total_low total_high".split()  # noqa: SIM905
    assert list(table["total"]) == pytest.approx([0.1, 0.9], abs=0.02)
    assert not (tmp_path / "s" / "screen.unfinished").exists()


def test_a_failed_run_comes_with_a_command_that_repeats_it(waypost):
    with pytest.raises(wp.ModelError, match="ZeroDivisionError") as caught:
        waypost("screen m.py:make --option limit=0.99 --workers 1 --out s")
    with pytest.raises(wp.ModelError, match=r"a=0\.99.*ZeroDivisionError"):
        waypost(str(caught.value).partition("repeat it with: waypost ")[2])


def test_discover_reads_what_simulate_wrote(waypost):
    waypost("simulate m.py:make --scenarios 300 --workers 1 --out runs.csv")
    assert "where a is at least 0.7;" in waypost("discover runs.csv 'y >= 0.7' --uncertainty a:b --out d")
    assert list(pd.read_csv("d/boxes.csv")["density"]) == [1]
