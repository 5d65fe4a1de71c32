"""The stability test (Marasco 2021, section 7.2.3; Pei 2021, section 3.1.4): how many scenarios does a measure need?"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from waypost.analysis.robustness import DEFAULT_MEASURE, Measure, MeasureLike, best_of
from waypost.analysis.wording import Explained, counted, few
from waypost.model.spaces import Floats
from waypost.model.spec import Spec
from waypost.simulation.rules.plan import plans
from waypost.simulation.runner import Progress, Runner
from waypost.simulation.scenarios import sample

PLANS, SCENARIOS, RESAMPLES = 10, 2000, 100
COUNTS = (20, 30, 50, 75, 100, 150, 200, 300, 400, 500, 750, 1000)
TOLERANCE, SETTLED_PLANS = 0.1, 8
RULE = (
    f"It looks for the fewest scenarios at which, for every outcome and measure, at least {SETTLED_PLANS} of {PLANS} "
    f"random plans have a standard error of at most {TOLERANCE:.0%} of the outcome's spread. "
    "The very best and worst never settle, so their deciles stand in for them."
)


def stability(
    runner: Runner,
    seed: int = 1,
    measures: Sequence[MeasureLike | Mapping[str, MeasureLike]] = (),
    vary: Collection[str] | None = None,
    progress: Progress | None = None,
) -> Explained:
    """Run random plans in many training scenarios, and pick a number of scenarios by `RULE`.

    Each of `measures` is for all the objectives, or maps outcomes to measures; with none, the mean is tested. The table
    `stability` has each measure over the first so many scenarios, and `needs` has what each one asks for. Where no
    count is enough the largest is picked, `settled` is false, and the `sentence` says so.
    """
    spec, rng = runner.spec, np.random.default_rng([seed, *b"stability"])
    pairs = _pairs(spec, measures or ["mean"])
    policy = plans(_random_plans(spec, rng))
    outcomes = runner.run(policy, sample(spec, SCENARIOS, seed, "train", vary), progress=progress).outcomes
    draws = rng.integers(SCENARIOS, size=(RESAMPLES, COUNTS[-1]))
    shown = np.unique(np.geomspace(5, SCENARIOS, 60).round().astype(int))
    curves, needs = [], []
    for name, measure in pairs:
        values, sign = outcomes[..., spec.position(name)], spec.outcomes[name].sign or 1
        index = pd.MultiIndex.from_product([shown, policy.names], names=["scenarios", "policy"])
        curve = np.concatenate([measure(values[:, :count], sign) for count in shown])
        curves.append(pd.DataFrame({"outcome": name, "measure": measure.name, "value": curve}, index).reset_index())
        count = _needed(measure, values, sign, draws)
        needs.append((name, measure.name, count or COUNTS[-1], count is not None))
    need = pd.DataFrame(needs, columns=["outcome", "measure", "scenarios", "settled"])
    table = pd.concat(curves, ignore_index=True)[["policy", "outcome", "measure", "scenarios", "value"]]
    facts = {"scenarios": int(need["scenarios"].max()), "settled": bool(need["settled"].all()), "rule": RULE}
    return Explained(facts | {"sentence": _sentence(need)}, {"needs": need, "stability": table})


def _sentence(need: pd.DataFrame) -> str:
    count, unsettled = counted(int(need["scenarios"].max()), "training scenario"), need[~need["settled"]]
    if unsettled.empty:
        return f"The stability test chose {count}."
    names = [f"{row['outcome']} ({row['measure']})" for row in unsettled.to_dict("records")]
    return (
        f"The stability test did not settle for {few(names)}. It chose {count}, the most that it tries, so a search "
        "may favour plans that were lucky in them. Give train a larger count, or use a steadier measure such as mean."
    )


def _pairs(spec: Spec, measures: Sequence[MeasureLike | Mapping[str, MeasureLike]]) -> list[tuple[str, Measure]]:
    pairs = {}
    for each in measures:
        usual, own = (DEFAULT_MEASURE, each) if isinstance(each, Mapping) else (each, {})
        for name, measure in (dict.fromkeys(spec.objectives or spec.outcomes, usual) | dict(own)).items():
            spec.position(name)
            parsed = Measure.parse(measure)
            pairs[name, parsed.name] = name, parsed
    return list(pairs.values())


def _random_plans(spec: Spec, rng: np.random.Generator) -> Floats:
    """A Latin hypercube of plans [PLANS, T, L]."""
    codes = np.empty((PLANS, spec.horizon, len(spec.levers)))
    for t, (i, space) in product(range(spec.horizon), enumerate(spec.levers.values())):
        codes[:, t, i] = space.from_unit((rng.permutation(PLANS) + rng.random(PLANS)) / PLANS)
    return codes


def _needed(measure: Measure, values: Floats, sign: int, draws: np.typing.NDArray[np.int64]) -> int | None:
    """The count that the rule picks for the `values` [P, S], with standard errors from the resamples `draws`."""
    if not np.ptp(values, axis=1).any():
        return 1
    if measure.kind == "regret":
        values, sign, measure = np.abs(best_of(values, sign) - values), -1, replace(measure, kind="worst")
    if measure.kind in ("best", "worst") and measure.number == 0:
        measure = replace(measure, number=10)
    # A measure in units of its own, such as a product, shows its scale in how far it sets the plans apart.
    spread = 0.5 if measure.kind == "domain" else max(values.std(), np.ptp(measure(values, sign)))
    for count in COUNTS:
        errors = np.array([measure(row[draws[:, :count]], sign).std() for row in values])
        if (errors <= TOLERANCE * spread).sum() >= SETTLED_PLANS:
            return count
    return None
