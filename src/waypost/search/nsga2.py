"""ε-NSGA-II (Kollat and Reed 2006): NSGA-II with an ε-archive, and restarts that fit the population to the archive."""

import moocore
import numpy as np
from numpy.typing import NDArray

from waypost.model.spaces import Floats
from waypost.search.archive import Members
from waypost.search.base import Evolution
from waypost.search.operators import SBX, breed, mates_needed, suited
from waypost.search.restart import population_for, restart
from waypost.search.run import Run

PATIENCE = 10
"""The generations without ε-progress that bring a restart."""


class EpsNsga2(Evolution):
    def evolve(self, run: Run) -> None:
        rng, archive, operators = run.rng, run.archive, suited(run.variables, [SBX])
        population, size, idle = run.first_generation(self.population), self.population, 0
        brood = self.population * run.problem.surplus
        while not run.stopped:
            progress = archive.progress
            if idle >= PATIENCE or len(archive) > size:
                size, idle = population_for(archive, self.population), 0
                population = restart(run, size)
                continue
            population = population[best_first(population)[:size]]
            counts = rng.multinomial(brood, np.full(len(operators), 1 / len(operators)))
            # The population is in order, so the lower of two positions wins a binary tournament.
            winners = rng.integers(len(population), size=(2, brood + mates_needed(operators, counts))).min(0)
            parents = population.genes[winners]
            population += run.evaluate(*breed(rng, run.variables, operators, counts, *np.split(parents, [brood])))
            idle = 0 if archive.progress > progress else idle + 1


def best_first(members: Members) -> NDArray[np.intp]:
    """NSGA-II's order: by violation, then by Pareto rank, then the least crowded first."""
    feasible, costs = members.violation == 0, members.costs
    if costs.shape[1] == 1:
        # Of equals the youngest comes first, so that the population can drift across a plateau.
        return np.lexsort((-np.arange(len(members)), costs[:, 0], members.violation))
    ranks = np.full(len(members), len(members))
    if feasible.any():
        ranks[feasible] = moocore.pareto_rank(costs[feasible])
    return np.lexsort((-crowding(costs, ranks), ranks, members.violation))


def crowding(costs: Floats, ranks: NDArray[np.intp]) -> Floats:
    """The crowding distance of each point among those of its rank; infinite at their ends."""
    distance = np.zeros(len(costs))
    by_rank = np.sort(ranks)
    first, last = np.searchsorted(by_rank, by_rank), np.searchsorted(by_rank, by_rank, "right") - 1
    places = np.arange(len(costs))
    inner = np.flatnonzero((places > first) & (places < last))
    for column in costs.T:
        order = np.lexsort((column, ranks))
        values, gaps = column[order], np.full(len(costs), np.inf)
        extent = (values[last] - values[first])[inner]
        gaps[inner] = (values[inner + 1] - values[inner - 1]) / np.where(extent > 0, extent, 1)
        distance[order] += gaps
    return distance
