from pathlib import Path

import numpy as np
import pytest

import waypost as wp

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "external_program.py")


def test_the_example_floods_as_often_as_its_storms_imply():
    runs = wp.simulate(EXAMPLE, {"height": 3}, 40, workers=1)
    margins = 1 - np.outer(runs["rise"], np.arange(1, 51) / 50)
    chances = np.exp(-np.maximum(margins, 0) / runs[["storm"]].to_numpy())
    assert runs["floods"].sum() == pytest.approx(chances.sum(), abs=4 * np.sqrt((chances * (1 - chances)).sum()))
    assert set(runs["cost"]) == {90}
