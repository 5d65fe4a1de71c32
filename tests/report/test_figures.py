"""The report's numbers, against the flood model's formulas."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from toy_report import HARM, QUOTED, SCRIPT

import waypost as wp
from waypost.analysis.comparison import Estimate
from waypost.report import evidence as module
from waypost.report.evidence import Evidence, evidence
from waypost.report.findings import findings, headline
from waypost.report.plans import route_words
from waypost.report.progress_figures import over_seeds
from waypost.report.tables import robustness


def damage(results, height, which="test"):
    return 3 * np.maximum(results.scenarios(which)["rain"].to_numpy() - height, 0)


def test_representatives_are_chosen_on_validation_scenarios_alone(floods, tmp_path):
    scores = [-(3 * damage(floods, height, "validation").mean() + 3 * height) for height in range(3)]
    found = evidence(floods)
    assert found.chosen["tips"] == floods.spec.actions[np.argmax(scores)]
    assert found.baseline == "nothing"
    copy = shutil.copytree(floods.folder, tmp_path / "copy")
    for path in copy.glob("runs/*/test/summary.parquet"):
        table = pd.read_parquet(path)
        table.assign(mean=-table["mean"]).to_parquet(path)
    upside_down = evidence(wp.load(copy))
    assert (upside_down.chosen, upside_down.leader) == (found.chosen, found.leader)


def test_differences_are_paired_on_the_scenarios_that_both_met(floods):
    height = floods.spec.actions.index(evidence(floods).chosen["tips"])
    first, second = damage(floods, height)[:100], damage(floods, 0)[:100]
    low, high = stats.ttest_rel(first, second).confidence_interval()
    mark = wp.figures.differences(floods, ["damage"]).data[-1]
    reach = mark.x[0] - mark.error_x.arrayminus[0], mark.x[0] + mark.error_x.array[0]
    assert reach == pytest.approx((low, high), rel=1e-5)


def test_the_robustness_table_has_the_usual_measures_and_the_studys_own(floods):
    row, values = wp.figures.robustness_table(floods).loc[("damage", "nothing")], np.sort(damage(floods, 0))
    expected = {"mean": values.mean(), "worst": values[-1], "best": values[0], "cvar(20)": values[-60:].mean()}
    expected["worst-decile"] = np.percentile(values, 90)
    assert row[list(expected)].to_dict() == pytest.approx(expected, rel=1e-5)
    assert wp.figures.robustness_table(floods).loc[("cost", "nothing"), "regret(10)"] == 0


def test_reading_one_outcome_at_a_time_changes_nothing(floods, monkeypatch):
    whole = evidence(floods)
    monkeypatch.setattr(module, "NUMBERS_AT_ONCE", 1)
    piecemeal = Evidence(floods, ["cost"])
    assert piecemeal.behind == whole.behind
    assert piecemeal.profiles["plans", "cost"].measures == whole.profiles["plans", "cost"].measures


def test_boxes_bars_bands_and_ranges_show_the_right_quantiles(floods):
    values = damage(floods, 0)
    ridge, box = wp.figures.distributions(floods, ["damage"]).data[:2]
    drawn = [box[part][0] for part in ("lowerfence", "q1", "median", "q3", "upperfence")]
    assert drawn == pytest.approx(np.percentile(values, [5, 25, 50, 75, 95]), rel=1e-5)
    heights = ridge.y - ridge.y.min()
    assert np.average(ridge.x, weights=heights) == pytest.approx(6, abs=0.1)
    assert heights[(ridge.x > 2) & (ridge.x < 10)].min() > 0.85 * heights.max()  # the rain is evenly spread

    bars = next(each for each in wp.figures.trade_offs(floods, ["damage", "cost"]).data if each.name == "nothing")
    assert bars.x[:2] == pytest.approx(np.percentile(values, [25, 75]), rel=1e-5)
    band, line = wp.figures.bands(floods, ["damage"], shown=["nothing"]).select_traces({"name": "nothing"})
    assert [min(band.y), line.y[0], max(band.y)] == pytest.approx([0.4, 2, 3.6], abs=0.15)
    training, test = wp.figures.training_against_test(floods, ["damage"]).data[:2]
    assert [training.x[0], test.x[0]] == pytest.approx([4.5, 6], abs=0.3)


def test_parallel_coordinates_put_the_better_end_on_top(floods):
    axes = wp.figures.parallel_coordinates(floods, ["cost", HARM]).data[0].dimensions
    assert axes[1].range == (6, 0)
    assert len(axes[1].values) == sum(len(floods.solution(name).policy) for name in floods.methods)


def test_a_seed_that_stopped_early_keeps_its_last_value():
    curve = pd.DataFrame({"seed": [1, 1, 2, 2], "x": [0, 10, 0, 20], "y": [0, 1, 0, 4]})
    assert over_seeds(curve, "x", "y").to_dict("list") == {1: [0, 1, 1], 2: [0, 2, 4]}


def test_operator_shares_add_up_and_seeds_make_a_band(floods):
    assert sum(np.array(each.y) for each in wp.figures.operator_shares(floods).data) == pytest.approx(1)
    band, line = wp.figures.search_progress(floods).data[:2]
    last = floods.solution("plans").tables["curve"].groupby("seed")["epsilon_progress"].last()
    assert (max(band.y), line.y[-1]) == pytest.approx((last.max(), last.mean()))


def test_the_heat_map_shows_the_failing_outcome_over_the_rain(floods):
    first = wp.figures.heat_maps(floods, SCRIPT).data[0]
    assert np.nanmean(first.z, axis=0) == pytest.approx(3 * np.array(first.x), abs=0.4)


def test_a_figure_is_the_same_from_results_their_folder_or_the_findings(floods):
    for draw, stage in (wp.figures.indices, "screen"), (wp.figures.boxes, f"discover/{SCRIPT}"):
        assert draw(floods).to_json() == draw(floods.folder).to_json() == draw(floods.findings(stage)).to_json()
    assert wp.figures.robustness_table(floods.folder).equals(wp.figures.robustness_table(floods))


def test_a_studys_heat_map_takes_other_axes(floods):
    first = wp.figures.heat_maps(floods, y="rain").data[0]
    assert np.nanmean(first.z, axis=1) == pytest.approx(3 * np.array(first.y), abs=0.4)


def test_findings_give_gains_and_losses_in_units(floods):
    found = evidence(floods)
    runs = floods.runs(found.leader, policy=found.chosen[found.leader])
    mean, saved = runs["damage"].mean(), (damage(floods, 0)[: len(runs)] - runs["damage"]).mean()
    answers = findings(found, floods.hindsight())
    assert (
        headline(found).count("Against “nothing”, in 300 test futures, it does better on damage, but worse on cost.")
        == 1
    )
    expected = f"Mean damage is ${mean:.3g}M, which is ${saved:.3g}M ({saved / (mean + saved):.0%}) lower"
    assert f"{expected} than under “nothing”." in answers["What holds up"]
    assert f"${runs['cost'].mean():.3g}M higher" in answers["What it trades away"][0]
    assert "rain is at least 3" in answers["Where it fails"][0]
    assert "rain (for damage)" in answers["What to watch"][-1]


def test_routes_read_as_their_changes(floods):
    assert route_words(floods.spec, [0, 0, 2]) == "none, then high from 2050"
    assert route_words(floods.spec, [2, 2, 2]) == "high throughout"


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda results: wp.figures.bands(results, ["damge"]), "damage"),
        (lambda results: wp.figures.trade_offs(results, ["cost"]), "two outcomes"),
        (lambda results: wp.figures.boxes(results, QUOTED), "discovery"),
        (lambda results: wp.figures.bands(results.findings("screen")), "a study's results"),
        (lambda results: wp.figures.boxes(results.findings("screen")), "wp.discover"),
        (lambda results: wp.figures.indices(results.findings(f"discover/{SCRIPT}")), "wp.screen"),
        (lambda results: wp.figures.heat_maps(results.findings(f"discover/{SCRIPT}")), "table of runs"),
        (lambda results: wp.figures.heat_maps(results.runs("nothing"), x="rain"), "outcome, x and y"),
        (wp.figures.learning_curves, "no agent that learns"),
    ],
)
def test_a_figure_that_cannot_be_drawn_says_why(floods, draw, message):
    with pytest.raises(wp.InputError, match=message):
        draw(floods)


@pytest.mark.parametrize(
    ("steps", "places", "title"), [([10, 20], [10, 20], "simulator steps"), ([9, 9], [1, 2], "checkpoint")]
)
def test_learning_curves_average_seeds_even_if_all_was_simulated_at_the_start(floods, steps, places, title):
    results = wp.load(floods.folder)
    curve = {"seed": [1, 1, 2, 2], "policy": list("aabb"), "steps": steps * 2, "reward": [0, 2, 4, 8]}
    results.solution("rules").tables["curve"] = pd.DataFrame(curve)
    figure = wp.figures.learning_curves(results)
    band, line = figure.data
    assert (list(line.x), list(line.y), list(band.y)) == (places, [2, 5], [4, 8, 2, 0])
    assert figure.layout.xaxis.title.text == title


def test_the_stability_plot_has_each_plans_curve_and_the_count_chosen(tmp_path):
    model = wp.from_function(lambda u: {"y": u}, uncertainties={"u": wp.Real(0, 1)}, outcomes={"y": wp.Minimize()})
    study = {"model": model, "methods": {"same": {"use": "fixed"}}, "scenarios": {"train": "auto", "test": 2}}
    results = wp.run(study, tmp_path, quiet=True, workers=1)
    lines, chosen = wp.figures.stability(results).data
    assert lines.y[lines.x == 2000] == pytest.approx([0.5] * 10, abs=0.01)
    assert chosen.x[0] == len(results.scenarios("train"))
    assert f"The stability test chose {chosen.x[0]} training" in (tmp_path / "report.html").read_text("utf-8")


def test_a_stability_test_that_did_not_settle_is_among_the_findings(tmp_path):
    spaces = {"uncertainties": {"u": wp.Real(0, 1)}, "levers": {"x": wp.Choice(["a", "b"])}}
    model = wp.from_function(lambda u, x: {"y": u > 0.1}, **spaces, outcomes={"y": wp.Maximize()})
    methods = {"plans": {"use": "exhaustive", "robustness": "worst-decile"}}
    study = {"model": model, "methods": methods, "scenarios": {"train": "auto", "validation": 20, "test": 20}}
    results = wp.run(study, tmp_path, quiet=True, workers=1)
    opening, rest = (tmp_path / "report.html").read_text("utf-8").split("</section>", 1)
    assert all("did not settle for y (worst-decile)" in part for part in (opening, rest))
    assert wp.figures.stability(results).layout.annotations[0].text == "y: worst-decile (not settled)"


def test_the_headline_owns_up_when_the_test_favours_another_method(floods):
    found = Evidence(floods, ["damage"])
    assert "in doubt" not in headline(found)
    found.behind["rules"] = Estimate(2, 1, 3)
    assert headline(found).endswith("The choice is in doubt: 1 other method scored higher in the test.")


def test_a_method_that_met_fewer_futures_is_never_marked_best(floods):
    rows = {row[0].text: row for row in next(iter(robustness(evidence(floods)).values())).rows}
    assert rows["tips"][0].note == "100 futures"
    assert not any(cell.best for cell in rows["tips"])
    means = {name: float(row[1].text) for name, row in rows.items()}
    assert means.pop("tips") < min(means.values())  # the same wall, in milder futures
    assert [name for name, row in rows.items() if row[1].best] == [min(means, key=means.get)]
