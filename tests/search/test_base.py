"""Every search, against brute force and against the troubles that users of other tools have reported."""

import numpy as np
import pandas as pd
import pytest
from toy_search import Dike, every_dike, plans_of, schaffer, search, task_for, undominated

import waypost as wp
from waypost.simulation.method import Solution

evolutions = pytest.mark.parametrize("use", ["eps-nsga2", "borg"])
FINE = {"cost, total": 1e-6, "safety": 1e-9}


def assert_same(one, other):
    for name, table in one.tables.items():
        timeless = (each.drop(columns="seconds", errors="ignore") for each in (table, other.tables[name]))
        pd.testing.assert_frame_equal(*timeless, check_exact=True)
    np.testing.assert_equal(dict(one.policy.arrays), dict(other.policy.arrays))
    assert one.facts == other.facts


@pytest.mark.parametrize("use", ["eps-nsga2", "borg", "exhaustive"])
def test_a_small_space_gives_the_brute_force_front_and_ends_there(use):
    task = task_for(Dike())
    runs = every_dike(task.train.codes[:, 0])
    solution = search(task, use, **({} if use == "exhaustive" else {"epsilons": FINE}))
    robust = {plan: (run[0, 0], -np.percentile(run[:, 1], 10)) for plan, run in runs.items()}
    assert set(plans_of(solution)) == undominated(robust)
    expected = np.array([robust[plan] for plan in plans_of(solution)]) * [1, -1]
    np.testing.assert_allclose(solution.tables["front"][["cost, total", "safety"]], expected)
    assert solution.tables["spread"][["evaluations", "stopped"]].to_numpy().tolist() == [[256, "exhausted"]]


@evolutions
def test_mixed_levers_converge_and_are_reported_as_values(use):
    solution = wp.solve(schaffer(), use, train=1, evaluations=1500, epsilons={"near": 0.1, "far": 0.1}, quiet=True)
    table = solution.table()
    assert set(table["kind"]) == {30} and set(table["n"]) == {3}
    assert table["x"].between(-0.1, 2.1).all() and len(table) >= 18
    np.testing.assert_allclose(table["far"], -((table["x"] - 2) ** 2))


@evolutions
def test_no_plan_is_run_twice_even_across_seeds(use, monkeypatch):
    task, asked = task_for(Dike(), train=1), []
    run = task.runner.run

    def watched(policy, *arguments, **keywords):
        asked.extend(plan.tobytes() for plan in policy.arrays["plan"])
        return run(policy, *arguments, **keywords)

    monkeypatch.setattr(task.runner, "run", watched)
    solution = search(task, use, evaluations=150, population=20, seeds=2, epsilons=FINE)
    assert solution.facts["evaluations"] == 300
    assert 150 < len(asked) == len(set(asked))
    assert asked[:4] == [np.full((4, 1), code, float).tobytes() for code in range(4)]


@evolutions
@pytest.mark.parametrize(
    ("model", "settings", "budgets"),
    [
        (schaffer, {}, (500, 1000)),
        (schaffer, {"population": 12, "seeds": 2}, (7, 333, 334, 400)),
        (Dike, {"population": 10}, (55, 130)),
        (Dike, {"policy": "tree", "population": 20}, (33, 90)),
    ],
)
def test_a_budget_extends_exactly(use, model, settings, budgets, tmp_path):
    for budget in budgets:
        extended = search(task_for(model(), 2, folder=tmp_path), use, evaluations=budget, **settings)
    assert_same(extended, search(task_for(model(), 2), use, evaluations=budgets[-1], **settings))
    shorter = search(task_for(model(), 2, folder=tmp_path), use, evaluations=budgets[0], **settings)
    assert_same(shorter, search(task_for(model(), 2), use, evaluations=budgets[0], **settings))


def test_an_interrupted_search_simulates_only_what_is_left(tmp_path):
    def interrupt(done, total):
        if done >= 300:
            raise KeyboardInterrupt

    settings = {"evaluations": 450, "epsilons": {"near": 0.1, "far": 0.1}}
    with pytest.raises(KeyboardInterrupt):
        search(task_for(schaffer(), 1, folder=tmp_path, progress=interrupt), "borg", **settings)
    task = task_for(schaffer(), 1, folder=tmp_path)
    assert_same(search(task, "borg", **settings), search(task_for(schaffer(), 1), "borg", **settings))
    assert task.runner.steps == 150


