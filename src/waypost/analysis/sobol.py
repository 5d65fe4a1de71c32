"""Sobol indices: the shares of an output's variance that are due to one input.

The design and estimators are those of Saltelli et al. (2010), "Variance based sensitivity analysis of model output".
Shapes: N samples, F factors and Q outputs.
"""

import math

import numpy as np
from numpy.typing import NDArray

from waypost.model.spaces import Floats

INDICES = ("first", "first_low", "first_high", "total", "total_low", "total_high")
Z = 1.959964
"""Bounds hold 95% of a normal distribution."""


def design(samples: int, factors: int, seed: int) -> tuple[Floats, Floats]:
    """The quantiles A and B, each [N, F], from one scrambled Sobol sequence."""
    from scipy.stats import qmc

    sequence = qmc.Sobol(2 * factors, rng=np.random.default_rng([seed, factors]))
    points = sequence.random_base2(math.ceil(math.log2(samples)))[:samples]
    return points[:, :factors], points[:, factors:]


def varies(values: Floats) -> NDArray[np.bool_]:
    """Whether each column of `values` differs by more than rounding."""
    return np.asarray(np.ptp(values, axis=0) > 1e-13 * np.abs(values).max(0))


class Estimator:
    """Holds the outputs [N, Q] at A and at B, so that factors can be taken one at a time and then forgotten.

    Each index is a ratio of two means over the samples, so the delta method gives its bounds without resampling.
    """

    def __init__(self, at_a: Floats, at_b: Floats) -> None:
        both = np.concatenate([at_a, at_b])
        self.varies = varies(both)
        self._a, self._size = at_a, np.abs(both).max(0)
        self._spread = np.where(self.varies, both.std(0), 1)
        a, self._b = np.split((both - both.mean(0)) / self._spread, 2)
        self._variance = (a**2 + self._b**2) / 2

    def indices(self, at_ab: Floats) -> Floats:
        """`INDICES` [6, Q] of the factor that `at_ab` takes from B. They are NaN for an output that never varies."""
        change = (at_ab - self._a) / self._spread
        first, first_error = self._ratio(self._b * change)
        total, total_error = self._ratio(change**2 / 2)
        # A mean of squares is skewed and never negative, so its bounds are set on a logarithmic scale.
        factor = np.exp(Z * total_error / np.where(total > 0, total, 1))
        totals = np.minimum([total, total / factor, total * factor], 1)
        firsts = np.clip([first, first - Z * first_error, first + Z * first_error], 0, totals)
        indices: Floats = np.where(self.varies, [*firsts, *totals], np.nan)
        # An output that moved here but in neither A nor B is too rare for this sample to say anything.
        rare = ~self.varies & (np.sqrt(total) > 1e-13 * self._size)
        indices[:, rare] = np.array([np.nan, 0, 1] * 2)[:, None]
        return indices

    def _ratio(self, terms: Floats) -> tuple[Floats, Floats]:
        """The mean of `terms` as a share of the variance, which has been scaled to 1, and its standard error."""
        share = terms.mean(0)
        influence = terms - share * self._variance
        return share, np.sqrt(np.einsum("nq,nq->q", influence, influence) / (len(terms) * (len(terms) - 1)))
