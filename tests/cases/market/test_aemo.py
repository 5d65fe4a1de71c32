"""Fitting a made-up region's demand to files laid out as AEMO's are."""

import re

import numpy as np
import pandas as pd
import pytest
from cases.market.region import aemo_file, evening_peak, last_year, station, weather, write_region

from waypost.cases.market.aemo import fit_demand, read_demand
from waypost.cases.market.case import read_case
from waypost.errors import InputError


def test_a_year_of_both_kinds_of_file_gives_the_regions_peaks(tmp_path):
    folder = write_region(tmp_path / "island", [station("black_coal", 1000), station("turbine", 500)], demand=900)
    assert last_year(folder).gas_mwh == 0
    months = pd.period_range("2020-01", "2020-12", freq="M")
    files = [aemo_file(tmp_path, month, 5 if month.month > 10 else 30) for month in months]
    fitted = fit_demand(folder, files[::-1])
    assert list(fitted.demand_gwh) == pytest.approx(list(months.days_in_month * 24 * 0.9))
    year = last_year(folder)
    assert (year.gas_mwh, year.wholesale_price) == pytest.approx((200 * 6 * 365, 0.25 * 50 + 0.75 * 20), rel=5e-3)


def test_five_minute_intervals_average_into_the_half_hour_that_they_end_in(tmp_path):
    half_hours, fives = (read_demand([aemo_file(tmp_path, "2024-02", minutes)]) for minutes in (30, 5))
    pd.testing.assert_series_equal(fives, half_hours)
    assert list(fives) == list(evening_peak(fives.index))


def test_rooftop_output_is_added_back_and_other_months_keep_their_shape(tmp_path):
    folder = write_region(tmp_path / "island", [station("turbine", 500)], rooftop=1000, profiles=weather(2))
    before = read_case(folder).profiles
    fit_demand(folder, [aemo_file(tmp_path, "2021-01", 30)])
    after = read_case(folder).profiles
    gross = evening_peak(pd.date_range("2021", periods=31 * 48, freq="30min")) + 150 * before[3, :31].ravel()
    np.testing.assert_allclose(after[0, :31].ravel() / after[0, :31].mean(), gross / gross.mean(), atol=0.01)
    np.testing.assert_allclose(after[0, 31:], before[0, 31:], atol=0.01)
    np.testing.assert_array_equal(after[1:], before[1:])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda rows: rows[:10] + rows[12:], "row 11: a gap from 2021-02-01 04:30 to 2021-02-01 05:30"),
        (lambda rows: rows[:11] + rows[10:], "row 12: an overlap: this interval starts at 2021-02-01 04:30"),
        (lambda rows: rows[:1] + rows[2:], "row 2: a gap from 2021-02-01 00:00 (in PRICE_AND_DEMAND_202101_ISL1.csv)"),
        (lambda rows: rows[:-1], "row 1344: a gap from 2021-02-28 23:30 to the month's end"),
        (
            lambda rows: [*rows[:5], rows[5].replace("ISL1", "NSW1"), *rows[6:]],
            "row 6: the region is 'NSW1', not 'ISL1'",
        ),
        (lambda rows: [*rows[:5], rows[5].replace("800", "n/a"), *rows[6:]], "row 6: TOTALDEMAND: 'n/a"),
    ],
)
def test_a_fault_in_a_file_is_named_with_its_row(tmp_path, edit, message):
    january, february = aemo_file(tmp_path, "2021-01", 30), aemo_file(tmp_path, "2021-02", 30)
    february.write_text("\n".join(edit(february.read_text().splitlines())))
    with pytest.raises(InputError, match=re.escape(f"{february}, {message}")):
        read_demand([january, february])


def test_a_missing_or_repeated_month_is_refused(tmp_path):
    january, march = aemo_file(tmp_path, "2021-01", 30), aemo_file(tmp_path, "2021-03", 5)
    with pytest.raises(InputError, match=r"202103_ISL1.csv, row 2: a gap from 2021-02-01 00:00 .* to 2021-03-01 00:00"):
        read_demand([tmp_path])
    with pytest.raises(InputError, match="row 2: an overlap"):
        read_demand([march, march])
    with pytest.raises(InputError, match="not a case folder of your own"):
        fit_demand(read_case("victoria-2020").paths["case"].parent, [january])


def test_a_profile_in_a_workbook_is_left_as_it_was(tmp_path):
    folder = write_region(tmp_path / "island", [station("turbine", 500)])
    pd.read_csv(folder / "profile_days.csv").to_excel(folder / "profile_days.xlsx", index=False)
    (folder / "profile_days.csv").unlink()
    before = read_case(folder).profiles
    with pytest.raises(InputError, match=r"profile_days\.xlsx is a workbook"):
        fit_demand(folder, [aemo_file(tmp_path, "2021-01", 30)])
    np.testing.assert_array_equal(read_case(folder).profiles, before)
