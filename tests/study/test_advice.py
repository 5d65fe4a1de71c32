import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from toy_pathways import BOTH, Omen
from typer.testing import CliRunner

import waypost as wp
from waypost.cli import app
from waypost.pathways.adviser import FREE
from waypost.simulation.runner import Runner
from waypost.study.advice_stage import Stored, adviser_for

SEARCH = {"plans": {"use": "exhaustive", "robustness": "mean"}}


def run(model, folder, methods=SEARCH, **more):
    study = {"model": model, "scenarios": {"train": 40, "validation": 100, "test": 20}, "methods": methods}
    return wp.run(study | more, folder, quiet=True, workers=1)


@pytest.fixture(scope="module")
def front(tmp_path_factory):
    """A study with a front of one plan, and no agent."""
    return run(Omen(), tmp_path_factory.mktemp("front"))


class Stakes(Omen):
    """A levee does twice the good of a dam, at a cost, so the front has both."""

    def step(self, state, action, scenario, rng):
        last = state[0] == 2
        state, outcomes = super().step(state, action, scenario, rng)
        return state, {"benefit": outcomes["benefit"] * 2, "cost": 1.0} if last and action == "levee" else outcomes


@pytest.fixture(scope="module")
def guided(tmp_path_factory):
    methods = SEARCH | {
        "look": {"use": "lookahead", "follow": "plans", "weights": BOTH},
        "rules": {"use": "signposts", "agent": "look"},
    }
    return run(Stakes(), tmp_path_factory.mktemp("guided"), methods, advice={"method": "look"})


def history(gauge, *actions):
    seen = [{"gauge": 0, "gossip": 0}] + [{"gauge": gauge, "gossip": 0.5}] * len(actions)
    return [row | {"action": action} for row, action in zip(seen, [*actions, None], strict=True)]


@pytest.mark.parametrize("past", [("wait", "wait"), ("levee", "dam")])
@pytest.mark.parametrize(("gauge", "best"), [(15, "dam"), (85, "levee")])
def test_advice_reads_the_signal_on_the_map_and_off_it(front, gauge, best, past):
    advice = wp.advise(front, history(gauge, *past))
    assert (advice.action, advice.step, advice.date, advice.on_map) == (best, 3, "2050", past[0] == "wait")
    assert advice.compared_with == "wait" and advice.runner_up not in (None, best)
    assert advice.effects["action"].to_dict() == pytest.approx({"benefit": 10, "cost": 0}, abs=1)
    assert advice.effects["runner_up"].to_dict() == pytest.approx({"benefit": 0, "cost": 0}, abs=1)
    assert "benefit" in advice.reason and not advice.warnings


def test_building_early_costs_1_and_gains_nothing(front):
    for past in (None, history(85, "levee")):
        advice = wp.advise(front, past)
        assert advice.action == "wait"
        assert advice.effects["runner_up"].to_dict() == pytest.approx({"benefit": 0, "cost": 1}, abs=0.5)


def test_the_command_advises_what_was_simulated_and_earns_the_worth_of_adapting(guided):
    stored, scenarios = Stored.read(guided), guided.scenario_set("test")
    policy = adviser_for(guided, "look", stored.pathway, stored.effects).policy(np.array([[FREE] * 3, [2, FREE, FREE]]))
    runs = Runner(Stakes(), 1).run(policy, scenarios, ["observations", "actions"])
    assert runs.outcomes[..., 0].mean(1) == pytest.approx([15, 15], abs=1)
    for seen, taken in zip(
        runs.observations[:, ::4].reshape(-1, 3, 2), runs.actions[:, ::4].reshape(-1, 3), strict=True
    ):
        names = [guided.spec.actions[int(code)] for code in taken]
        table = pd.DataFrame(seen, columns=["gauge", "gossip"]).assign(action=[*names[:2], None])
        assert wp.advise(guided, table).action == names[2]


def test_signposts_give_their_rule_and_need_only_its_columns(guided):
    rows = [{"action": "wait"}, {"action": "wait"}, {"gauge": 90}]
    advice = wp.advise(guided, rows, method="rules")
    assert advice.action == "levee" and "if gauge >= " in advice.reason
    with pytest.raises(wp.InputError, match="missing column gossip"):
        wp.advise(guided, rows)


def test_a_named_map_is_kept_to(front):
    planned = front.solution("plans").table()["2050"].item()
    assert {wp.advise(front, history(gauge, "wait", "wait"), method="plans").action for gauge in (15, 85)} == {planned}


