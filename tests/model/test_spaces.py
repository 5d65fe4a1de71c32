import numpy as np
import pytest
from scipy import stats

import waypost as wp

UNIT = (np.arange(10_000) + 0.5) / 10_000


def test_integers_and_choices_are_equally_likely():
    assert np.bincount(wp.Integer(0, 3).from_unit(UNIT).astype(int)).tolist() == [2500] * 4
    assert (
        np.bincount(wp.Choice(list("abcd"), train=["b", "d"]).from_unit(UNIT, True).astype(int)).tolist()
        == [0, 5000] * 2
    )


def test_log_and_distribution_follow_their_formulas():
    assert wp.Real(1, 100, log=True).nominal == pytest.approx(10)
    cut = wp.Real(-1, 2, distribution=stats.norm()).from_unit(UNIT)
    assert cut == pytest.approx(stats.truncnorm(-1, 2).ppf(UNIT))
    counts = np.bincount(wp.Integer(0, 4, distribution=stats.binom(4, 0.5)).from_unit(UNIT).astype(int))
    assert counts.tolist() == [625, 2500, 3750, 2500, 625]


@pytest.mark.parametrize(
    ("options", "text", "value"),
    [
        ([10, 20, 30], "30.0", 30),
        ([False, True], "YES", True),
        (["Wet", "dry"], " wet ", "Wet"),
        (["a", "A"], "A", "A"),
    ],
)
def test_a_choice_is_read_as_itself(options, text, value):
    space = wp.Choice(options)
    assert repr(space.decode(space.encode(text))) == repr(value)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: wp.Real(2, 1), "low end first"),
        (lambda: wp.Real(0, 1, nominal=3), "from 0 to 1"),
        (lambda: wp.Real(0, 1, train=(0.5, 2)), "from 0 to 1"),
        (lambda: wp.Real(0, 1, log=True), "above 0"),
        (lambda: wp.Integer(0, 3, nominal=1.5), "whole number"),
        (lambda: wp.Choice("ab"), "list of options"),
        (lambda: wp.Choice(["a", "a"]), "distinct"),
        (lambda: wp.Choice(["hold"], nominal="hodl"), "did you mean 'hold'"),
        (lambda: wp.Minimize(over_time="avg"), "over_time"),
    ],
)
def test_bad_declarations_are_refused(make, message):
    with pytest.raises(wp.InputError, match=message):
        make()
