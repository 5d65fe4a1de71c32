import numpy as np
import pandas as pd
import pytest

from waypost.files.spelling import BadCell, parse_dates, parse_numbers


@pytest.mark.parametrize(("group", "mark"), [("", "."), (",", "."), ("'", "."), ("", ","), (".", ","), ("\u202f", ",")])
def test_numbers_in_each_countrys_spelling(group, mark):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=200) * 10.0 ** rng.integers(-1, 9, 200)).round(2)
    cells = pd.Series([f"{value:,.2f}".translate({ord(","): group, ord("."): mark}) for value in values])
    assert list(parse_numbers(cells, mark)) == list(values)


@pytest.mark.parametrize(
    "cell", ["1,23", "1.2.3", "12 34", "nan", "inf", "1e999", "5%", "(5)", "5-", "1_000", "-", "\uff15"]
)
def test_what_is_not_a_number_is_not_made_one(cell):
    with pytest.raises(BadCell) as caught:
        parse_numbers(pd.Series(["1", cell]), ".")
    assert caught.value.position == 1


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%B %d, %Y"),
        *("%Y-%m-%dT%H:%M", "%Y/%m/%d %H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%a %d %b %Y"),
    ],
)
def test_dates_in_each_spelling(spelling):
    dates = pd.date_range("2019-12-28 00:30", periods=30, freq="37h")
    dates = dates if "%M" in spelling else dates.normalize()
    assert list(parse_dates(pd.Series(dates.strftime(spelling)))) == list(dates)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01/02/2020", "01/03/2020"], "day/month or month/day"),
        (["31/01/2020", "01/31/2020"], "day/month or month/day"),
        (["31/01/20"], "no century"),
        (["Jan-20"], "no clear year"),
        (["43831"], "day count"),
        (["2020-01-01T00:00+10:00"], "time zone"),
        (["2020-01-01 00:00:00+10"], "time zone"),
        (["2020-01-01", "Wed, 01 Jan 2020 00:00:00 GMT"], "time zone"),
        (["1 Jan 2020 9:00 AM AEST"], "time zone"),
        (["2020-02-30"], "not a date"),
        (["2020-13-01"], "not a date"),
        (["now"], "not a date"),
        (["today"], "not a date"),
        (["2020.5"], "not a date"),
    ],
)
def test_an_unclear_date_is_not_guessed(cells, cause):
    with pytest.raises(BadCell, match=cause):
        parse_dates(pd.Series(cells))
