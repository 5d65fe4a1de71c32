"""What a search varies. Every gene lies in [0, 1]; a discrete one sits at the centre of one of its equal cells."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from waypost.model.spaces import Choice, Floats, Space


@dataclass(frozen=True)
class Variables:
    """The genes [V] of a candidate: those of `spaces`, once for each of `steps` steps in time."""

    spaces: Sequence[Space]
    steps: int = 1

    def __len__(self) -> int:
        return len(self.spaces) * self.steps

    @cached_property
    def levels(self) -> Floats:
        """How many values each gene has; 0 for one that varies smoothly."""
        return np.tile([float(_levels(space)) for space in self.spaces], self.steps)

    @cached_property
    def named(self) -> NDArray[np.bool_]:
        """Which genes have values without an order."""
        return np.tile([isinstance(space, Choice) for space in self.spaces], self.steps)

    @cached_property
    def free(self) -> NDArray[np.intp]:
        """The positions of the genes that have more than one value."""
        return np.flatnonzero(self.levels != 1)

    @cached_property
    def size(self) -> float:
        """How many candidates there are."""
        return math.prod(self.levels.tolist()) if self.levels.all() else math.inf

    def snap(self, genes: Floats) -> Floats:
        """The nearest valid genes [..., V]."""
        genes = np.clip(genes, 0, 1)
        if not self.levels.any():
            return genes
        cells = np.maximum(self.levels, 1)
        return np.where(self.levels > 0, (np.minimum(np.floor(genes * cells), cells - 1) + 0.5) / cells, genes)

    def sample(self, rng: Generator, count: int) -> Floats:
        """A Latin hypercube [count, V]."""
        strata = rng.permuted(np.tile(np.arange(count)[:, None], len(self)), axis=0)
        return self.snap((strata + rng.random(strata.shape)) / max(count, 1))

    @cached_property
    def _scales(self) -> tuple[Floats, Floats, NDArray[np.bool_], NDArray[np.bool_]]:
        """Each gene's lowest and highest code, whether its scale is logarithmic, and whether its code is whole."""
        rows = [(*space.bounds(), getattr(space, "log", False), space.discrete) for space in self.spaces]
        low, high, log, whole = np.tile(np.array(rows, float).T, self.steps)
        return low, high, log > 0, whole > 0

    def codes(self, genes: Floats) -> Floats:
        """The codes [n, V] that the genes stand for."""
        low, high, log, whole = self._scales
        codes = low + genes * (high + whole - low)
        if log.any():
            codes[:, log] = low[log] * ((high + whole)[log] / low[log]) ** genes[:, log]
        return np.minimum(np.where(whole, np.floor(codes), codes) if whole.any() else codes, high)

    def genes(self, codes: Floats) -> Floats:
        """The genes [n, V] that stand for the codes."""
        low, high, log, whole = self._scales
        middle = codes + whole / 2
        genes = (middle - low) / np.where(high + whole > low, high + whole - low, 1)
        log = log & (high > low)
        genes[:, log] = np.log(middle[:, log] / low[log]) / np.log((high + whole)[log] / low[log])
        return self.snap(genes)


def _levels(space: Space) -> int:
    low, high = space.bounds()
    return int(high - low) + 1 if low == high or (space.discrete and not getattr(space, "log", False)) else 0
