from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import waypost as wp
from waypost.analysis import batches
from waypost.analysis.fixing import fixing_cost
from waypost.analysis.screening import Screen
from waypost.analysis.sensitivity import base_scenarios
from waypost.simulation.method import Checkpoint
from waypost.simulation.rules.plan import plans
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import SETS, sample

EVEN = wp.Real(-1, 1)


def model(function, outcomes=("y",), levers=None, **uncertainties):
    outcomes = dict.fromkeys(outcomes, wp.Minimize())
    return wp.from_function(function, uncertainties=uncertainties, levers=levers, outcomes=outcomes)


def screen(model, samples=512, **settings):
    return wp.screen(model, samples=samples, workers=1, quiet=True, **settings)


def indices(found, outcome="y"):
    return found.tables["sensitivity"].query("outcome == @outcome").set_index("uncertainty")


def linear(a, b, c, d):
    return {"y": 4 * a + 2 * b + c}


LINEAR = model(linear, a=EVEN, b=EVEN, c=EVEN, d=EVEN)


def test_categories_and_whole_numbers_have_their_analytic_indices():
    """SALib 195 and 581. The variances are 4/3 for x, 2/9 for its product with the fuel, and 2/3 for the count."""
    slopes = {"coal": 1, "gas": 3, "wind": 2}
    mixed = model(
        lambda x, fuel, count: {"y": slopes[fuel] * x + count}, x=EVEN, fuel=wp.Choice(slopes), count=wp.Integer(1, 3)
    )
    table = indices(screen(mixed, 2048))
    assert list(table["first"]) == pytest.approx([0.6, 0, 0.3], abs=0.01)
    assert list(table["total"]) == pytest.approx([0.7, 0.1, 0.3], abs=0.01)


def test_noise_is_a_factor_and_is_not_blamed_on_an_input():
    noisy = model(lambda x, idle, rng: {"y": 3 * x + rng.normal()}, x=EVEN, idle=EVEN)
    found = screen(noisy, 2048)
    assert indices(found)["total"].to_dict() == pytest.approx({"x": 0.75, "idle": 0, "noise": 0.25}, abs=0.03)
    assert indices(found).loc["idle", "total_high"] == 0
    assert found.facts["kept"] == ["x"]
    assert "Noise has a part in 2" in found.sentence


def test_an_outcome_that_never_varies_is_reported_as_such():
    found = screen(model(lambda x: {"y": x, "cost, total": 0.1}, ("y", "cost, total"), x=EVEN), 16)
    assert list(indices(found, "cost, total")["verdict"]) == ["never varies"]
    assert "cost, total never varies" in found.sentence
    assert found.facts["kept"] == ["x"]


def test_too_small_a_sample_is_said_to_be():
    near = model(lambda a, b: {"y": a + 0.1 * b}, a=EVEN, b=EVEN)
    found = screen(near, 16)
    assert indices(found).loc["b", "verdict"] == "undecided"
    assert "16 samples are too few" in found.sentence


@pytest.mark.parametrize(("threshold", "kept"), [(0.8, "a"), (0.95, "ab"), (0.999, "abc"), (1, "abc")])
def test_fixing_keeps_the_fewest_that_reach_the_correlation(threshold, kept):
    found = screen(LINEAR, 256, correlation=threshold)
    assert found.facts["kept"] == list(kept)
    assert list(found.tables["fixing"]["correlation"]) == pytest.approx(np.sqrt([0, 16 / 21, 20 / 21, 1]), abs=0.01)


def test_an_input_that_only_interacts_is_kept_even_below_the_cutoff():
    product = model(lambda a, b, c: {"y": a + a * b}, a=EVEN, c=EVEN, b=EVEN)
    found = screen(product, rank_by="first", cutoff=0.05)
    assert found.tables["ranking"].set_index("uncertainty").loc["b", "score"] < 0.05
    assert found.facts["kept"] == ["a", "b"]


def test_what_matters_only_under_another_plan_is_kept():
    levers = {"pump": wp.Real(0, 1, nominal=0)}
    pumping = model(lambda a, b, c, pump: {"y": a + 5 * pump * c}, levers=levers, a=EVEN, b=EVEN, c=EVEN)
    assert screen(pumping, 64).facts["kept"] == ["a", "c"]
    assert screen(pumping, 64, other_plans=False).facts["kept"] == ["a"]


