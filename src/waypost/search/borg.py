"""Borg, from Hadka and Reed (2013) and Pei's (2021) Algorithm 1, with children evaluated in batches."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from waypost.model.spaces import Floats
from waypost.search.archive import Members, compare, dominance
from waypost.search.base import Evolution
from waypost.search.operators import DE, PCX, SBX, SPX, UM, UNDX, breed, mates_needed, suited
from waypost.search.restart import population_for, restart
from waypost.search.run import Run

SELECTION_RATIO = 0.02
DRIFT = 0.25
"""How far the population may stray from the size that suits the archive."""
WINDOW = 20
"""The batches between checks for a restart."""


class Borg(Evolution):
    def evolve(self, run: Run) -> None:
        rng, archive, operators = run.rng, run.archive, suited(run.variables, [SBX, DE, PCX, SPX, UNDX, UM])
        columns = [f"share_{operator.name}" for operator in operators]
        run.shares = dict.fromkeys(columns, 1 / len(operators))
        population, size = run.first_generation(self.population), self.population
        brood, batches, progress = self.population * run.problem.surplus, 0, archive.progress
        while not run.stopped:
            chances = operator_chances(archive.members.origin, len(operators))
            run.shares = dict(zip(columns, chances.tolist(), strict=True))
            counts = rng.multinomial(brood, chances)
            elite = archive.members.genes[rng.integers(len(archive), size=brood)]
            mates = population.genes[tournaments(rng, population, mates_needed(operators, counts))]
            children = run.evaluate(*breed(rng, run.variables, operators, counts, elite, mates))
            population = admit(rng, population, children)
            batches += 1
            if batches % WINDOW == 0 and not run.stopped:
                suits = population_for(archive, self.population)
                if archive.progress == progress or abs(size - suits) > DRIFT * suits:
                    population, size = restart(run, suits), suits
                progress = archive.progress


def operator_chances(origins: NDArray[np.intp], operators: int) -> Floats:
    """In proportion to each operator's members in the archive, plus one."""
    members = np.bincount(origins[origins >= 0], minlength=operators) + 1
    return np.asarray(members / members.sum())


def tournaments(rng: Generator, population: Members, count: int) -> NDArray[np.intp]:
    """The winners of `count` knock-out tournaments by dominance, each among 2% of the population."""
    entrants = rng.integers(len(population), size=(max(2, int(SELECTION_RATIO * len(population))), count))
    costs, violation = np.ascontiguousarray(population.costs.T), population.violation
    while (half := len(entrants) // 2) > 0:
        holders, challengers = entrants[:half], entrants[half : 2 * half]
        no_higher, no_lower = compare(costs.take(challengers, 1), costs.take(holders, 1))
        gap = violation[challengers] - violation[holders]
        winners = np.where(np.where(gap == 0, no_higher & ~no_lower, gap < 0), challengers, holders)
        entrants = np.concatenate([winners, entrants[2 * half :]])
    return np.asarray(entrants[0])


def admit(rng: Generator, population: Members, children: Members) -> Members:
    """A child replaces a member that it dominates or, if it dominates none and none dominates it, any member."""
    population = population[rng.permutation(len(population))]  # so that the first that fits is a random one
    wins, loses = dominance(children, population)
    places, free = np.arange(len(population)), np.ones(len(population), bool)
    for child in np.flatnonzero(wins.any(1) | ~loses.any(1)).tolist():
        beaten = wins[child] & free
        if not beaten[place := beaten.argmax()]:
            if loses[child].any():
                continue
            place = free.argmax()
        places[place], free[place] = len(population) + child, False
    return (population + children)[places]
