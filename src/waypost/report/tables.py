"""The report's tables."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from waypost.analysis.comparison import Estimate
from waypost.analysis.wording import percent
from waypost.files.folder import slug
from waypost.files.spelling import readable
from waypost.model.spaces import Choice, Space
from waypost.report.evidence import Evidence, evidence
from waypost.report.look import better, style, titled
from waypost.report.plans import route_words
from waypost.report.sources import Study, results_of
from waypost.study.results import Results

ROUTES, COST_ROWS = 8, 12


class Cell(NamedTuple):
    """A number, or with `words` some text, with a `note` in small print below it."""

    text: str
    note: str = ""
    best: bool = False
    words: bool = False
    colour: str = ""


class Table(NamedTuple):
    head: list[Cell]
    rows: list[list[Cell]]


def _table(words: Sequence[str], numbers: Sequence[str | Cell], rows: Sequence[Sequence[str | Cell]]) -> Table:
    """A table whose columns of `words` come before its columns of `numbers`."""

    def cells(row: Sequence[str | Cell]) -> list[Cell]:
        return [
            (each if isinstance(each, Cell) else Cell(each))._replace(words=i < len(words))
            for i, each in enumerate(row)
        ]

    return Table(cells([*words, *numbers]), [cells(row) for row in rows])


def _method(found: Evidence, method: str, brief: bool = False) -> Cell:
    count = len(found.results.solution(method).policy)
    notes = [f"{found.chosen[method]}, of {count:,}"] * (count > 1 and not brief)
    notes += [f"{found.futures[method]:,} futures"] * (not found.tested_in_full(method))
    return Cell(method, " · ".join(notes), colour=style(found.results, method)[0])


def _ranked(found: Evidence, values: Sequence[float], sign: int) -> list[Cell]:
    """A value for each method, with the best marked. One that met fewer futures may only have been lucky."""
    texts, fair = [readable(value) for value in values], [found.tested_in_full(each) for each in found.methods]
    rivals = list(compress(values, fair))
    differ = sign and len(set(compress(texts, fair))) > 1
    best = readable(max(rivals, key=lambda value: sign * value)) if differ else None
    return [Cell(each, best=counts and each == best) for each, counts in zip(texts, fair, strict=True)]


def _signed(value: float) -> str:
    return ("+" if value > 0 else "") + readable(value)


def _estimate(estimate: Estimate, show: Callable[[float], str] = _signed) -> Cell:
    value, low, high = estimate
    return Cell("–" if np.isnan(value) else show(value), "" if np.isnan(low) else f"{show(low)} to {show(high)}")


def glance(found: Evidence) -> Table:
    spec, columns = found.results.spec, []
    for name in found.outcomes:
        profiles = [found.profiles[method, name] for method in found.methods]
        means = _ranked(found, [each.measures["mean"] for each in profiles], found.signs[name])
        bad = [readable(each.measures["worst-decile"]) * bool(found.signs[name]) for each in profiles]
        columns.append([cell._replace(note=note) for cell, note in zip(means, bad, strict=True)])
    head = [
        Cell(name, ", ".join(filter(None, [spec.outcomes[name].unit, better(spec, name)]))) for name in found.outcomes
    ]
    return _table(["Method"], head, list(zip([_method(found, each) for each in found.methods], *columns, strict=True)))


def robustness_table(source: Study, outcomes: Sequence[str] | None = None) -> pd.DataFrame:
    """The representatives' robustness in the test: a row for each outcome and method, a column for each measure."""
    found = evidence(results_of(source), outcomes)
    index = pd.MultiIndex.from_product([found.outcomes, found.methods], names=["outcome", "method"])
    return pd.DataFrame([found.profiles[method, name].measures for name, method in index], index)


def robustness(found: Evidence) -> dict[str, Table]:
    tables, values = {}, robustness_table(found.results, found.outcomes)
    methods = [_method(found, method, brief=True) for method in found.methods]
    for name in filter(found.signs.get, found.outcomes):
        rows = values.loc[[name]]
        columns = [_ranked(found, rows[each.name].tolist(), each.sign(found.signs[name])) for each in found.measures]
        title = f"{titled(found.results.spec, name)}, {better(found.results.spec, name)}"
        tables[title] = _table(["Method"], list(values.columns), list(zip(methods, *columns, strict=True)))
    return tables


def comparison(found: Evidence) -> Table:
    rows: list[list[str | Cell]] = []
    for method in found.methods:
        spent = found.results.stages[f"methods/{slug(method)}"]
        score = (
            Cell("the leader", "chosen on validation") if method == found.leader else _estimate(found.behind[method])
        )
        costs = f"{found.futures[method]:,}", f"{spent['steps']:,}", f"{spent['seconds']:,.1f}"
        use = found.results.study["methods"][method]["use"]
        rows.append([_method(found, method), use, *[score] * bool(found.weights), *costs])
    scores = [Cell("Test score less the leader's", "95% interval")] * bool(found.weights)
    return _table(["Method", "Uses"], [*scores, "Test futures", "Simulator steps", "Seconds"], rows)


