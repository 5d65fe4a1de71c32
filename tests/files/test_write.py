import numpy as np
import pandas as pd
import pytest

from waypost.files import cells
from waypost.files.tables import read_table
from waypost.files.write import write_csv


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.csv"


def test_every_kind_of_column_is_spelt_as_pandas_spells_it(path, monkeypatch):
    table = pd.DataFrame(
        {
            "whole": [1.0, -0.0, np.nan],
            "edge": [np.inf, -np.inf, 1e300],
            "single": np.array([0.1, 2, 3.5], np.float32),
            "count": [-1, 0, 2**62],
            "gaps": pd.array([1, None, 3], "Int64"),
            "on": [True, False, True],
            'a, "b"': ["é, à", 'say "no"', None],
            "mixed": [1, True, (2, 3)],
            "lists": [[1], [1, 2], None],
            "size": pd.Categorical([0.5, -2000, None]),
            "day": pd.to_datetime(["2020-03-31", None, "2021-01-01"]),
            "nothing": None,
        }
    )
    monkeypatch.setattr(cells, "CELLS_AT_ONCE", 24)
    write_csv(path, [table.head(0), table, table])
    assert path.read_text("utf-8") == pd.concat([table, table]).to_csv(index=False, lineterminator="\n")


def test_floats_come_back_bit_for_bit(path):
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.integers(2**64, size=3000, dtype=np.uint64).view(float), 10.0 ** np.arange(-9, 24)])
    table = pd.DataFrame({"x": values[np.isfinite(values)], "whole": 2.0, "zero": -0.0})
    write_csv(path, table)
    for read in pd.read_csv(path), read_table(path).typed():
        assert read.dtypes.equals(table.dtypes)
        assert read.to_numpy().tobytes() == table.to_numpy().tobytes()


@pytest.mark.parametrize("kind", [str, object, "category"])
def test_no_text_becomes_a_formula(path, kind):
    texts = pd.Series(["=1+1", "-2", "@a,b", "a\r=b", None], dtype=kind)
    write_csv(path, pd.DataFrame({"+x": texts, 7: texts}))
    lines = ["'+x,7", "'=1+1,'=1+1", "-2,-2", '"\'@a,b","\'@a,b"', '"a\r=b","a\r=b"', ",", ""]
    assert path.read_bytes().decode().split("\n") == lines


def test_a_lone_empty_cell_keeps_its_row(path):
    write_csv(path, table := pd.DataFrame({"x": [1.5, np.nan, 2]}))
    assert pd.read_csv(path).equals(table)


def test_a_failure_partway_leaves_the_earlier_file(path):
    def pieces():
        yield pd.DataFrame({"x": [2]})
        raise OSError

    write_csv(path, pd.DataFrame({"x": [1]}))
    with pytest.raises(OSError):
        write_csv(path, pieces())
    assert [each.read_text() for each in path.parent.iterdir()] == ["x\n1\n"]