def test_the_model_gives_exact_effects(front):
    advice = wp.advise(front, history(85, "dam", "dam"), model=Omen())
    assert advice.action == "levee"
    assert advice.effects["action"].to_dict() == pytest.approx({"benefit": 10, "cost": 0})


def test_unfamiliar_observations_are_named(front):
    advice = wp.advise(front, history(500, "wait"))
    assert [(each["observation"], each["step"], each["value"]) for each in advice.outside] == [("gauge", 2, 500)]
    assert "outside everything seen in training" in advice.warnings[0]


class Once(Omen):
    """A levee can be built only by those who have never taken the dam, which the observations do not show."""

    def reset(self, scenario, rng):
        return 0, 0.0, 0.0, False

    def step(self, state, action, scenario, rng):
        after, outcomes = super().step(state, action, scenario, rng)
        return (*after, state[3] or action == "dam"), outcomes

    def allowed(self, state):
        return ["wait", "dam"] if state[3] else ["wait", "dam", "levee"]


def test_closed_actions_are_not_advised(tmp_path):
    results = run(Once(), tmp_path)
    assert wp.advise(results, history(85, "wait", "wait")).action == "levee"
    advice = wp.advise(results, history(85, "dam", "wait"))
    assert "levee" not in (advice.action, advice.runner_up) and "rules out levee" in advice.warnings[0]
    advice = wp.advise(results, [row | {"allowed": "wait"} for row in history(85, "wait", "wait")])
    assert (advice.action, advice.runner_up) == ("wait", None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gauge,gossip\n0,0", "row 1 lacks the column action"),
        ("gossip,action\n0,wait\n1,", "reads the missing column gauge"),
        ("gauge,gossip,action\n0,0,wait\n,1,", "row 3: gauge is empty"),
        ("gage,gossip,action\n0,0,", "unknown column 'gage'; did you mean 'gauge'"),
        ("gauge,gossip,action\n0,0,dan\n1,1,", "row 2: action: unknown action 'dan'; did you mean 'dam'"),
        ("gauge,gossip,action\n" + "0,0,wait\n" * 3 + "1,1,", "row 5: this is step 4, but the horizon is 3"),
        ("gauge,gossip,action\n" + "0,0,wait\n" * 3, "nothing is left to decide"),
        ("gauge,gossip,action\n0,0,wait", "add a row of what is observed now"),
        ("gauge,gossip,action\n0,0,\n1,1,", "row 2: action is empty"),
        ("gauge,gossip,action\n0,0,wait\nhigh,1,", "row 3: gauge: 'high' is not a number"),
        ("date,gauge,gossip,action\n2040,0,0,wait\n2050,1,1,", "the date is 2040, but step 1 is 2030"),
        ("gauge,gossip,action", "there are no rows"),
    ],
)
def test_a_bad_history_gets_one_line(front, tmp_path, text, message):
    (path := tmp_path / "history.csv").write_text(text)
    with pytest.raises(wp.InputError, match=message) as error:
        wp.advise(front, path)
    assert str(error.value).startswith(str(path)) and "\n" not in str(error.value)


def test_a_spreadsheets_history_reads_the_same(front, tmp_path):
    text = "Our history;;\r\nAction;Gauge;Gossip;Remarks\r\nWait;;;a dry year\r\n WAIT ;;\r\n;85,5;0,5\r\n"
    (path := tmp_path / "history.csv").write_text(text, "utf-8-sig")
    assert wp.advise(front, path).to_dict() == wp.advise(front, history(85.5, "wait", "wait")).to_dict()


def test_a_template_goes_through_the_command_without_the_model_or_heavy_libraries(guided, tmp_path):
    path, folder = tmp_path / "history.csv", str(guided.folder)
    assert CliRunner().invoke(app, ["advise", folder, "--template", str(path), "--step", "3"]).exit_code == 0
    assert list(pd.read_csv(path)) == ["date", "gauge", "gossip", "action"]
    expected = wp.advise(guided, path)
    assert expected.headline in CliRunner().invoke(app, ["advise", folder, "--history", str(path)]).output
    ban = "import sys; sys.modules.update(jax=None, numba=None, sklearn=None); from waypost.cli import main; main()"
    words = [sys.executable, "-c", ban, "advise", folder, "--history", path, "--json"]
    assert json.loads(subprocess.run(words, capture_output=True, check=True).stdout) == expected.to_dict()


def test_a_study_with_nothing_to_advise_from_says_so(tmp_path):
    with pytest.raises(wp.InputError, match="holds no advice"):
        wp.advise(run(Omen(), tmp_path, {"nothing": {"use": "fixed"}}))
