import numpy as np
import pandas as pd
import pytest
from toy_models import Reservoir

import waypost as wp
from waypost.simulation.scenarios import SETS, sample

SPEC = Reservoir().declared()


@pytest.mark.parametrize(("name", "low", "high"), [("train", 4, 6), ("validation", 4, 6), ("test", 2, 8)])
def test_a_latin_hypercube_has_one_scenario_in_each_stratum(name, low, high):
    table = sample(SPEC, 40, 7, name).table()
    assert sorted(((table["inflow"] - low) / (high - low) * 40).astype(int)) == list(range(40))
    assert table["pumps"].value_counts().tolist() == [10] * 4
    assert table["climate"].value_counts().tolist() == [20] * 2


def test_sets_and_seeds_share_no_values_and_no_noise():
    sets = [sample(SPEC, 50, seed, name) for name in SETS for seed in (1, 2)]
    assert len(np.unique([each.codes[:, 0] for each in sets])) == 300
    assert len(np.unique(np.concatenate([each.keys for each in sets]), axis=0)) == 300


def test_fixed_uncertainties_are_nominal_and_leave_the_others_alone():
    some, every = sample(SPEC, 9, 1, vary=["pumps"]).table(), sample(SPEC, 9, 1).table()
    assert set(some["inflow"]) == {5} and some["pumps"].equals(every["pumps"])


def test_runs_can_be_read_back_as_scenarios(tmp_path):
    runs = wp.simulate(Reservoir, "release", 10)
    runs.to_csv(tmp_path / "runs.csv")
    pd.testing.assert_frame_equal(wp.simulate(Reservoir, "release", tmp_path / "runs.csv"), runs)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("inflow\n3\n9\n", "row 3: inflow: 9.0 is out of range; give a number from 2 to 8"),
        ("pumps\n1.5\n", "row 2: pumps: 1.5 is out of range; give a whole number"),
        ("climate\nwet\ndyr\n", "row 3: climate: unknown choice 'dyr'; did you mean 'dry'"),
        ("inflw,pumps\n3,1\n", "did you mean 'inflow'"),
        ("inflow\n", "no scenarios"),
    ],
)
def test_a_bad_scenario_names_its_place(tmp_path, text, message):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(wp.InputError, match=message):
        wp.simulate(Reservoir, None, tmp_path / "s.csv")


def test_too_many_scenarios_are_refused():
    with pytest.raises(wp.InputError, match="past the limit"):
        wp.simulate(Reservoir, None, 10**12)


def test_picked_runs_repeat_with_their_own_noise(tmp_path):
    worst = wp.simulate(Reservoir, "release", 50).nsmallest(5, "supply")
    pd.testing.assert_frame_equal(again := wp.simulate(Reservoir, "release", worst), worst)
    pd.testing.assert_frame_equal(wp.simulate(Reservoir, "release", again[::-1]), worst[::-1])
    worst.rename_axis("scenario").assign(policy="mine").to_csv(tmp_path / "worst.csv")
    pd.testing.assert_frame_equal(wp.simulate(Reservoir, "release", tmp_path / "worst.csv"), worst)


def test_scenarios_may_be_a_list_of_rows():
    assert wp.simulate(Reservoir, None, [{"inflow": 3}, {"inflow": 7}])["inflow"].tolist() == [3, 7]
    with pytest.raises(wp.InputError, match="give a whole number"):
        wp.simulate(Reservoir, None, 1e3)
