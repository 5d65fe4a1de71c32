"""The built wheel does the main job on its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import waypost as wp
from waypost.study.bundled import BUNDLED


@pytest.mark.slow
def test_the_wheel_runs_the_main_job_outside_the_checkout(tmp_path):
    def pip(*words):
        subprocess.run([sys.executable, "-m", "pip", *words, "-q", "--no-deps"], check=True)

    pip("wheel", str(Path(__file__).parents[1]), "-w", str(tmp_path))
    pip("install", str(next(tmp_path.glob("*.whl"))), "--target", str(site := tmp_path / "site-packages"))
    settings = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}, "text": True}
    assert str(site) in subprocess.check_output([sys.executable, "-c", "import waypost; print(waypost)"], **settings)
    printed = subprocess.check_output([sys.executable, "-m", "waypost", "run", "victoria"], **settings)
    assert printed.endswith(f"{tmp_path / 'results/victoria/report.html'}\n")
    results = wp.load(tmp_path / "results/victoria")
    assert len(results.methods) == BUNDLED["victoria"].read_text().count("[methods.")
    nothing, agent = (results.rewards(name, results.weights).mean() for name in ("no-action", "free-agent"))
    assert agent > nothing
    assert wp.advise(results.folder).action in results.spec.actions
