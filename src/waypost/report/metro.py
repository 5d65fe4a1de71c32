"""A study's metro maps, from stored results alone."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from waypost.errors import InputError, unknown
from waypost.pathways.thinning import Front
from waypost.report.metro_lines import Network, station, tipping_mark
from waypost.report.scorecard import scorecard
from waypost.report.sources import Study, results_of
from waypost.report.svg import INK, SOFT, Drawing, Figure, text_width
from waypost.simulation.graph import Graph
from waypost.study.results import Results

PATHWAYS, MARGIN, AGENTS = 8, 20, 3
FULL_LIMIT = 500
"""A study's files leave out the whole tree of a front with more pathways than this."""


def metro_maps(results: Results) -> dict[str, Figure]:
    """Every map of a study by name, the main one first. The whole of a thinned one follows it as `NAME-full`."""
    maps = {}
    for method in results.maps:
        maps[method] = metro_map(results, method)
        if PATHWAYS < len(results.solution(method).policy) <= FULL_LIMIT:
            maps[f"{method}-full"] = metro_map(results, method, full=True)
    return maps


def metro_map(
    source: Study,
    method: str | None = None,
    *,
    pathways: int = PATHWAYS,
    full: bool = False,
    scores: Literal["beside", "below"] = "beside",
    title: str | None = None,
) -> Figure:
    """The metro map of a method's plans, with their scorecard; by default, of the study's main map.

    A front is thinned to `pathways` unless `full`. A map whose lines rejoin is drawn whole, and only its scorecard is.
    """
    results = results_of(source)
    if not isinstance(pathways, int) or pathways < 1:
        raise InputError(f"pathways is {pathways!r}; give a whole number, 1 or more")
    if scores not in ("beside", "below"):
        raise unknown("place for the scores", scores, ("beside", "below"))
    if method is None and not results.maps:
        raise InputError(f"{results.folder} has no metro map; that needs named actions and a search for plans")
    method = method or results.maps[0]
    spec, solution = results.spec, results.solution(method)
    whole, names = solution.graph, list(solution.policy.names)
    plans = solution.policy.arrays["plan"][..., 0].astype(int)
    shares = _shares(results, method, plans.tolist())
    front = Front.of(solution) or Front.around(
        results.means("train").loc[[method]][results.objectives].to_numpy(),
        np.array([spec.outcomes[name].sign or 1 for name in results.objectives], float),
    )
    # One row goes to the best single pathway, and up to half to those that agents really take.
    traffic = np.max([[0.0] * len(plans), *shares.values()], axis=0)
    favourites = [row for row in np.argsort(-traffic, kind="stable")[: pathways // 2].tolist() if traffic[row] >= 0.05]
    best = names.index(results.representative(method))
    rows = front.thinned(len(plans) if full else pathways, list(dict.fromkeys([best, *favourites]))[:pathways])
    rejoins = solution.facts.get("transfers", 0) > 0
    graph = whole if rejoins else Graph.prefix_tree(plans[rows], len(spec.actions))

    labels, ends = _labels(names), defaultdict(list)
    for row in rows:
        node = 0
        for action in plans[row]:
            node = int(graph.successors[node, action])
        ends[node].append(labels[row])
    tipping, limits = _tipping_points(results)
    lines = Network(spec, graph, tipping).draw(
        {node: each[:3] + ["…"] * (len(each) > 3) for node, each in ends.items()}
    )
    means = results.means().loc[[method]].droplevel("method").loc[[names[row] for row in rows], results.objectives]
    taken = {agent: [each[row] for row in rows] for agent, each in shares.items()}
    below = scores == "below"
    size = (0, lines.width / 3) if below else (lines.height + 26, 78)
    card = scorecard(spec, [labels[row] for row in rows], plans[rows].tolist(), means, taken, *size)

    title = (results.study["title"] or f"Pathways for {spec.name}") if title is None else title
    page = Drawing()
    page.place(lines, MARGIN, top := MARGIN + 34 * bool(title))
    page.place(card, MARGIN if below else page.width + 20, page.height + 8 if below else top - 26 * bool(title))
    room = (page.width if below else lines.width) - MARGIN
    page.text(MARGIN, MARGIN + 8, title, min(19, round(room / text_width(title or " ", 1.1), 1)), font_weight="bold")
    notes = [_extent(results, method, front, rows, rejoins)]
    futures = results.outcomes(method, results.objectives[:1]).shape[1]
    notes.append(f"Scores are means over {futures:,} test futures; darker is better.")
    notes += [
        f"{name} takes another route in {1 - sum(each):.0%}." for name, each in taken.items() if sum(each) < 0.995
    ]
    page.place(_legend(page.width - MARGIN, limits, " ".join(notes)), MARGIN, page.height + 12)
    return page.figure(title or "Metro map", MARGIN)


def _extent(results: Results, method: str, front: Front, rows: Sequence[int], rejoins: bool) -> str:
    """How much of the front is shown."""
    facts, count = results.solution(method).facts, len(front.points)
    if rejoins:
        listed = "" if len(rows) == count else f", and {len(rows)} are listed"
        return (
            f"{facts['pathways']} of the front's {facts['front_size']} pathways, with transfers, make {count} routes. "
            f"All were simulated{listed}. The map loses {facts['hypervolume_lost']:.1%} of the front's hypervolume."
        )
    total = facts.get("front_size", count)
    if len(rows) == total:
        return f"All {total} pathways are shown." if total > 1 else "There is one pathway."
    lost = 1 - (1 - facts.get("hypervolume_lost", 0)) * (1 - front.lost(rows))
    return f"{len(rows)} of the front's {total} pathways are shown, which loses {lost:.1%} of its hypervolume."


def _labels(names: Sequence[str]) -> list[str]:
    """The numbers that end the pathways' names, or else their places."""
    numbers = [name.rpartition("-")[2] for name in names]
    usable = all(map(str.isdecimal, numbers)) and len(set(numbers)) == len(names)
    return numbers if usable else [str(place) for place in range(1, len(names) + 1)]


def _shares(results: Results, method: str, plans: Sequence[Sequence[int]]) -> dict[str, list[float]]:
    """For the agents on this map, the share of test runs that took each plan. One that ended early counts for none."""
    shares = {}
    for name in results.methods:
        if results.followed(name) == method and results.solution(name).facts.get("weights"):
            routes = results.routes(name)
            if routes is not None:
                runs = routes[routes["policy"] == results.representative(name)]
                counts = dict(zip(runs["route"], runs["runs"] / runs["runs"].sum(), strict=True))
                shares[name] = [counts.get(tuple(plan), 0.0) for plan in plans]
    return dict(list(shares.items())[:AGENTS])


def _tipping_points(results: Results) -> tuple[dict[int, Any], str]:
    """The study's first tipping points by action, and their limits in words."""
    for solution in map(results.solution, results.methods):
        if "tipping_points" in solution.tables:
            rows = solution.tables["tipping_points"].to_dict("records")
            return {results.spec.actions.index(row["action"]): row for row in rows}, solution.facts["limits_text"]
    return {}, ""


def _legend(width: float, limits: str, notes: str) -> Drawing:
    legend = Drawing(width)
    station(legend, 7, 8, 5.5)
    legend.text(22, 8, "A station, where a pathway starts or may change line.", 12, fill=SOFT)
    y = 26.0
    sentences = [
        (22, f"Held alone, the action first fails {limits} here: the median future, and 10% to 90% of futures.")
    ]
    if limits:
        tipping_mark(legend, -3, 7, 17, y, INK, width)
    for indent, sentence in sentences * bool(limits) + [(0, notes)]:
        for line in textwrap.wrap(sentence, int((width - indent) / text_width(sentence, 12) * len(sentence))):
            legend.text(indent, y, line, 12, fill=SOFT)
            y += 18
    legend.height = y - 10
    return legend
