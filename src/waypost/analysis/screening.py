"""Screening: rank the uncertainties by their Sobol indices, then keep the fewest that stand for the whole model.

The procedure is that of Marasco (2021, chapter 6).
"""

from typing import Any, Literal

import pandas as pd
from pydantic import Field

from waypost.analysis import sensitivity
from waypost.analysis.batches import Batches, followed_periods
from waypost.analysis.fixing import Trial
from waypost.analysis.wording import Explained, listed, or_more
from waypost.errors import InputError
from waypost.files import limits
from waypost.model.spec import Spec
from waypost.simulation.method import Checkpoint, Settings
from waypost.simulation.rewards import pilot_plans
from waypost.simulation.rules.plan import encode_plan, plans
from waypost.simulation.runner import Progress, Runner
from waypost.simulation.scenarios import Scenarios

HELD_VALUES = 30_000_000
"""The most outputs in one sample of the design. About ten such arrays are in memory at once."""


class Screen(Settings):
    """A study's `[screen]` table."""

    samples: int = Field(1024, ge=8)
    """N: the indices take N runs for each uncertainty, and 3N more."""
    plan: Any = None
    """The plan that is followed; by default, doing nothing."""
    outcomes: list[str] | None = Field(None, min_length=1)
    """The outcomes that decide what is kept; by default, the objectives."""
    rank_by: Literal["total", "first", "total_median", "first_median", "total_max", "first_max"] = "total"
    cutoff: float = Field(0.01, ge=0, lt=1)
    correlation: float = Field(0.95, gt=0, le=1)
    other_plans: bool = True
    """Whether to keep also what matters only under other plans."""

    def check(self, spec: Spec) -> None:
        if not spec.uncertainties:
            raise InputError(f"{spec.name} has no uncertainties to screen; declare some")
        limits.within(self.samples * (len(spec.uncertainties) + 3), limits.SCENARIOS, "scenarios")
        outputs = len(spec.outcomes) * (1 + len(followed_periods(spec)))
        limits.within(self.samples, HELD_VALUES // outputs, f"samples of {outputs:,} outputs")
        encode_plan(spec, self.plan)
        self._judged(spec)

    def _judged(self, spec: Spec) -> dict[str, int]:
        return {name: spec.position(name) for name in self.outcomes or spec.objectives or spec.outcomes}

    def run(
        self, runner: Runner, seed: int, checkpoint: Checkpoint | None = None, progress: Progress | None = None
    ) -> Explained:
        spec = runner.spec
        self.check(spec)
        judged, count = self._judged(spec), len(spec.uncertainties)
        policy = plans(encode_plan(spec, self.plan)[None], ["screened"])
        a, b = sensitivity.base_scenarios(spec, self.samples, seed)
        with Batches(runner, checkpoint or Checkpoint(), progress, self.samples * (2 * count + 5)) as batches:
            found, full = sensitivity.indices(batches, policy, a, b)
            whole, over_time = sensitivity.tables(spec, found, self.cutoff)
            rows = whole[whole["outcome"].isin(judged) & (whole["uncertainty"] != sensitivity.NOISE)]
            ranking = self._ranking(rows)
            ranked, shortlist = list(ranking["uncertainty"]), int((ranking["score"] >= self.cutoff).sum())
            batches.expected = self.samples * (count + shortlist + 6)
            trial = Trial("fixed", batches, policy, a, full, list(judged.values()))
            # The correlation is the promise, so the list runs past the cut-off where that is too short to keep it.
            kept = trial.fewest([], ranked, self.correlation)
            fixing = _fixing_table(trial, ranked[: max(shortlist, len(kept))])
            added = self._for_other_plans(trial, b, kept) if spec.levers and self.other_plans else []
            facts: dict[str, Any] = {
                "kept": kept + added,
                "for_other_plans": added,
                "fixed": [name for name in ranked if name not in kept + added],
                "never_varies": list(whole.loc[whole["verdict"] == "never varies", "outcome"].unique()),
                "undecided": [name for name in _undecided(rows) if name not in kept + added],
                "correlation": trial.worst(kept),
                "threshold": self.correlation,
                "outcomes": list(judged),
                "rank_by": self.rank_by,
                "cutoff": self.cutoff,
                "samples": self.samples,
                "runs": batches.runs,
            }
        if progress:
            progress(batches.runs, batches.runs)
        ranking["kept"] = ranking["uncertainty"].isin(facts["kept"])
        return Explained(
            facts | {"sentence": _sentence(facts, whole)},
            {"ranking": ranking, "sensitivity": whole, "over_time": over_time, "fixing": fixing},
        )

    def _ranking(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Each uncertainty by its highest index over the outcomes, so that mattering to one of them is enough."""
        rows = rows.assign(score=rows[self.rank_by].fillna(0))
        best = rows.sort_values(["score", "total"], ascending=False, kind="stable").drop_duplicates("uncertainty")
        best = best.assign(rank=range(1, len(best) + 1), outcome=best["outcome"].where(best["score"] > 0, ""))
        return best[["rank", "uncertainty", "score", "outcome"]].reset_index(drop=True)

    def _for_other_plans(self, trial: Trial, scenarios: Scenarios, kept: list[str]) -> list[str]:
        """What the screened plan hides: the number of pumps does not matter to a plan that never pumps."""
        policy = plans(pilot_plans(scenarios.spec, scenarios.seed))
        scenarios = scenarios[: max(32, self.samples // len(policy))]
        full = trial.batches.get("other plans", policy, scenarios)[:, :, 0]
        return Trial("other", trial.batches, policy, scenarios, full, trial.judged).missed(kept, self.correlation)


def _fixing_table(trial: Trial, ranked: list[str]) -> pd.DataFrame:
    rows = [
        (count, added, outcome, value)
        for count, added in enumerate(["", *ranked])
        for outcome, value in zip(trial.scenarios.spec.outcomes, trial.correlations(ranked[:count])[0], strict=True)
    ]
    return pd.DataFrame(rows, columns=["varied", "added", "outcome", "correlation"])


def _undecided(rows: pd.DataFrame) -> list[str]:
    verdicts = rows.groupby("uncertainty", sort=False)["verdict"].agg(set)
    return [str(name) for name, each in verdicts.items() if "undecided" in each and "matters" not in each]


def _sentence(facts: dict[str, Any], whole: pd.DataFrame) -> str:
    kept, added, still = facts["kept"], facts["for_other_plans"], facts["never_varies"]
    count = len(kept) + len(facts["fixed"])
    parts = [f"Keep {len(kept)} of {count} uncertainties" + (f": {listed(kept)}." if kept else ".")]
    if facts["fixed"] and not set(facts["outcomes"]) <= set(still):
        parts.append(
            f"With the rest fixed, outcomes correlate with the full model's at {or_more(facts['correlation'])}."
        )
    if added:
        parts.append(f"Other plans than the screened one need {listed(added)}.")
    if still:
        parts.append(f"Under the screened plan, {listed(still)} never {'vary' if len(still) > 1 else 'varies'}.")
    noise = whole[(whole["uncertainty"] == sensitivity.NOISE) & (whole["verdict"] == "matters")]
    if len(noise):
        most = noise.iloc[int(noise["total"].argmax())]
        parts.append(f"Noise has a part in {most['total']:.0%} of the variance of {most['outcome']}.")
    if facts["undecided"]:
        parts.append(
            f"{facts['samples']:,} samples are too few to say on which side of the cut-off to put "
            f"{listed(facts['undecided'])}."
        )
    return " ".join(parts)
