"""A model's Sobol indices, for each outcome and period."""

from dataclasses import replace

import numpy as np
import pandas as pd

from waypost.analysis.batches import Batches, followed_periods
from waypost.analysis.sobol import INDICES, Estimator, design
from waypost.errors import at
from waypost.model.spaces import Floats
from waypost.model.spec import Spec
from waypost.simulation.policy import Policy
from waypost.simulation.scenarios import FRESH_NOISE, Scenarios

NOISE = "noise"
"""The factor that stands for all the random numbers that a model draws."""


def base_scenarios(spec: Spec, samples: int, seed: int) -> tuple[Scenarios, Scenarios]:
    """A and B of the design, over the full ranges. They share no values and no noise with a study's sets."""
    pair = []
    for half, quantiles in enumerate(design(samples, len(spec.uncertainties), seed)):
        codes = np.empty(quantiles.shape)
        for i, (name, space) in enumerate(spec.uncertainties.items()):
            with at(name):
                codes[:, i] = space.from_unit(quantiles[:, i])
        numbers = half * samples + np.arange(samples)
        pair.append(replace(Scenarios.of(spec, codes, seed, noise=FRESH_NOISE + numbers), numbers=numbers))
    return pair[0], pair[1]


def indices(batches: Batches, policy: Policy, a: Scenarios, b: Scenarios) -> tuple[Floats, Floats]:
    """`INDICES` [U + 1, 6, 1 + m, K], with noise as the last factor, and the outcomes [N, 1, K] at A.

    A run keeps A's noise while an uncertainty changes, so none of the noise is put down to that uncertainty.
    """
    at_a, at_b = (batches.get(name, policy, scenarios, over_time=True) for name, scenarios in (("A", a), ("B", b)))
    estimator = Estimator(at_a.reshape(len(a), -1), at_b.reshape(len(a), -1))

    def reduce(outputs: Floats) -> Floats:
        return estimator.indices(outputs.reshape(len(a), -1)).reshape(len(INDICES), *at_a.shape[2:])

    found, width = [], a.codes.shape[1]
    for i in range(width + 1):
        codes, noise = np.where(np.arange(width) == i, b.codes, a.codes), b.noise if i == width else a.noise
        mixed = replace(a, codes=codes, noise=noise, numbers=a.numbers + (2 + i) * len(a))
        found.append(batches.get(f"AB {i}", policy, mixed, True, reduce))
    return np.array(found), at_a[:, :, 0]


def tables(spec: Spec, found: Floats, cutoff: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The indices of whole runs, with their median and maximum over time, and those of each period."""
    factors = [*spec.uncertainties, NOISE]
    if not (found[-1, INDICES.index("total")] > 1e-20).any():
        factors, found = factors[:-1], found[:-1]
    keys, periods = ["outcome", "uncertainty"], list(followed_periods(spec).values())

    def table(values: Floats, **more: list[str]) -> pd.DataFrame:
        index = pd.MultiIndex.from_product([list(spec.outcomes), factors, *more.values()], names=[*keys, *more])
        return pd.DataFrame(values.transpose(3, 0, 2, 1).reshape(-1, len(INDICES)), index, list(INDICES))

    whole, over_time = table(found[:, :, :1]), table(found[:, :, 1:], period=periods)
    by_period = (over_time if periods else whole).groupby(keys)
    for index in ("first", "total"):
        whole[f"{index}_median"], whole[f"{index}_max"] = by_period[index].median(), by_period[index].max()
    verdicts = {
        "never varies": whole["total_high"].isna(),
        "matters": whole["total_low"] > cutoff,
        "negligible": whole["total_high"] <= cutoff,
    }
    whole["verdict"] = np.select(list(verdicts.values()), list(verdicts), "undecided")
    return whole.reset_index(), over_time.reset_index()
