"""Reading a case: the monthly inputs, the calendars, and one clear line for each mistake."""

import re

import numpy as np
import pandas as pd
import pytest
from cases.market.region import last_year, station, weather, write_region

from waypost.cases.market import Market
from waypost.cases.market import records as r
from waypost.cases.market.calendar import WINDOWS, build_calendar, month_profiles
from waypost.cases.market.case import copy_case, read_case
from waypost.cases.market.timeline import build_months, build_outlooks
from waypost.errors import InputError


@pytest.fixture(scope="module")
def victoria():
    return read_case("victoria-2020")


@pytest.fixture
def folder(tmp_path):
    return write_region(tmp_path, [station("black_coal", 800, closes=2040), station("pack", 50, storage=100)])


def test_recorded_months_pass_through_and_the_last_year_repeats(victoria):
    months, history = build_months(victoria), victoria.history
    np.testing.assert_allclose((months["demand"] * months["hours"])[:264] / 1000, history.demand_gwh)
    np.testing.assert_array_equal(months["demand"][-12:], months["demand"][252:264])
    assert months["hours"].sum() == (pd.Timestamp("2051") - pd.Timestamp("1999")) / pd.Timedelta(hours=1)
    assert months["hydro"][-12] == pytest.approx(history.hydro_gwh[144::12].mean() / 0.744)
    assert (months["exports"][264 + 59 :] == 0).all()
    assert list(np.flatnonzero(months["carbon_price"])) == list(range(162, 186))


def test_forecasts_add_only_their_growth_since_the_record_ended(victoria):
    central, rows = build_outlooks(victoria, 624)[0], victoria.forecasts.query("outlook == 'central'").set_index("year")
    assert (central["residential"][:264] == 0).all()
    assert central["consumption"][0] == rows.consumption_gwh[2020]
    assert central["consumption"][377:379].mean() == pytest.approx(rows.consumption_gwh[2030], rel=1e-4)
    added = rows.rooftop_business_gwh[2030] - rows.rooftop_business_gwh.loc[2020:2021].mean()
    assert central["business"][377:379].mean() * 8.76 * 0.134 == pytest.approx(added, rel=1e-2)


@pytest.mark.parametrize(("window", "compressed"), [*((window, False) for window in WINDOWS), (0.5, True), (24, True)])
def test_every_calendar_keeps_each_months_days_and_energy(victoria, window, compressed):
    calendar, months = build_calendar(victoria.profiles, window, compressed), month_profiles(victoria.profiles)
    assert list(calendar.days.sum(axis=(1, 2))) == [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 29]
    energy = (calendar.rounds[:, :4] * calendar.rounds[:, r.HOURS_ROW, None]).sum(axis=(2, 3))
    np.testing.assert_allclose(energy, [month.sum(axis=(1, 2)) / 2 for month in months], rtol=1e-5)


def test_the_compressed_calendar_keeps_the_peaks_and_the_nights(victoria):
    full, short = (build_calendar(victoria.profiles, 0.5, compressed).rounds for compressed in (False, True))
    assert (short[:, r.DEMAND_ROW].max(axis=(1, 2)) > 0.9 * full[:, r.DEMAND_ROW].max(axis=(1, 2))).all()
    assert (short[:, r.SOLAR_ROW].min(axis=(1, 2)) < 0.02).all()


def test_a_fitted_profile_gives_back_a_year_of_few_shapes(tmp_path):
    profiles = weather(1)
    fitted = read_case(write_region(tmp_path, [station("turbine", 100)], profiles=profiles)).profiles
    np.testing.assert_allclose(fitted, [year / year.mean() for year in profiles.values()], atol=0.01)


@pytest.mark.parametrize("case", ["victoria-2020", "victoria-2025"])
def test_a_copy_stands_alone_and_reads_as_the_original(tmp_path, case):
    copy_case(case, tmp_path / "mine")
    copy, original = read_case(tmp_path / "mine"), read_case(case)
    assert {path.parent for path in copy.paths.values()} == {tmp_path / "mine"}
    pd.testing.assert_frame_equal(copy.fleet, original.fleet)
    with pytest.raises(InputError, match="is in use"):
        copy_case(case, tmp_path / "mine")


def test_a_case_may_borrow_from_one_that_borrows(tmp_path):
    original = read_case("victoria-2025")
    text = original.paths["case"].read_text("utf-8")
    (tmp_path / "case.toml").write_text(re.sub("tables_from.*", 'tables_from = "victoria-2025"', text), "utf-8")
    assert read_case(tmp_path).paths == {**original.paths, "case": tmp_path / "case.toml"}


