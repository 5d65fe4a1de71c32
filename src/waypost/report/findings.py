"""What a study found, in plain sentences."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from waypost.analysis.wording import counted, few, listed, percent
from waypost.files.folder import slug
from waypost.files.spelling import readable
from waypost.report.evidence import Evidence
from waypost.report.plans import plan_words
from waypost.report.recipe import value_text
from waypost.simulation.method import Findings
from waypost.study.results import Results

MOST = 4
"""The most sentences of one kind."""
ALTERNATIVE_RUNS = 100_000


def hindsight_sentences(results: Results) -> list[str]:
    return [_hindsight_sentence(results, row) for row in results.hindsight().to_dict("records")]


def _hindsight_sentence(results: Results, row: dict[Any, Any], quoted: str = "{}") -> str:
    who = row["method"] if len(results.solution(row["method"]).policy) == 1 else f"{row['method']} ({row['policy']})"
    gain = f"{readable(abs(row['gain']))} {'less' if row['gain'] < 0 else 'more'} reward"
    start = f"{quoted.format(who)} earns {gain} than the best single pathway of {quoted.format(row['map'])}"
    if np.isnan(row["share"]):
        return f"{start}. There is no hindsight gain to capture: that pathway is best in every test future."
    interval = f"95% interval {row['share_low']:.0%} to {row['share_high']:.0%}, {row['scenarios']:,} test futures"
    return f"{start}: {row['share']:.0%} of the hindsight gain ({interval})."


def discoveries(results: Results) -> dict[str, Findings]:
    names = [name for name in results.study["discover"] if f"discover/{slug(name)}" in results.stages]
    return {name: results.findings(f"discover/{name}") for name in names}


def _who(found: Evidence, method: str, policy: str | None = None) -> str:
    """Users call their methods "nothing" or "rules", which must not read as part of the sentence."""
    return f"“{found.name(method, policy)}”"


def _amount(found: Evidence, outcome: str, value: float) -> str:
    unit = found.results.spec.outcomes[outcome].unit
    if unit[:1] in tuple("$€£¥"):
        return ("-" if value < 0 else "") + unit[0] + readable(abs(value)) + unit[1:]
    return readable(value) + " " * (unit[:1] not in ("", "%")) + unit


def _verdict(found: Evidence, outcome: str) -> int:
    """+1 if the leader beats the baseline beyond chance, -1 if it loses so, and otherwise 0."""
    value, low, high = found.lead[outcome][0]
    return 0 if low <= 0 <= high else int(np.sign(value)) * found.signs[outcome]


def _change(found: Evidence, outcome: str) -> str:
    (value, *_), base = found.lead[outcome]
    # A percentage misleads across zero, and stops being read as one when it is huge.
    share = f" ({percent(abs(value / base))})" if base > 0 and -base <= value < 3 * base and value else ""
    size = f"{_amount(found, outcome, abs(value))}{share} {'higher' if value > 0 else 'lower'}"
    mean = _amount(found, outcome, base + value)
    return f"Mean {outcome} is {mean}, which is {size} than under {_who(found, found.baseline)}."


def headline(found: Evidence) -> str:
    leader, futures = _who(found, found.leader), counted(found.futures[found.leader], "test future")
    if len(found.validation) == 1 or not found.weights:
        return f"{counted(len(found.validation), 'policy', 'policies')} ran in {futures}."
    sentences = [f"{leader} was chosen as the best of {len(found.validation):,} policies."]
    gains, losses = ([name for name in found.lead if _verdict(found, name) == side] for side in (1, -1))
    sides = [f"{word} on {few(names)}" for word, names in (("better", gains), ("worse", losses)) if names]
    if sides:
        sentences.append(f"Against {_who(found, found.baseline)}, in {futures}, it does {', but '.join(sides)}.")
    if ahead := sum(each.low > 0 for each in found.behind.values()):
        sentences.append(f"The choice is in doubt: {counted(ahead, 'other method')} scored higher in the test.")
    return " ".join(sentences)


def _holds_up(found: Evidence, hindsight: pd.DataFrame) -> Iterator[str]:
    leader = found.leader
    if plan := plan_words(found.results, leader)[found.row(leader)]:
        yield f"{_who(found, leader)} is a fixed plan: {plan}."
    elif followed := found.results.followed(leader):
        yield f"{_who(found, leader)} keeps to the pathways of “{followed}”, and chooses among them as it goes."
    gains = [name for name in found.lead if _verdict(found, name) > 0]
    yield from (_change(found, name) for name in gains[: MOST + 1])
    for name in [] if gains else found.outcomes[:MOST]:
        mean = _amount(found, name, found.profiles[leader, name].measures["mean"])
        yield f"Under {_who(found, leader)}, {name} averages {mean}."
    others = {}
    for method in (each for each in found.behind if each != leader and found.weights):
        fewer = (count := found.futures[method]) < found.futures[leader]
        others[_who(found, method) + f" in only {count:,} futures" * fewer] = found.behind[method]
    if ahead := [name for name, each in others.items() if each.low > 0]:
        yield f"It was chosen on the validation futures; in the test, {few(ahead)} scored higher."
    if level := [name for name, each in others.items() if each.low <= 0 <= each.high]:
        yield f"The test cannot tell its score from that of {few(level)}."
    rows = [row for row in hindsight.to_dict("records") if row["policy"] == found.chosen[row["method"]]]
    for row in sorted(rows, key=lambda row: row["method"] != leader)[:1]:
        verdict = (
            "paid" if row["gain_low"] > 0 else "did not pay" if row["gain_high"] < 0 else "made no clear difference"
        )
        yield f"Adapting {verdict}. {_hindsight_sentence(found.results, row, '“{}”')}"


def _trades_away(found: Evidence) -> Iterator[str]:
    losses = [name for name in found.lead if _verdict(found, name) < 0]
    yield from (_change(found, name) for name in losses[:MOST])
    if found.leader != found.baseline and found.weights and not losses:
        yield f"Against {_who(found, found.baseline)}, it is not measurably worse on any objective."
    yield from _alternatives(found)


def _alternatives(found: Evidence) -> Iterator[str]:
    """What putting one objective first would gain over the leader, and what it would cost most."""
    results, names = found.results, [name for name in found.outcomes if found.signs[name]]
    if len(names) < 2:
        return
    own: Any = (found.leader, found.chosen[found.leader])
    scale = pd.Series(found.signs)[names] / found.validation[names].agg(np.ptp).replace(0, 1)
    scaled = found.validation[names] * scale
    room = scaled.max() - scaled.loc[own]
    rivals: Any = scaled.idxmax()[room[room > 0.02].sort_values(ascending=False, kind="stable").index]
    for name, rival in rivals.drop_duplicates().head(MOST - 1).items():
        shared = min(found.futures[rival[0]], found.futures[own[0]], ALTERNATIVE_RUNS)
        theirs, ours = (results.first_runs(each[0], each[1], names, shared).mean() for each in (rival, own))
        gains = (theirs - ours) * scale
        worst = str(gains.idxmin())
        gain, loss = (
            f"{_amount(found, each, theirs[each])} against {_amount(found, each, ours[each])}" for each in (name, worst)
        )
        price = f", but {worst} is {loss}" if gains[worst] < 0 else ""
        extent = f" (in the first {shared:,} futures)" if shared < found.futures[found.leader] else ""
        if gains[name] > 0:
            yield f"If {name} matters most, {_who(found, *rival)} gives {gain}{price}{extent}."


def _fails(found: Evidence) -> Iterator[str]:
    results = found.results
    for method in found.methods:
        if results.solution(method).facts.get("feasible") is False:
            yield f"No policy of “{method}” met {listed(results.solution(method).facts['constraints'])}."
    for each in list(discoveries(results).values())[:MOST]:
        yield f"Under {_who(found, each.facts['method'], each.facts['policy'])}, {each.facts['sentence']}"
    bad = []
    for name in filter(found.signs.get, found.outcomes):
        measures = found.profiles[found.leader, name].measures
        level, mean = measures["worst-decile"], measures["mean"]
        if readable(level) != readable(mean) and found.signs[name] * (level - mean) < 0:
            side = "less" if found.signs[name] > 0 else "more"
            bad.append(f"{name} of {_amount(found, name, level)} or {side}")
    if bad and found.futures[found.leader] >= 10:
        yield f"Under {_who(found, found.leader)}, each of these comes in one future in ten: {'; '.join(bad[:MOST])}."


def _watch(found: Evidence) -> Iterator[str]:
    results = found.results
    for method in found.methods:
        solution = results.solution(method)
        if (table := solution.tables.get("junctions")) is not None:
            rules = table.loc[table["policy"] == found.chosen[method], "text"]
            forks = [f"A rule of “{method}”. {rule}" for rule in rules if ": if " in rule]
            yield from forks[:2]
        if (table := solution.tables.get("tipping_points")) is not None:
            tips = table[table["tipped"] >= 0.5].sort_values("median_steps", kind="stable")
            if len(tips):
                when = [f"{action} in {date}" for action, date in zip(tips["action"], tips["median"], strict=True)]
                yield f"Held alone, actions typically stop meeting {solution.facts['limits_text']}: {few(when)}."
    if "screen" in results.stages:
        ranking = results.findings("screen").tables["ranking"].query("score > 0 and kept").head(MOST - 1)
        drivers = [f"{row['uncertainty']} (for {row['outcome']})" for row in ranking.to_dict("records")]
        if drivers:
            yield f"The uncertainties that move the outcomes most: {listed(drivers)}."


def findings(found: Evidence, hindsight: pd.DataFrame) -> dict[str, list[str]]:
    """Sentences under the four questions that a decision-maker asks. One that the study cannot answer is left out."""
    answers = {
        "What holds up": list(_holds_up(found, hindsight)),
        "What it trades away": list(_trades_away(found)),
        "Where it fails": list(_fails(found)),
        "What to watch": list(_watch(found)),
    }
    return {question: sentences for question, sentences in answers.items() if sentences}


def caveats(found: Evidence) -> Iterator[str]:
    """How the policies were chosen, and where the training or the test gives less ground than it may seem to."""
    results, study = found.results, found.results.study
    if found.weights and len(found.validation) > 1:
        terms = [f"{'−' if weight < 0 else '+'} {abs(weight):.3g}×{name}" for name, weight in found.weights.items()]
        stated = any(results.weights in results.solution(name).facts.get("weights", ()) for name in found.methods)
        origin = (
            "These are the study's weights." if stated else "These weights make each objective's range count alike."
        )
        yield (
            f"The best policy has the highest mean score on the validation futures, never the test ones. The score is "
            f"{' '.join(terms).removeprefix('+ ')}. {origin} Other weights may favour another policy."
        )
    most = max(found.futures.values())
    if fewer := [method for method in found.methods if not found.tested_in_full(method)]:
        names = listed([f"“{method}”" for method in fewer])
        yield (
            f"{names} ran in only the first {found.futures[fewer[0]]:,} of the {most:,} test futures. "
            "Differences use the futures that both methods met, and tables mark as best only those that met all."
        )
    elif isinstance(asked := study["scenarios"]["test"], int) and most < asked:
        yield f"The policies ran in only the first {most:,} of the {asked:,} test futures."
    if "stability" in results.stages and not (facts := results.findings("stability").facts)["settled"]:
        yield facts["sentence"]
    if options := study["training_options"]:
        changed = listed([f"{name} = {value_text(value)}" for name, value in options.items()])
        yield f"Search, learning and validation ran the model with {changed}. The test did not."
    if (left := len(results.objectives) - len(found.outcomes)) > 0:
        yield f"Figures show the first {len(found.outcomes)} objectives. The other {left} are in summary.csv."
