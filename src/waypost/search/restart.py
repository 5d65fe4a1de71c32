"""The restart that both algorithms share: keep the archive, and refill the population to four times its size."""

import numpy as np

from waypost.search.archive import NO_OPERATOR, Archive, Members
from waypost.search.operators import UM
from waypost.search.run import Run

RATIO, LARGEST = 4, 10_000


def population_for(archive: Archive, smallest: int) -> int:
    return max(smallest, min(RATIO * len(archive), LARGEST))


def restart(run: Run, size: int) -> Members:
    """A population of the archive's members and of their uniform mutations."""
    kept = run.archive.members
    if len(kept) >= size:
        return kept[run.rng.permutation(len(kept))[:size]]
    brood = (size - len(kept)) * run.problem.surplus
    parents = kept.genes[run.rng.integers(len(kept), size=(1, brood))]
    return kept + run.evaluate(UM(run.rng, run.variables, parents), np.full(brood, NO_OPERATOR))
