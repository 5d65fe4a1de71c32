import json

import numpy as np
import pandas as pd
import pytest

import waypost as wp

NAME = "<b>x</b>"


@pytest.fixture(scope="module")
def runs():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({NAME: rng.uniform(0, 10, 900), "kind": rng.choice(["<i>a", "b", "c"], 900)})
    return table.assign(y=table[NAME] * (table["kind"] == "<i>a"))


@pytest.fixture(scope="module")
def found(runs):
    return wp.discover(runs, "y > 4", uncertainties=[NAME, "kind"])


def test_users_words_stay_text(runs, found):
    figures = wp.figures.peeling(found), wp.figures.boxes(found), wp.figures.failures(found)
    for figure in (*figures, wp.figures.heat_maps(runs.assign(policy="<i>p"), outcome="y", x=NAME, y="kind")):
        drawn = repr(json.loads(figure.to_json()))
        assert "&lt;b&gt;x" in drawn
        assert "<b>" not in drawn
        assert "<i>" not in drawn


def test_the_box_is_drawn_where_it_was_planted(found):
    category, number = (bar.x for bar in wp.figures.boxes(found).data if bar.name)
    assert [*category[:2], *number] == pytest.approx([0, 1 / 3, 0.4, 1], abs=0.02)
    assert wp.figures.peeling(found).data[0].y[0] == pytest.approx(0.2, abs=0.04)
    assert sum(len(each.x) for each in wp.figures.failures(found).data) == 300


def test_heat_maps_hold_each_policys_means_on_one_scale():
    grid = pd.MultiIndex.from_product([["p", "q"], np.arange(100.0), [1, 2, 3]], names=["policy", "a", "b"]).to_frame(
        False
    )
    figure = wp.figures.heat_maps(
        grid.assign(y=grid.a * grid.b * (grid.policy == "q")), outcome="y", x="a", y="b", cells=4
    )
    assert not figure.data[0].z.any()
    assert figure.data[1].z.tolist() == np.outer([1, 2, 3], [12, 37, 62, 87]).tolist()
    assert {each.coloraxis for each in figure.data} == {"coloraxis"}


def test_without_a_box_the_finding_is_given(runs):
    with pytest.raises(wp.InputError, match="never fails"):
        wp.figures.boxes(wp.discover(runs, "y > 99", uncertainties="kind"))
