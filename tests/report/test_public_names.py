"""The manual shows every public name, and no other."""

import re
from pathlib import Path

import waypost as wp

ROOT = Path(__file__).parents[2]
MANUAL = "\n".join(page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])


def test_every_public_name_is_in_the_manual():
    assert set(wp.__all__) - set(re.findall(r"\bwp\.(\w+)", MANUAL)) == set()


def test_every_name_in_the_manual_is_public():
    assert set(re.findall(r"\bwp\.([A-Za-z]\w*)", MANUAL)) - set(wp.__all__) == set()
    assert set(re.findall(r"\bwp\.figures\.(\w+)", MANUAL)) - set(wp.figures.__all__) == set()


def test_every_figure_is_in_the_reports_page():
    page = (ROOT / "docs" / "report.md").read_text("utf-8")
    assert [name for name in wp.figures.__all__ if f"`{name}`" not in page] == []
