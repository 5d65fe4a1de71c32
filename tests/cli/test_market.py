"""The market's commands, as an analyst would give them."""

import pandas as pd
import pytest
from cases.market.region import aemo_file, series, station, write_region
from typer.testing import CliRunner

from waypost.cases.market import Market
from waypost.cli.market import commands
from waypost.errors import InputError


def waypost(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False).output


def test_validate_writes_every_year_a_plot_and_the_windows(tmp_path):
    printed = waypost("validate", "victoria", "--out", tmp_path / "v.csv", "--windows")
    table = pd.read_csv(tmp_path / "v.csv")
    assert list(table.columns) == ["year", "indicator", "simulated", "recorded"]
    wide = table.pivot(index="year", columns="indicator")
    assert (list(wide.index), wide.simulated.notna().all(axis=None)) == (list(range(1999, 2051)), True)
    assert wide.recorded.count().to_dict() == {
        "emissions_mt": 20,
        "renewable_share": 16,
        "tariff": 19,
        "wholesale_price": 16,
    }
    assert wide.recorded.wholesale_price[2019] == 124.44

    windows = pd.read_csv(tmp_path / "v-windows.csv", index_col=0)
    assert list(windows.index) == [0.5, 1, 2, 3, 4, 6, 8, 12, 24]
    error = (wide.simulated - wide.recorded).wholesale_price.abs().mean()
    assert windows.wholesale_price_mae[0.5] == pytest.approx(error)
    assert "rmse" in printed
    assert "renewable_share (fraction)" in (tmp_path / "v.html").read_text()


def test_validate_scores_a_region_against_its_own_record(tmp_path):
    folder = write_region(tmp_path / "island", [station("black_coal", 2000)])
    with pytest.raises(InputError, match=r"has no recorded\.csv"):
        waypost("validate", folder, "--out", tmp_path / "v.csv")
    (folder / "recorded.csv").write_text(
        "year,emissions_mt,renewable_share,wholesale_price,tariff\n2021,,,23,\n2022,,,16,"
    )
    with pytest.raises(InputError, match="is a table of the case"):
        waypost("validate", folder, "--out", folder / "recorded.csv")
    line = next(
        line for line in waypost("validate", folder, "--out", tmp_path / "v.csv").splitlines() if "2021-2022" in line
    )
    assert [float(cell) for cell in line.split()[-3:]] == pytest.approx([3.5, 12.5**0.5, 0.5], abs=0.01)


def test_copy_a_case_fit_its_demand_and_simulate_it(tmp_path):
    def nominal(case):
        return series(Market(case)).loc["2030"]

    mine = tmp_path / "mine"
    waypost("copy-case", "victoria", mine)
    copied = nominal(mine)
    pd.testing.assert_series_equal(copied, nominal("victoria-2020"))
    assert "Fitted 1 of the year's 12 months" in waypost("fit-profile", mine, aemo_file(tmp_path, "2005-01", 5))
    fitted = nominal(mine)
    assert fitted.demand_mwh == pytest.approx(copied.demand_mwh)
    assert fitted.unmet_peak_mw < copied.unmet_peak_mw  # January's heat wave is gone