def test_a_table_may_be_a_workbook_with_notes(folder):
    expected = last_year(folder)
    pd.read_csv(folder / "fleet.csv").assign(note="checked").to_excel(folder / "fleet.xlsx", index=False)
    (folder / "fleet.csv").unlink()
    pd.testing.assert_series_equal(last_year(folder), expected)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("fleet.csv", "capacity_mw", "size", "fleet.csv: row 1 lacks the column capacity_mw"),
        (
            "fleet.csv",
            ",black_coal,",
            ",black_cole,",
            "fleet.csv, row 2: technology: unknown technology 'black_cole'; did you mean 'black_coal'",
        ),
        ("fleet.csv", "2040", "1990", "fleet.csv, row 2: it closes before it opens"),
        ("fleet.csv", ",800,", ",-800,", "row 2: capacity_mw is -800; give a number above 0"),
        ("fleet.csv", ",,100", ",,", "row 3: a battery needs its storage_mwh"),
        ("fleet.csv", "existing", "", "row 2: status: the cell is empty"),
        ("technologies.csv", "peaker,", "turbine,", "technologies.csv, row 4: this technology is listed twice"),
        ("technologies.csv", "0.1,0.5", "0.6,0.5", "row 4: lower_factor is above upper_factor"),
        ("technologies.csv", "0.4,0.5", "40,0.5", "row 6: availability is 40; give a number above 0 up to 1"),
        ("history.csv", "2021-03", "2021-02", "history.csv, row 4: this month does not follow the one above"),
        ("history.csv", "2021-02,672.0", "2021-02,", "history.csv, row 3: demand_gwh is empty"),
        ("years.csv", "2021,", "2022,", "years.csv, row 2: the years must start with history, in 2021"),
        ("forecasts.csv", "steady,2022", "steady,2021", "forecasts.csv, row 2: this outlook stops before 2022"),
        ("investment.csv", "windmill", "dam", "investment.csv, row 2: hydro cannot enter"),
        ("profile_days.csv", "wind_2", "gust", "profile_days.csv: the column wind_2 is missing"),
        ("case.toml", "price_cap", "pricecap", "case.toml: market: unknown key 'pricecap'; did you mean 'price_cap'"),
        ("case.toml", 'title = "Tiny Island"', "", "case.toml: title is missing"),
        ("case.toml", "base_year = 2021", "base_year = 2030", "case.toml: put base_year, scenario_start and end_year"),
        ("case.toml", "[market]", "[market", "case.toml: Expected ']'"),
        ("case.toml", "annual_cpi", "anual_cpi", "case.toml: unknown uncertainty 'anual_cpi'"),
        ("case.toml", "learning_curve = {", "learning_curve = { high = 90,", "ranges.learning_curve: keep the range"),
        ("case.toml", "objectives =", 'observed = ["bilt_mw"]\nobjectives =', "did you mean 'built_mw'"),
        ("case.toml", '"tariff"', '"tarif"', "unknown objective 'tarif'"),
    ],
)
def test_a_mistake_in_a_case_is_named_with_its_place(folder, file, old, new, message):
    (folder / file).write_text((folder / file).read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=re.escape(message)) as raised:
        Market(folder)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"case": "victoria-2052"}, "did you mean 'victoria-20"),
        ({"case": 5}, "case: 5 is not a name or a folder"),
        ({"problem": "plans"}, "unknown problem 'plans'; did you mean 'plan'"),
        ({"window": 5}, "window: 5 hours is not offered; choose from 0.5, 1, 2"),
        ({"calendar": "short"}, "calendar: input should be 'full' or 'compressed', not 'short'"),
        ({"investment": "maybe"}, "investment: input should be a valid boolean"),
        ({"decisions": [2022, 2022]}, "must be increasing years from 2022 to 2022"),
        ({"decisions": [2021]}, "must be increasing years from 2022 to 2022"),
        ({"actions": {"a": {"carbon_tx": 4}}}, "actions.a: unknown key 'carbon_tx'; did you mean 'carbon_tax'"),
        ({"actions": {"a": {"renewable_target": 160}}}, "actions.a.renewable_target: input should be less than"),
        ({"actions": {"a": {"renewable_target": 0.6}}}, "renewable_target is in per cent; write 60 for 60%"),
        ({"actions": {"no-action": {"carbon_tax": 4}}}, "'no-action' sets a lever"),
    ],
)
def test_a_bad_option_is_named(folder, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Market(**{"case": folder} | options)
