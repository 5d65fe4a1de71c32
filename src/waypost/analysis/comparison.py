"""Comparing policies that met the same futures."""

from typing import NamedTuple

import numpy as np

from waypost.model.spaces import Floats

RESAMPLES = 1000


class Estimate(NamedTuple):
    """A value with its 95% confidence interval."""

    value: float
    low: float
    high: float


def paired_difference(first: Floats, second: Floats) -> Estimate:
    """The mean of first - second over the scenarios [S] that both ran, with Student's interval."""
    from scipy.special import stdtrit

    count = min(len(first), len(second))
    differences = first[:count] - second[:count]
    mean = float(differences.mean())
    half = float(stdtrit(count - 1, 0.975) * differences.std(ddof=1) / np.sqrt(count)) if count > 1 else np.nan
    return Estimate(mean, mean - half, mean + half)


def hindsight_share(agent: Floats, single: Floats, best: Floats) -> Estimate:
    """(agent - single) / (best - single) in mean reward over scenarios [S], with a bootstrap interval.

    `single` is the best single pathway, and `best` each scenario's best one. NaN if there is no gain to capture.
    """
    gains = np.stack([agent - single, best - single])
    if gains[1].mean() <= 1e-9 * np.abs(best).mean():
        return Estimate(np.nan, np.nan, np.nan)
    rng = np.random.default_rng(0)
    means = np.array([gains[:, rng.integers(len(agent), size=len(agent))].mean(1) for _ in range(RESAMPLES)])
    means = means[means[:, 1] > 0]
    low, high = np.quantile(means[:, 0] / means[:, 1], [0.025, 0.975])
    return Estimate(float(gains[0].mean() / gains[1].mean()), float(low), float(high))