def _pathway_names(results: Results, method: str | None) -> dict[tuple[int, ...], str]:
    if method is None:
        return {}
    policy = results.solution(method).policy
    return dict(zip(map(tuple, policy.arrays["plan"][..., 0].astype(int).tolist()), policy.names, strict=True))


def routes(found: Evidence) -> dict[str, Table]:
    """The routes that each adaptive representative took most, by a title that says how many there were."""
    tables = {}
    for method in found.methods:
        if found.results.study["methods"][method]["use"] == "random" or (table := found.results.routes(method)) is None:
            continue
        table = table[table["policy"] == found.chosen[method]]
        names = _pathway_names(found.results, found.results.followed(method))
        rows: list[list[str | Cell]] = [
            [Cell(route_words(found.results.spec, route), names.get(route, "")), percent(runs / found.futures[method])]
            for route, runs in zip(table["route"][:ROUTES], table["runs"], strict=False)
        ]
        extent = f"its {ROUTES} commonest routes, of {len(table):,}" if len(table) > ROUTES else "every route it took"
        tables[f"{found.name(method)}: {extent}"] = _table(["Route"], ["Test futures"], rows)
    return tables


def hindsight(found: Evidence, table: pd.DataFrame) -> Table:
    rows: list[list[str | Cell]] = [
        [
            found.name(row["method"], row["policy"]),
            found.name(row["map"], row["best_pathway"]),
            _estimate(Estimate(row["gain"], row["gain_low"], row["gain_high"])),
            _signed(row["possible"]),
            _estimate(Estimate(row["share"], row["share_low"], row["share_high"]), "{:.0%}".format),
            f"{row['scenarios']:,}",
        ]
        for row in table.to_dict("records")
    ]
    gains: list[str | Cell] = [
        Cell("Reward gained", "95% interval"),
        "With hindsight",
        Cell("Share captured", "95% interval"),
    ]
    return _table(["Policy", "Best single pathway"], [*gains, "Test futures"], rows)


def tipping_points(table: pd.DataFrame) -> Table:
    rows = [
        [row["action"], row["limit"] or "–", percent(row["tipped"]), row["p10"], row["median"], row["p90"]]
        for row in table.to_dict("records")
    ]
    dates = [Cell("Early", "10% of futures"), Cell("Typical", "half of futures"), Cell("Late", "90% of futures")]
    return _table(["Action held alone", "Limit broken first"], ["Futures that tip", *dates], rows)


def ranges(results: Results) -> Table:
    def extent(space: Space, training: bool) -> str:
        if isinstance(space, Choice):
            options = space.train if training and space.train else space.options
            return ", ".join(space.labels[int(space.encode(each))] for each in options)
        return " to ".join(f"{end:,.6g}" for end in space.bounds(training))

    settings = results.study["scenarios"]
    kept = results.findings("screen").facts["kept"] if "screen" in results.stages else settings["vary"]
    rows = []
    for name, space in results.spec.uncertainties.items():
        nominal = f"{space.nominal:,.6g}" if isinstance(space.nominal, float) else str(space.nominal)
        varied = kept is None or name in kept
        cells = {
            "train": extent(space, True) if varied else f"fixed at {nominal}",
            "test": extent(space, False)
            if varied or ("screen" in results.stages and settings["test_all"])
            else f"fixed at {nominal}",
        }
        drawn = {which: isinstance(settings[which], int) or settings[which] == "auto" for which in cells}
        rows.append([name, space.unit, *(cell if drawn[which] else "as given" for which, cell in cells.items())])
    return _table(["Uncertainty", "Unit", "In training", "In the test"], [], rows)


def fixing_cost(results: Results) -> Table:
    """The objectives that fixing changed most."""
    table = results.findings("fixing").tables["fixing_cost"]
    table = table[table["outcome"].isin(results.objectives)].dropna(subset="correlation")
    rows = [
        [str(row["policy"]), titled(results.spec, row["outcome"]), f"{row['correlation']:.3f}"]
        + [
            Cell(readable(row[f"mean_{each}"]), f"{readable(row[f'p10_{each}'])} to {readable(row[f'p90_{each}'])}")
            for each in ("kept", "all")
        ]
        for row in table.nsmallest(COST_ROWS, "correlation").to_dict("records")
    ]
    means = [Cell(f"Mean, {each}", "10th to 90th percentile") for each in ("some fixed", "all varied")]
    return _table(["Policy", "Outcome"], ["Correlation", *means], rows)
