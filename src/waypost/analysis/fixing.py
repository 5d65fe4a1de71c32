"""Factor fixing: holding uncertainties at their nominal values, and how closely the outcomes then follow."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from waypost.analysis.batches import Batches
from waypost.analysis.sobol import varies
from waypost.analysis.wording import Explained, or_more
from waypost.errors import unknown
from waypost.model.spaces import Floats
from waypost.simulation.policy import Policy
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import Scenarios, nominal_codes


def only_varying(scenarios: Scenarios, kept: Collection[str]) -> Scenarios:
    """The same futures and noise, with the uncertainties outside `kept` nominal."""
    spec = scenarios.spec
    for name in set(kept) - spec.uncertainties.keys():
        raise unknown("uncertainty", name, spec.uncertainties)
    varied = [name in kept for name in spec.uncertainties]
    return replace(scenarios, codes=np.where(varied, scenarios.codes, nominal_codes(spec)))


def correlation(full: Floats, fixed: Floats) -> Floats:
    """Pearson's r [P, K] of outcomes [S, P, K].

    It is NaN for an outcome that does not vary in full, and 0 for one that no longer varies when fixed.
    """
    x, y = (np.where(varies(each), each - each.mean(0), 0) for each in (full, fixed))
    xx, xy, yy = (np.einsum("spk,spk->pk", *pair) for pair in ((x, x), (x, y), (y, y)))
    return np.where(xx > 0, np.clip(xy / np.sqrt(np.where(xx * yy > 0, xx * yy, 1)), -1, 1), np.nan)


@dataclass(frozen=True)
class Trial:
    """Some policies in some futures, whose outcomes [S, P, K] with everything varied are `full`."""

    name: str
    batches: Batches
    policy: Policy
    scenarios: Scenarios
    full: Floats
    judged: Sequence[int]
    """The positions of the outcomes that count."""

    def correlations(self, kept: Collection[str]) -> Floats:
        varied = "".join("01"[name in kept] for name in self.scenarios.spec.uncertainties)
        if "0" not in varied:
            return correlation(self.full, self.full)
        return self.batches.get(
            f"{self.name} {varied}",
            self.policy,
            only_varying(self.scenarios, kept),
            reduce=lambda outputs: correlation(self.full, outputs[:, :, 0]),
        )

    def worst(self, kept: Collection[str]) -> float:
        return float(np.nan_to_num(self.correlations(kept)[:, list(self.judged)], nan=1).min())

    def fewest(self, kept: Sequence[str], ranked: Sequence[str], threshold: float) -> list[str]:
        """`kept`, and then as few from the top of `ranked` as bring every outcome of every policy to the threshold."""
        enough = (count for count in range(len(ranked)) if self.worst([*kept, *ranked[:count]]) >= threshold)
        return [*kept, *ranked[: next(enough, len(ranked))]]

    def missed(self, kept: Sequence[str], threshold: float) -> list[str]:
        """What must be varied beside `kept` to reach the threshold, starting with what is most missed when fixed."""
        if self.worst(kept) >= threshold:
            return []
        names = self.scenarios.spec.uncertainties.keys()
        ranked = sorted((name for name in names if name not in kept), key=lambda name: self.worst(names - {name}))
        return self.fewest(kept, ranked, threshold)[len(kept) :]


def fixing_cost(runner: Runner, policy: Policy, scenarios: Scenarios, kept: Collection[str]) -> Explained:
    """How each policy's outcomes in `scenarios` differ from what varying only `kept` would have suggested."""
    spec = runner.spec
    full, fixed = (runner.run(policy, each).outcomes for each in (scenarios, only_varying(scenarios, kept)))
    table = pd.MultiIndex.from_product([policy.names, list(spec.outcomes)], names=["policy", "outcome"]).to_frame(False)
    table["correlation"] = correlation(full.swapaxes(0, 1), fixed.swapaxes(0, 1)).ravel()
    for label, outcomes in (("all", full), ("kept", fixed)):
        low, high = np.quantile(outcomes, [0.1, 0.9], axis=1)
        for statistic, values in (("mean", outcomes.mean(1)), ("p10", low), ("p90", high)):
            table[f"{statistic}_{label}"] = values.ravel()
    count = len(spec.uncertainties) - len(set(kept))
    judged = table[table["outcome"].isin(spec.objectives or spec.outcomes)].dropna(subset="correlation")
    if not count or judged.empty:
        sentence = "Fixing cost nothing: " + ("no outcome varies." if count else "every uncertainty was kept.")
        return Explained({"sentence": sentence, "correlation": None}, {"fixing_cost": table})
    worst = judged.iloc[int(judged["correlation"].argmin())]
    sentence = (
        f"With {count} of {len(spec.uncertainties)} uncertainties fixed, outcomes correlate with the full model's at "
        f"{or_more(worst['correlation'])}. The lowest is {worst['outcome']} under {worst['policy']}, whose mean is "
        f"{worst['mean_kept']:.4g} with them fixed and {worst['mean_all']:.4g} with all varied."
    )
    return Explained({"sentence": sentence, "correlation": float(worst["correlation"])}, {"fixing_cost": table})
