import json

import pytest

import waypost as wp


class Sum(wp.Model):
    horizon, dates = 2, ["<i>now", "later"]
    uncertainties = {"small": wp.Real(0, 1), "<b>large": wp.Real(0, 3)}
    outcomes = {"<i>y": wp.Minimize(), "still": wp.Minimize()}

    def step(self, state, action, scenario, rng):
        return None, {"<i>y": sum(scenario.values()), "still": 1}


@pytest.fixture(scope="module")
def found():
    return wp.screen(Sum(), samples=128, workers=1, quiet=True)


def test_the_strongest_comes_first_and_a_constant_outcome_is_left_out(found):
    total, _ = wp.figures.indices(found).data
    assert dict(zip(total.y, total.x, strict=True)) == pytest.approx({"&lt;b&gt;large": 0.9, "small": 0.1}, abs=0.02)
    assert list(wp.figures.indices_over_time(found).data[0].y) == pytest.approx([0.9, 0.9], abs=0.02)
    assert list(wp.figures.fixing(found).data[0].y) == pytest.approx([0, 0.9**0.5, 1], abs=0.02)


@pytest.mark.parametrize("plot", ["indices", "indices_over_time", "fixing"])
def test_users_words_stay_text(found, plot):
    drawn = repr(json.loads(getattr(wp.figures, plot)(found).to_json()))
    assert "<b>" not in drawn
    assert "<i>" not in drawn
