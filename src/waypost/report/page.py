"""The report page."""

from pathlib import Path

from waypost.files.write import write_text
from waypost.study.results import Results


def write_report(results: Results) -> Path:
    write_text(path := results.folder / "report.html", results.overview().to_html())
    return path
