import os
import random
import signal
import time

import numpy as np
import pandas as pd
import pytest

import waypost as wp
from waypost.cases import find_model
from waypost.simulation import runner
from waypost.simulation.runner import Runner

OUTCOMES = {"y": wp.Minimize(), "pid": wp.Info()}


@pytest.fixture(autouse=True)
def spread_at_once(monkeypatch):
    monkeypatch.setattr(runner, "PROCESS_START", 0)
    monkeypatch.setattr(runner, "PROCESS_CALL", 0)


def model_that(act):
    """A model defined on the spot, as in a notebook."""
    parent = os.getpid()

    def noisy(x, rng):
        if os.getpid() != parent:
            act(x)
        return {"y": x + rng.normal(), "pid": os.getpid()}

    return wp.from_function(noisy, uncertainties={"x": wp.Real(0, 1)}, outcomes=OUTCOMES)


def test_processes_give_what_one_worker_gives_even_when_one_is_lost(tmp_path):
    def die_once(x):
        if x > 0.9 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    alone, spread = (wp.simulate(model_that(die_once), None, 100, workers=workers) for workers in (1, 2))
    assert (tmp_path / "died").exists() and os.getpid() not in set(spread["pid"])
    pd.testing.assert_frame_equal(alone.drop(columns="pid"), spread.drop(columns="pid"), check_exact=True)


def test_a_models_own_generators_give_the_same_in_processes():
    from random import gauss

    own = np.random.default_rng()
    model = wp.from_function(lambda: {"y": gauss() + random.random() + own.random(), "pid": 0}, outcomes=OUTCOMES)
    alone, spread = (wp.simulate(model, None, 400, workers=workers)["y"] for workers in (1, 2))
    assert alone.equals(spread) and alone.var() == pytest.approx(1 + 2 / 12, rel=0.2)


def test_a_hang_in_a_worker_names_its_scenario():
    model = model_that(lambda x: time.sleep(600 * (x == 0.5)))
    model.timeout = 1
    with pytest.raises(wp.ModelError, match=r"scenario 2 \(x=0.5\).*no answer within"):
        wp.simulate(model, None, pd.DataFrame({"x": [0, 0.1, 0.5, 1]}), workers=2)


def test_a_worker_that_cannot_start_fails_at_once():
    class Unloadable:
        def __reduce__(self):
            return __import__, ("a_library_that_is_missing",)

    model = model_that(lambda x: None)
    model.part = Unloadable()
    with pytest.raises(wp.ModelError, match=r"could not load the model.*a_library_that_is_missing"):
        wp.simulate(model, None, 10, workers=2)


@pytest.mark.slow
def test_a_model_that_always_crashes_is_blamed():
    with pytest.raises(wp.ModelError, match="workers died 3 times"):
        wp.simulate(model_that(lambda x: os._exit(1)), None, 10, workers=2)


def test_threads_give_what_one_worker_gives():
    alone, spread = (wp.simulate("lake", 0.04, 700, workers=workers) for workers in (1, 2))
    pd.testing.assert_frame_equal(alone, spread, check_exact=True)


def test_matrices_are_never_factored_from_two_threads_where_jax_would_hang():
    import jax.numpy as jnp

    class Solving(wp.JaxModel):
        uncertainties = {"a": wp.Real(1, 2)}
        outcomes = {"y": wp.Minimize()}

        def step(self, state, action, scenario, rng):
            return state, {"y": jnp.linalg.solve(scenario["a"] * jnp.eye(24), jnp.ones(24)).sum()}

    assert Runner(Solving(), 2).workers == 1 and Runner(find_model("lake"), 2).workers == 2
    runs = wp.simulate(Solving, None, 2000, workers=2)
    assert runs["y"].tolist() == pytest.approx((24 / runs["a"]).tolist(), rel=1e-5)
