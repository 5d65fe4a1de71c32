"""The report: one page that works offline."""

import re
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from waypost.analysis.wording import counted
from waypost.errors import InputError
from waypost.files.folder import slug
from waypost.files.write import write_text
from waypost.report import figures, findings, tables
from waypost.report.evidence import Evidence, evidence
from waypost.report.look import style
from waypost.report.metro import metro_maps
from waypost.report.plans import plan_words
from waypost.report.recipe import study_file
from waypost.study.results import Results

SHORTLIST_AXES = 30


def write_report(results: Results) -> Path:
    """Write `report.html`, and each metro map as `maps/NAME.svg`."""
    maps = metro_maps(results)
    for name, each in maps.items():
        each.save(results.folder / "maps" / f"{slug(name)}.svg")
    found = evidence(results) if results.methods else None

    def plot(draw: Callable[..., go.Figure], *arguments: str) -> str | None:
        """A figure as JSON that is safe in a script element, or None if the study produced nothing for it."""
        try:
            return str(to_json_plotly(draw(results, *arguments)))
        except InputError:
            return None

    jinja = Environment(
        loader=PackageLoader("waypost.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {"slug": slug, "counted": counted, "named": _named}
    page = jinja.get_template("page.html").render(
        results=results,
        found=found,
        hindsight=results.hindsight(),
        maps=maps,
        shortlist=found and _shortlist(found),
        stages={name: results.findings(name) for name in ("screen", "stability", "fixing") if name in results.stages},
        study_file=study_file(results),
        plot=plot,
        figures=figures,
        tables=tables,
        findings=findings,
        asset=lambda name: (files("waypost.report") / "assets" / name).read_text("utf-8"),
        plotly=get_plotlyjs(),
    )
    write_text(path := results.folder / "report.html", page)
    return path


def _named(sentence: str) -> Markup:
    """A sentence with its quoted names in bold."""
    return Markup(re.sub("“(.*?)”", r"<b>\1</b>", str(escape(sentence))))


def _manner(results: Results, method: str) -> str:
    """What stands in for the plan of a policy that has none."""
    if not results.spec.levers:
        return ""
    return "acts at random" if results.study["methods"][method]["use"] == "random" else "decides as it goes"


def _shortlist(found: Evidence) -> dict[str, Any] | None:
    """What the page's parallel coordinates draw: every policy's mean and worst decile of each objective."""
    results, names = found.results, found.results.objectives[:SHORTLIST_AXES]
    if len(means := results.means()[names]) < 2:
        return None
    low, high = (results.means("test", each).loc[means.index, names] for each in ("p10", "p90"))
    bad = high.assign(**{name: low[name] for name in names if found.signs[name] >= 0})
    plans = {
        (method, policy): words
        for method in found.methods
        for policy, words in zip(results.solution(method).policy.names, plan_words(results, method), strict=True)
    }
    return {
        "axes": [{"name": name, "unit": results.spec.outcomes[name].unit, "sign": found.signs[name]} for name in names],
        "methods": [{"name": method, "colour": style(results, method)[0]} for method in found.methods],
        "policies": [
            {
                "method": found.methods.index(method),
                "name": policy,
                "plan": plans[method, policy] or _manner(results, method),
                "chosen": policy == found.chosen[method],
                "mean": [float(f"{value:.6g}") for value in mean],
                "bad": [float(f"{value:.6g}") for value in worse],
            }
            for (method, policy), mean, worse in zip(means.index, means.to_numpy(), bad.to_numpy(), strict=True)
        ],
    }
