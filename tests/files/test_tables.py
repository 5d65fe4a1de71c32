import datetime
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest

import waypost as wp
from waypost.files import limits
from waypost.files.tables import read_table
from waypost.files.write import write_csv

CLEAN = "start_date,level,café\n2020-01-31,1234.5,été\n2020-02-01,-0.25,NA\n"
SAVED = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1234.5", "1.234,5").replace("0.25", "0,25"),
    "quoted decimal commas": CLEAN.replace("1234.5", '"1234,5"').replace("-0.25", '"-0,25"'),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"').replace("-0.25", "−2.5E-1"),
    "tabs": CLEAN.replace(",", "\t"),
    "letter case": CLEAN.replace("start_date,level,café", "Start Date,LEVEL,CAFÉ"),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", "\u00a0\n"),
    "empty rows and columns": "\n,,,\n" + CLEAN.replace("\n", ",\n\n,,,\n"),
    "titles": 'sep=,\n"Levels, by\nmonth"\nSource: gauge; 2020\n\n' + CLEAN,
    "another order": "café,level,start_date\nété,1234.5,2020-01-31\nNA,-0.25,2020-02-01",
    "row numbers": ",start_date,level,café\n0,2020-01-31,1234.5,été\n1,2020-02-01,-0.25,NA\n",
    "day first": CLEAN.replace("2020-01-31", "31/01/2020").replace("2020-02-01", "1/2/2020"),
    "accents apart": unicodedata.normalize("NFD", CLEAN),
}
NAMES = ["start_date", "level", "café"]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return tmp_path / "t.csv"

    return save


def content(path):
    table = read_table(path, NAMES)
    return [str(day)[:10] for day in table.dates("start_date")], list(table.numbers("level")), table.texts("café")


EXPECTED = ["2020-01-31", "2020-02-01"], [1234.5, -0.25], ["été", "NA"]


@pytest.mark.parametrize("way", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(saved, way):
    assert content(saved(SAVED[way])) == EXPECTED


def test_a_workbook_is_read_from_the_sheet_that_has_the_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read", "me", "first", "of", "all"])
    sheet = book.create_sheet("Data")
    rows = [datetime.date(2020, 1, 31), 1234.5, "été"], [datetime.date(2020, 2, 1), -0.25, "NA"]
    for row in (["Title"], [], NAMES, *rows):
        sheet.append([None, *row])
    book.save(tmp_path / "t.xlsx")
    assert content(tmp_path / "t.xlsx") == EXPECTED
    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(wp.InputError, match="'Data', 'Data Copy' all hold such a table"):
        content(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        (CLEAN.replace("level", "height"), "row 1 lacks the column level"),
        (CLEAN.replace("café", "café,Level").replace("été", "été,1"), "'level' appears twice"),
        (CLEAN.replace("1234.5", "1234,5"), "row 2: a value has no column name"),
        ('"Two\nlines"\n\n' + CLEAN.replace("-0.25", "n/a"), "row 5: level: 'n/a' is not a number"),
        (CLEAN.replace("-0.25", ""), "row 3: level is empty"),
        (CLEAN.replace("-0.25", '"-0,25"'), "row 3: level: '-0,25' is not a number"),
        (CLEAN.replace("1234.5", '"1,234"').replace("-0.25", "7"), "row 2: .* decimal mark or a thousands mark"),
        (CLEAN.replace(",", ";").replace("1234.5", "1.234").replace("-0.25", "7"), "decimal mark or a thousands mark"),
        (CLEAN.replace("NA", '"NA'), "check the quotes"),
    ],
)
def test_a_mistake_is_named_with_its_row(saved, text, message):
    with pytest.raises(wp.InputError, match=rf"t\.csv.*{message}"):
        content(saved(text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_named(saved, encoding):
    with pytest.raises(wp.InputError, match="not UTF-8"):
        content(saved(CLEAN, encoding))


def test_a_file_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_BYTES", 10)
    with pytest.raises(wp.InputError, match="past the limit of 10"):
        content(saved(CLEAN))


@pytest.mark.parametrize(("text", "values"), [("x\n5,25\n7\n", [5.25, 7]), ("x\n4.125\n", [4.125])])
def test_a_single_column(saved, text, values):
    assert list(read_table(saved(text), ["x"]).numbers("x")) == values


def test_what_waypost_writes_reads_back_exactly(tmp_path):
    rng = np.random.default_rng(0)
    labels = rng.choice(["=1+1", "-a", "'@b", 'c, "d"', "NA", "e;f", "g\nh"], 3000)
    table = pd.DataFrame({"=x, y": rng.normal(size=3000) * 10.0 ** rng.integers(-30, 30, 3000), "label": labels})
    write_csv(tmp_path / "t.csv", table)
    assert read_table(tmp_path / "t.csv").typed().to_dict("list") == table.to_dict("list")


def test_without_a_model_columns_are_numbers_or_categories(saved):
    table = read_table(saved("x;size;kind\n1,5;1;Fast\n2;none;fast\n;2;Slow\n")).typed()
    assert table["x"].fillna(0).tolist() == [1.5, 2, 0]
    assert table[["size", "kind"]].to_dict("list") == {"size": ["1", "none", "2"], "kind": ["Fast", "Fast", "Slow"]}
    with pytest.raises(wp.InputError, match="row 32: x: 'oops' is not a number"):
        read_table(saved("\n".join(["x", *map(str, range(30)), "oops"]))).typed()


def test_scenarios_from_a_european_spreadsheet(saved):
    spaces = {"x": wp.Real(0, 9), "size": wp.Choice([0.5, 2000]), "on": wp.Choice([False, True])}
    model = wp.from_function(lambda x, size, on: {"y": x * size * on}, uncertainties=spaces, outcomes={"y": wp.Info()})
    runs = wp.simulate(model, scenarios=saved("On;Size;X;Remarks\nTRUE;0,5;1,5;low\nyes;2.000;2;\n"), workers=1)
    assert list(runs["y"]) == [0.75, 4000]
    with pytest.raises(wp.InputError, match="unknown column 'sise'; did you mean 'size'"):
        wp.simulate(model, scenarios=saved("x,sise\n1,2000\n"))