def test_one_seed_fixes_everything_whatever_the_workers():
    one, two, other = (
        wp.solve("lake", "borg", train=16, evaluations=300, seeds=2, seed=seed, workers=workers, quiet=True)
        for seed, workers in [(1, 1), (1, 2), (2, 1)]
    )
    assert_same(one, two)
    assert not one.tables["front"].equals(other.tables["front"])


@evolutions
def test_seeds_merge_into_one_front_with_its_spread(use):
    fine = {"near": 1e-6, "far": 1e-6}
    solution = search(task_for(schaffer(), 1), use, evaluations=400, seeds=3, epsilons=fine)
    spread, front = solution.tables["spread"], solution.tables["front"]
    assert spread["seed"].tolist() == [1, 2, 3] and spread["hypervolume"].nunique() == 3
    assert spread["kept"].tolist() == np.bincount(solution.seeds, minlength=4)[1:].tolist()
    assert solution.facts["hypervolume"] > spread["hypervolume"].max()
    assert len(undominated(dict(enumerate(front[["near", "far"]].to_numpy() * [1, -1])))) == len(front)


def test_hypervolume_respects_directions_and_reports_its_reference():
    solution = search(task_for(schaffer(), 1), "borg", evaluations=2000, reference={"near": 4, "far": -4})
    assert solution.facts["reference"] == {"near": 4, "far": -4} and solution.facts["signs"] == {"near": -1, "far": 1}
    # Under the true front lie 16 - 8/3; default epsilons are coarse here, as random plans spread so widely.
    assert 12.3 < solution.facts["hypervolume"] < 40 / 3
    curve = solution.tables["curve"]
    assert curve["evaluations"].iloc[-1] == curve["steps"].iloc[-1] == 2000
    assert all(curve[name].is_monotonic_increasing for name in ("evaluations", "seconds", "epsilon_progress"))
    shares = curve.filter(like="share_")
    assert list(shares) == [f"share_{name}" for name in ("sbx", "de", "pcx", "spx", "undx", "um")]
    np.testing.assert_allclose(shares.sum(axis=1), 1)


@pytest.mark.parametrize("use", ["eps-nsga2", "borg", "exhaustive"])
def test_constraints_read_as_written(use):
    task = task_for(Dike())
    robust = {plan: run.mean(0) for plan, run in every_dike(task.train.codes[:, 0]).items()}
    feasible = {
        plan: (cost, -safety) for plan, (cost, safety, height) in robust.items() if safety >= 0.5 and height < 6
    }
    solution = search(task, use, robustness="mean", constraints=["safety >= 0.5", "height < 6"], epsilons=FINE)
    assert set(plans_of(solution)) == undominated(feasible)


@pytest.mark.parametrize("use", ["eps-nsga2", "borg", "exhaustive"])
def test_with_nothing_feasible_the_nearest_miss_is_shown(use):
    said = []
    solution = search(task_for(Dike(), 2, say=said.append), use, constraints="height >= 13")
    assert plans_of(solution) == [("rebuild",) * 4]
    assert not solution.facts["feasible"] and solution.facts["hypervolume"] == 0
    assert "nothing met the constraints; the nearest miss has height = 12 against height >= 13" in said[-1]
    assert solution.table()["misses"].tolist() == ["height = 12 against height >= 13"]


def test_each_outcome_may_have_its_own_measure_and_direction():
    task = task_for(Dike())
    runs = every_dike(task.train.codes[:, 0])
    measures = {"cost, total": "domain(9)", "safety": lambda values: values.min() + values.max()}
    solution = search(task, "exhaustive", robustness=measures, constraints=["cost, total <= 15"])
    assert solution.facts["signs"] == {"cost, total": 1, "safety": 1}
    costs = {plan: (run[0, 0] > 9, -run[:, 1].min() - run[:, 1].max()) for plan, run in runs.items() if run[0, 0] <= 15}
    assert set(plans_of(solution)) == undominated(costs)


def test_regret_does_not_depend_on_the_order_of_evaluation():
    task = task_for(Dike())
    runs = every_dike(task.train.codes[:, 0])
    safest = runs[("rebuild",) * 4][:, 1]
    regrets = {plan: (run[0, 0], (safest - run[:, 1]).max()) for plan, run in runs.items()}
    solution = search(task, "borg", robustness="regret", epsilons=FINE)
    assert set(plans_of(solution)) == undominated(regrets)
    np.testing.assert_allclose(
        solution.tables["front"].iloc[:, 1:], [regrets[p] for p in plans_of(solution)], atol=1e-12
    )