class Handover(wp.Model):
    """In step t, y is (2 - t) * early + t * late."""

    horizon, dates = 3, [2030, 2040, 2050]
    uncertainties = {"early": EVEN, "late": EVEN}
    outcomes = {"y": wp.Minimize(over_time="last")}

    def reset(self, scenario, rng):
        return 0

    def step(self, t, action, scenario, rng):
        return t + 1, {"y": (2 - t) * scenario["early"] + t * scenario["late"]}


def test_each_period_has_its_own_indices():
    found = screen(Handover())
    early = found.tables["over_time"].query("uncertainty == 'early'").set_index("period")["first"]
    assert early.to_dict() == pytest.approx({"2030": 1, "2040": 0.5, "2050": 0}, abs=0.02)
    assert list(indices(found).loc["early", ["total", "total_median", "total_max"]]) == pytest.approx(
        [0, 0.5, 1], abs=0.02
    )


def test_a_run_that_ends_early_keeps_its_last_level():
    class Short(Handover):
        def done(self, t):
            return t == 2

    early = screen(Short()).tables["over_time"].query("uncertainty == 'early'")
    assert list(early["total"]) == pytest.approx([1, 0.5, 0.5], abs=0.02)


def test_a_failed_run_is_named_and_gives_no_indices():
    """SALib 237 and 134."""
    with pytest.raises(wp.ModelError, match=r"scenario \d+ \(x=0\.9\d*\), policy screened, step 1: .* returned nan"):
        screen(model(lambda x: {"y": np.nan if x > 0.9 else x}, x=EVEN))


def test_the_design_is_the_seeds_own_and_shares_nothing_with_a_studys_sets():
    """SALib 549 and 218: the design is made where it is analysed. EMA 62: the seed fixes it."""
    spec = LINEAR.declared()
    a, b = base_scenarios(spec, 100, seed=1)
    assert a.digest() == base_scenarios(spec, 100, 1)[0].digest() != base_scenarios(spec, 100, 2)[0].digest()
    for others in (b, *(sample(spec, 100, 1, name) for name in SETS)):
        assert not np.isin(a.codes, others.codes).any()
        assert not np.isin(a.noise, others.noise).any()


def test_interruptions_lose_nothing_and_change_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "PIECE_RUNS", 24)
    noisy = model(
        lambda a, b, u, rng: {"y": a + u * b + rng.normal() / 9}, levers={"u": wp.Real(-1, 1)}, a=EVEN, b=EVEN
    )
    settings, reached = Screen(samples=64), [0]
    unbroken = settings.run(Runner(noisy, 1), 1)

    def interrupt(done, total):
        if done >= reached[-1] + 70:
            reached.append(done)
            raise KeyboardInterrupt

    runner, resumed = Runner(noisy, 1), None
    while resumed is None:
        with suppress(KeyboardInterrupt):
            resumed = settings.run(runner, 1, Checkpoint(tmp_path), interrupt)
    assert len(reached) > 8
    assert resumed.facts == unbroken.facts
    assert runner.steps == unbroken.facts["runs"]
    for name, table in unbroken.tables.items():
        pd.testing.assert_frame_equal(resumed.tables[name], table, check_exact=True)


def test_the_cost_of_fixing_is_the_lost_correlation_and_the_shifted_mean():
    off_centre = model(linear, a=EVEN, b=EVEN, c=wp.Real(-1, 1, nominal=1), d=EVEN)
    runner = Runner(off_centre, 1)
    found = fixing_cost(runner, plans(np.zeros((1, 1, 0))), sample(runner.spec, 1000, 1), ["a", "b"])
    row = found.tables["fixing_cost"].iloc[0]
    assert [row["correlation"], row["mean_all"], row["mean_kept"]] == pytest.approx([(20 / 21) ** 0.5, 0, 1], abs=0.01)
    assert "With 2 of 4 uncertainties fixed, outcomes correlate with the full model's at 0.97 or more" in found.sentence


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"outcomes": ["Y"]}, "did you mean 'y'"),
        ({"sample": 5}, "did you mean 'samples'"),
        ({"samples": 2}, "samples is 2"),
        ({"samples": 10**8}, "past the limit"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(wp.InputError, match=message):
        wp.screen(LINEAR, **settings)
