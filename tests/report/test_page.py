import html
import json
import re
import shutil
import subprocess
import sys
import tomllib
from html.parser import HTMLParser

import pytest
from toy_report import HARM, QUOTED, SCRIPT

import waypost as wp
from waypost.report.page import write_report
from waypost.study.settings import Study, checked_methods, parse


class Page(HTMLParser):
    """A report's tags, the text of each section, and its figures."""

    def __init__(self, results):
        super().__init__()
        self.tags, self.sections, self.stored, self._section, self._inside = [], {}, [], None, None
        self.feed((results.folder / "report.html").read_text("utf-8"))
        self.sections = {name: " ".join(text.split()) for name, text in self.sections.items()}

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, attributes := dict(attributes)))
        self._inside = attributes.get("type", "code") if tag in ("script", "style") else None
        self._section = attributes["id"] if tag == "section" else self._section

    def handle_endtag(self, tag):
        self._inside = None

    def handle_data(self, data):
        if self._inside == "application/json":
            self.stored.append(json.loads(data))
        elif self._section and not self._inside:
            self.sections[self._section] = self.sections.get(self._section, "") + data


def test_a_full_study_has_every_section_and_says_how_it_was_tested(floods):
    sections = Page(floods).sections
    assert list(sections) == [
        *("findings", "pathways", "signposts", "shortlist", "trade-offs", "distributions", "robustness"),
        *("failures", "sensitivity", "methods", "convergence", "repeat"),
    ]
    assert "The forecasts date from <2020>." in sections["findings"]
    assert "tips ran in only the first 100 of the 300 test futures" in sections["findings"]
    assert "ran the model with coarse = true" in sections["findings"]
    assert floods.findings("fixing").facts["sentence"] in sections["sensitivity"]
    assert "Borg's operators" in sections["convergence"]
    assert "Learning" not in sections["convergence"]
    assert (floods.folder / "maps" / "plans.svg").read_text("utf-8") == wp.figures.metro_map(floods).svg


def test_users_words_stay_words_and_nothing_points_outside(floods):
    page = Page(floods)
    assert all(name in page.sections["findings"] for name in (SCRIPT, QUOTED, HARM))
    assert not {"img", "u", "iframe"} & {tag for tag, _ in page.tags}
    assert sum(tag == "script" and "type" not in attributes for tag, attributes in page.tags) == 3
    links = [each[key] for _, each in page.tags for key in ("href", "src") if key in each]
    assert all(link.startswith(("#", "data:")) or (floods.folder / link).is_file() for link in links)
    figures = json.dumps([each for each in page.stored if "layout" in each])
    assert "&lt;img src=x" in figures
    assert set(re.findall(r"<\w+", figures)) <= {"<br", "<extra"}
    assert not any("/toy_report.py" in text or str(floods.folder) in text for text in page.sections.values())


def test_a_redraw_elsewhere_is_identical_and_needs_no_model_or_compiler(floods, tmp_path):
    copy = shutil.copytree(floods.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("report.html"))
    code = (
        "import sys, waypost as wp; from waypost.report.page import write_report; write_report(wp.load(sys.argv[1])); "
        "assert not {'jax', 'numba', 'toy_report'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code, copy], check=True)
    assert (copy / "report.html").read_bytes() == (floods.folder / "report.html").read_bytes()
    assert (copy / "report.html").stat().st_size < 6e6


def test_the_printed_study_is_the_one_that_ran(floods):
    text = re.search('<pre id="study">(.*?)</pre>', (floods.folder / "report.html").read_text("utf-8"), re.S)[1]
    study = parse(Study, tomllib.loads(html.unescape(text)))
    methods = {name: each.model_dump() for name, each in checked_methods(study, floods.spec).items()}
    assert study.model_dump() | {"methods": methods} == floods.study | {"model": "toy_report.py:Flood"}


def constant(**_):
    return {"y": 2.0}


def thirty(x, u):
    return {f"y{i}": (x - i / 30) ** 2 + u for i in range(30)}


U, X = {"u": wp.Real(0, 1)}, {"x": wp.Real(0, 1)}
FIXED, FEW = {"same": {"use": "fixed"}}, {"train": 2, "validation": 2, "test": 1}
ODD = {
    "nothing varies": (
        {"model": wp.from_function(constant, uncertainties={}, outcomes={"y": wp.Minimize()}), "methods": FIXED},
        {"distributions", "robustness", "methods"},
    ),
    "no direction": (
        {
            "model": wp.from_function(constant, uncertainties=U, levers=X, outcomes={"y": wp.Info()}),
            "methods": FIXED | {"chance": {"use": "random"}},
        },
        {"shortlist", "distributions", "robustness", "methods"},
    ),
    "thirty outcomes": (
        {
            "model": wp.from_function(
                thirty, uncertainties=U, levers=X, outcomes={f"y{i}": wp.Minimize() for i in range(30)}
            ),
            "methods": {"front": {"use": "eps-nsga2", "evaluations": 30, "population": 10}},
        },
        {"shortlist", "trade-offs", "distributions", "robustness", "methods", "convergence"},
    ),
}


@pytest.mark.parametrize("name", ODD)
def test_only_what_a_study_produced_appears(name, tmp_path):
    study, expected = ODD[name]
    page = Page(wp.run(study | {"scenarios": FEW}, tmp_path, quiet=True, workers=1))
    assert set(page.sections) == expected | {"findings", "repeat"}
    assert not re.search(r"\b(nan|inf|None)\b", " ".join(page.sections.values()))


@pytest.mark.parametrize("stopped", ["screen", "methods/nothing", "runs/plans/test"])
def test_an_unfinished_study_is_drawn_as_far_as_it_got(floods, stopped, tmp_path):
    copy = shutil.copytree(floods.folder, tmp_path / "copy")
    stages = list(floods.stages.items())[: list(floods.stages).index(stopped)]
    (copy / "study.json").write_text(json.dumps(floods.manifest | {"complete": False, "stages": dict(stages)}))
    write_report(results := wp.load(copy))
    sections = Page(results).sections
    assert "This study has not finished" in sections["findings"]
    assert not {"pathways", "failures"} & sections.keys()
    assert ("sensitivity" in sections) == (stopped != "screen")


def test_the_headline_counts_objectives_that_the_figures_leave_out(tmp_path):
    methods = {"low": {"use": "fixed", "plan": 0.0}, "middle": {"use": "fixed", "plan": 0.5}}
    study = ODD["thirty outcomes"][0] | {"methods": methods, "scenarios": FEW}
    text = Page(wp.run(study, tmp_path, quiet=True, workers=1)).sections["findings"]
    # 0.5 is nearer than 0 to i / 30 from i = 8 on.
    assert "better on y8, y9, y10, y11 and 18 more, but worse on y0, y1, y2, y3 and 4 more" in text
    assert "Figures show the first 12 objectives" in text