def test_default_epsilons_are_said_and_can_be_typed_back():
    said = []
    first = search(task_for(Dike(), say=said.append), "eps-nsga2", evaluations=120, epsilons={"safety": 0.01})
    assert said == [f"epsilons: cost, total = {first.facts['epsilons']['cost, total']:g}"]
    assert_same(first, search(task_for(Dike()), "eps-nsga2", evaluations=120, epsilons=first.facts["epsilons"]))


def test_default_epsilons_are_in_the_measures_own_units():
    facts = search(task_for(Dike()), "borg", evaluations=1, robustness=lambda values: values.mean() / 1000).facts
    dearest = 8.3 * (1 - 0.83**4) / 0.17
    assert facts["epsilons"]["cost, total"] == pytest.approx(dearest / 1000 / 200, rel=0.05)


@evolutions
def test_one_objective_gives_one_policy(use):
    table = search(task_for(schaffer(), 1), use, objectives="near", evaluations=2000).table()
    assert len(table) == 1 and table["near"].item() < 1e-3


@evolutions
def test_marascos_rule_ends_a_search_early(use):
    spread = search(task_for(schaffer(), 1), use, stop="marasco", population=20, evaluations=20_000).tables["spread"]
    assert spread["stopped"].item() == "marasco" and 11 * 20 <= spread["evaluations"].item() < 20_000


@pytest.mark.parametrize("settings", [{"policy": "tree"}, {"policy": "rbf"}, {"policy": "rbf", "shape": "gaussian"}])
def test_closed_loop_fronts_are_stored_and_repeat(settings, tmp_path):
    task = task_for(Dike(), 3)
    search(task, "borg", evaluations=200, robustness="mean", **settings).save(tmp_path)
    solution = Solution.read(tmp_path, task.spec)
    means = task.runner.run(solution.policy, task.train).outcomes.mean(1)[:, :2]
    np.testing.assert_allclose(solution.tables["front"][["cost, total", "safety"]], means)
    # The constant policies start the search, so both ends of the front are there.
    safest = every_dike(task.train.codes[:, 0])[("rebuild",) * 4][:, 1].mean()
    assert means[0, 0] == 0 and means[-1, 1] > safest - solution.facts["epsilons"]["safety"]


def test_feedback_beats_any_plan_on_the_cartpole():
    settings = {"train": 16, "evaluations": 1500, "robustness": "mean", "quiet": True, "workers": 1}
    plan, rbf = (wp.solve("cartpole", "borg", policy=policy, **settings) for policy in ("plan", "rbf"))
    assert plan.table()["reliability"].item() < 150 and rbf.table()["reliability"].item() == 200


def test_levers_with_one_value_or_a_log_scale():
    levers = {"fixed": wp.Real(2, 2), "only": wp.Choice(["it"]), "n": wp.Integer(1, 40, log=True)}
    model = wp.from_function(
        lambda fixed, only, n: {"gap": abs(n - 17) * fixed}, levers=levers, outcomes={"gap": wp.Minimize()}
    )
    solution = search(task_for(model, 1), "borg", population=10)
    assert solution.table()[["fixed", "only", "n"]].to_numpy().tolist() == [[2, "it", 17]]
    assert solution.facts["evaluations"] <= 40


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epsilons": [0.1, 0.1]}, "epsilons.*name of its objective"),
        ({"epsilons": {"safty": 0.1}}, "epsilons: unknown objective 'safty'; did you mean 'safety'"),
        ({"epsilons": {"height": 0.1}}, "'height' is not an objective"),
        ({"epsilons": {"safety": 0}}, "epsilons"),
        ({"objectives": ["height"]}, "objectives: 'height' has no direction"),
        ({"objectives": []}, "objectives: there are none"),
        ({"robustness": "worst-decil"}, "robustness: unknown robustness measure 'worst-decil'; did you mean"),
        ({"robustness": {"safty": "mean"}}, "robustness: unknown outcome 'safty'"),
        ({"constraints": ["safety = 1"]}, "constraints: 'safety = 1' is not a condition"),
        ({"policy": "tree", "observe": ["freebord"]}, "observe: unknown observation 'freebord'; did you mean"),
        ({"depth": 3}, 'depth has no effect on this policy; remove it, or set policy = "tree"'),
    ],
)
def test_bad_settings_are_refused_before_any_work(settings, message):
    task = task_for(Dike())
    with pytest.raises(wp.InputError, match=message):
        search(task, "borg", **settings)
    assert task.runner.steps == 0


def test_a_whole_run_model_has_nothing_to_react_to():
    with pytest.raises(wp.InputError, match=r'policy: bowls has no observe.*use policy = "plan"'):
        search(task_for(schaffer()), "borg", policy="rbf")
