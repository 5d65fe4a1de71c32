import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from toy_learn import Crossing, Omen, Shop, Tank, task_for

import waypost as wp
from waypost.learn.methods import DqnUrbe, Epopt, RobustDqn
from waypost.learn.pilot import Pilot
from waypost.learn.preference import PreferenceDqn, simplex
from waypost.simulation import method as methods
from waypost.simulation.baselines import Random
from waypost.simulation.method import Checkpoint, Solution

TINY = {"use": "", "hidden": [8], "episodes": 32}
BRIEF = [
    RobustDqn(updates=40, **TINY),
    DqnUrbe(updates=40, **TINY),
    Epopt(iterations=8, warm_up=2, **TINY),
    PreferenceDqn(updates=40, policies=3, **TINY),
]


def assert_same(one, other):
    np.testing.assert_equal(dict(one.policy.arrays), dict(other.policy.arrays))
    pd.testing.assert_frame_equal(*(each.tables["curve"].drop(columns="seconds") for each in (one, other)))


@pytest.fixture(scope="module")
def tank():
    return task_for(Tank(), train=8, validation=16, workers=2)


@pytest.mark.parametrize("method", BRIEF, ids=lambda method: type(method).__name__)
def test_an_interrupted_run_resumes_to_the_same_policy_and_that_loads(method, tank, tmp_path, monkeypatch):
    def interrupt(done, total):
        if done == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(methods, "CHECKPOINT_SECONDS", -1)
    task, rounds = replace(tank, checkpoint=Checkpoint(tmp_path / "work")), []
    with pytest.raises(KeyboardInterrupt):
        method.solve(replace(task, progress=interrupt))
    resumed = method.solve(replace(task, progress=lambda done, total: rounds.append(done)))
    assert rounds == [6, 7, 8]
    assert_same(resumed, method.solve(tank))
    resumed.save(tmp_path / "kept")
    loaded = Solution.read(tmp_path / "kept", tank.spec)
    np.testing.assert_array_equal(*(tank.runner.run(each.policy, tank.train).outcomes for each in (resumed, loaded)))


def test_seeds_and_sweeps_are_the_runs_that_they_would_be_alone_on_any_workers(tank):
    sweep = [{"error": 1.0}, {"error": 1.0, "effort": 5.0}]
    method = BRIEF[0].model_copy(update={"sweep": sweep, "seeds": 2})
    solution = method.solve(tank)
    assert_same(solution, method.solve(replace(tank, runner=tank.runner.alone())))
    assert solution.policy.names == ["agent-1-seed-1", "agent-2-seed-1", "agent-1-seed-2", "agent-2-seed-2"]
    assert (solution.seeds, solution.facts["weights"]) == ([1, 1, 2, 2], sweep * 2)
    assert list(solution.tables["curve"]) == ["seed", "policy", "steps", "seconds", "reward"]
    alone = BRIEF[0].model_copy(update={"weights": sweep[1]}).solve(tank)
    np.testing.assert_equal(dict(solution.policy[1].arrays), dict(alone.policy.arrays))
    assert not np.array_equal(*solution.policy.arrays["w0"][[1, 3]])


def test_the_agent_kept_is_the_best_on_the_curve(tank):
    solution = BRIEF[0].model_copy(update={"weights": {"error": 2.0}}).solve(tank)
    earned = -2 * tank.runner.run(solution.policy, tank.validation).outcomes[..., 0].mean()
    assert earned == pytest.approx(solution.tables["curve"].reward.max())


@pytest.mark.parametrize(("model", "helps"), [(Omen(), True), (Shop(), True), (Tank(), False)])
def test_rewards_are_paired_where_scenarios_differ_more_than_actions(model, helps):
    task = task_for(model)
    vectors = np.ones((len(task.spec.outcomes), 1))
    assert Pilot.fly(task, task.train, task.spec.menu()).pairing_helps(vectors) == helps


def test_principal_components_are_scikit_learns():
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import scale

    class Gauges(wp.Model):
        horizon, actions, outcomes = 20, wp.Choice(["watch"]), {"pay": wp.Maximize()}

        def reset(self, scenario, rng):
            return rng.normal(size=3) @ [[1, 900, 0, 2], [0, 300, 0.1, 1], [1, 0, 0, 0]]

        def observe(self, state):
            return {"gauge": state}

        def step(self, state, action, scenario, rng):
            return self.reset(scenario, rng), {"pay": 0}

    task = task_for(Gauges())
    pilot = Pilot.fly(task, task.train, task.spec.menu())
    seen, senses = pilot.runs.observations.reshape(-1, 4), pilot.senses(2)
    ours = ((seen - senses["centre"][0]) * senses["scale"][0]) @ senses["basis"][0]
    np.testing.assert_allclose(np.abs(ours), np.abs(PCA(2, whiten=True).fit_transform(scale(seen))), atol=1e-3)


def test_the_lattice_of_weights_is_even_and_within_its_limit():
    np.testing.assert_allclose(simplex(2, 5)[:, 0], [0, 0.25, 0.5, 0.75, 1])
    assert len(np.unique(simplex(3, 100), axis=0)) == 91  # 14 choose 2
    np.testing.assert_allclose(simplex(4, 60).sum(1), 1)


class Sealed(Crossing):
    transferable = False


class Levers(Crossing):
    actions = {name: wp.Real(0, 1) for name in "abcd"}


@pytest.mark.parametrize(
    ("model", "method", "message"),
    [
        (Sealed(), DqnUrbe(use=""), "cannot be stepped under another scenario; use robust-dqn"),
        (Tank(), RobustDqn(use="", sweep=[{"error": 1}, {"efort": 1}]), "table 2 of sweep: .*did you mean 'effort'"),
        (Tank(), RobustDqn(use="", sweep=[{"error": 1}], reward="error"), "both sweep and reward"),
        (Tank(), RobustDqn(use="", paired=True), "declare the model's idle action"),
        (Tank(), RobustDqn(use="", pca=2), "has 1 observations; lower it"),
        (Tank(), RobustDqn(use="", memory=3), "a run has 3 steps; lower it"),
        (Shop(), RobustDqn(use="", follow="dice"), "'dice' gives no metro map"),
        (Levers(), RobustDqn(use=""), "14,641 actions, past the limit of 2,000; lower grid"),
        (Shop(), Epopt(use="", distribution="gaussian"), 'use distribution = "categorical"'),
        (Shop(), Epopt(use="", iterations=50, warm_up=50), "takes all 50 iterations; lower it"),
        (Shop(), Epopt(use="", episodes=100), "too few for 200 iterations"),
        (Shop(), PreferenceDqn(use=""), "two or more objectives"),
        (Tank(), PreferenceDqn(use="", objectives=["error", "efort"]), "objectives: .*did you mean 'effort'"),
        (Tank(), PreferenceDqn(use="", reward="error"), "remove reward"),
    ],
)
def test_bad_settings_are_refused_before_any_work(model, method, message):
    with pytest.raises(wp.InputError, match=message):
        method.check(model.simulator().spec, {"dice": Random(use="")})


def test_checking_a_study_and_loading_a_network_need_no_jax():
    code = "import sys, waypost.learn.methods, waypost.simulation.rules.explorers; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
