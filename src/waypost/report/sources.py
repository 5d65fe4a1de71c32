"""What a figure is drawn from: a study's results, their folder, or what `screen` and `discover` return."""

from pathlib import Path

from waypost.errors import InputError, unknown
from waypost.simulation.method import Findings
from waypost.study.results import Results

Study = Results | str | Path
Source = Study | Findings


def results_of(source: Study) -> Results:
    if not isinstance(source, Study):
        raise InputError(f"this figure takes a study's results, not {type(source).__name__}; give what wp.run returns")
    return source if isinstance(source, Results) else Results(source)


def screening_of(source: Source) -> Findings:
    if isinstance(source, Study):
        return results_of(source).findings("screen")
    return _holding(source, "sensitivity", "wp.screen")


def discovery_of(source: Source, name: str | None) -> Findings:
    if isinstance(source, Study):
        results = results_of(source)
        return results.findings(f"discover/{discovery_name(results, name)}")
    return _holding(source, "boxes", "wp.discover")


def discovery_name(results: Results, name: str | None) -> str:
    """`name`, or by default that of the study's first discovery."""
    if not (names := list(results.study["discover"])):
        raise InputError(f"{results.folder} has no discovery; add a [discover.NAME] to the study")
    if name is not None and name not in names:
        raise unknown("discovery", name, names)
    return names[0] if name is None else name


def _holding(source: Findings, table: str, maker: str) -> Findings:
    if not (isinstance(source, Findings) and table in source.tables):
        raise InputError(f"this figure takes a study's results, or what {maker} returns; give one of them")
    return source
