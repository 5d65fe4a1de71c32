"""Real processes, really killed."""

import random
import resource
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from toy_models import write_study

import waypost as wp

pytestmark = pytest.mark.slow

EVERY_STAGE = """
[options]
pause = 0.0001

[screen]
samples = 128
plan = "flush"

[methods.plans]
use = "borg"
policy = "tree"
evaluations = 600
seeds = 2

[methods.pathways]
use = "eps-nsga2"
evaluations = 60
population = 10

[methods.agent]
use = "robust-dqn"
episodes = 1500
updates = 1500

[methods.navigator]
use = "robust-dqn"
follow = "pathways"
updates = 300

[discover.dry]
method = "agent"
fails = "supply < 20"
"""
# Checkpoints come often, so that kills land between and inside them.
COMMAND = "import waypost.simulation.method as m, waypost.cli; m.CHECKPOINT_SECONDS = 0.2; waypost.cli.main()"


def start(folder, out, *more, **settings):
    words = [sys.executable, "-c", COMMAND, "run", "study.toml", "--out", out, *more]
    return subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **settings)


def finish(process):
    errors = process.communicate(timeout=900)[1]
    assert process.returncode == 0, errors


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A study of every kind of stage, with the results of an unbroken run on one worker."""
    folder = tmp_path_factory.mktemp("faults")
    study = write_study(folder, EVERY_STAGE)
    study.write_text(study.read_text().replace("enabled = false", ""))
    finish(start(folder, "unbroken", "--workers", "1"))
    return folder


def assert_as_unbroken(folder, out):
    assert (folder / out / "summary.csv").read_bytes() == (folder / "unbroken" / "summary.csv").read_bytes()
    ours, theirs = wp.load(folder / out), wp.load(folder / "unbroken")
    pd.testing.assert_frame_equal(ours.runs(), theirs.runs(), check_exact=True)
    assert ours.findings("screen").tables["sensitivity"].equals(theirs.findings("screen").tables["sensitivity"])
    assert ours.findings("discover/dry").facts == theirs.findings("discover/dry").facts
    assert not (folder / out / "earlier").exists()


def test_thirty_kills_at_random_moments_lose_and_change_nothing(folder):
    rng, kills, attempt = random.Random(0), 0, 0
    while kills < 30:
        out, finished, patience = f"killed-{(attempt := attempt + 1)}", {}, 2.0
        manifest = folder / out / "study.json"
        while True:
            stamp = manifest.exists() and manifest.stat().st_mtime_ns
            process = start(folder, out, "--workers", str(rng.choice([1, 2])))
            while process.poll() is None and stamp == (manifest.exists() and manifest.stat().st_mtime_ns):
                time.sleep(0.02)
            try:
                process.wait(rng.uniform(0, patience))
                break
            except subprocess.TimeoutExpired:
                process.send_signal(signal.SIGKILL if kills % 4 else signal.SIGINT)
                process.communicate(timeout=60)
            kills += 1
            now = {path: path.stat().st_mtime_ns for path in (folder / out).glob("[!c]*/**/stage.json")}
            assert finished.items() <= now.items()
            finished, patience = now, 2.0 if now != finished else patience * 1.5
        finish(process)
        assert_as_unbroken(folder, out)


def test_a_full_disk_gets_one_line_and_loses_nothing(folder):
    for size in (500, 6_000, 30_000, 1_000_000):
        limit = size, size
        process = start(folder, "full", preexec_fn=lambda limit=limit: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
        errors = process.communicate(timeout=900)[1]
        assert process.returncode == 1 and "the disk is full" in errors and "Traceback" not in errors, errors
    finish(start(folder, "full"))
    assert_as_unbroken(folder, "full")


def test_a_cluster_that_loses_a_worker_gives_the_same_results(folder, tmp_path, monkeypatch):
    from distributed import Client, LocalCluster

    monkeypatch.chdir(tmp_path)  # so that the workers cannot see the model's files
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as cluster, Client(cluster, set_as_default=False) as client:
        process = start(folder, "cluster", "--cluster", cluster.scheduler_address)
        while process.poll() is None and not (folder / "cluster" / "screen").exists():
            time.sleep(0.05)
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
        subprocess.run(["kill", "-9", str(next(iter(cluster.workers.values())).pid)], check=True)
        finish(process)
        for model in ("lake", "victoria"):
            pd.testing.assert_frame_equal(wp.simulate(model, cluster=client), wp.simulate(model), check_exact=True)
    assert_as_unbroken(folder, "cluster")
