"""Ways to make children [n, V] from parents [k, n, V], with the defaults of Hadka and Reed (2013).

The first parent is the one that a child takes after, where an operator has such a parent.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from waypost.model.spaces import Floats
from waypost.search.variables import Variables

SBX_INDEX, MUTATION_INDEX = 15, 20
DE_CROSSOVER, DE_STEP = 0.1, 0.5
PCX_ETA, PCX_ZETA = 0.1, 0.1
SPX_EXPANSION = 3
UNDX_ZETA, UNDX_ETA = 0.5, 0.35

Mask = NDArray[np.bool_]


def sbx(rng: Generator, variables: Variables, parents: Floats) -> Floats:
    """Simulated binary crossover (Deb and Agrawal 1995) of half the genes, each landing near either parent."""
    first, second = parents
    u, way = rng.random((2, *first.shape))
    spread = np.where(u <= 0.5, 2 * u, 0.5 / (1 - u)) ** (1 / (SBX_INDEX + 1))
    crossed = (first + second + np.copysign(spread, way - 0.75) * (first - second)) / 2
    return np.asarray(np.where(way < 0.5, first, crossed))


def de(rng: Generator, variables: Variables, parents: Floats) -> Floats:
    """Differential evolution, rand/1/bin (Storn and Price 1997)."""
    target, base, plus, minus = parents
    crossed = rng.random(target.shape) < DE_CROSSOVER
    crossed[np.arange(len(target)), rng.integers(target.shape[1], size=len(target))] = True
    return np.asarray(np.where(crossed, base + DE_STEP * (plus - minus), target))


def pcx(rng: Generator, variables: Variables, parents: Floats) -> Floats:
    """Parent-centric crossover (Deb, Anand and Joshi 2002): around the first parent, as widely as the others lie."""
    offsets = parents - parents.mean(0)
    axes = _axes(offsets[:-1])
    across = np.einsum("knv,nva->kna", offsets[1:], axes[..., 1:])
    width = np.linalg.norm(across, axis=-1).mean(0)[:, None]
    sideways = np.einsum("nva,na->nv", axes[..., 1:], rng.normal(0, PCX_ETA, across.shape[1:]) * width)
    return np.asarray(parents[0] + rng.normal(0, PCX_ZETA, width.shape) * offsets[0] + sideways)


def spx(rng: Generator, variables: Variables, parents: Floats) -> Floats:
    """Simplex crossover (Tsutsui, Yamamura and Higuchi 1999): anywhere in the parents' expanded simplex."""
    centre, weights = parents.mean(0), rng.dirichlet(np.ones(len(parents)), parents.shape[1])
    return np.asarray(centre + SPX_EXPANSION * np.einsum("nk,knv->nv", weights, parents - centre))


def undx(rng: Generator, variables: Variables, parents: Floats) -> Floats:
    """Unimodal normal crossover (Kita, Ono and Kobayashi 1999): along the parents; the last sets the width."""
    centre = parents[:-1].mean(0)
    offsets = parents[:-2] - centre
    axes = _axes(offsets)

    def outside(vectors: Floats) -> Floats:
        return np.asarray(vectors - np.einsum("nva,na->nv", axes, np.einsum("nva,nv->na", axes, vectors)))

    width = np.linalg.norm(outside(parents[-1] - centre), axis=-1, keepdims=True)
    along = np.einsum("kn,knv->nv", rng.normal(0, UNDX_ZETA, offsets.shape[:2]), offsets)
    return np.asarray(centre + along + width * outside(rng.normal(0, UNDX_ETA / centre.shape[1] ** 0.5, centre.shape)))


def _axes(vectors: Floats) -> Floats:
    """Orthonormal axes [n, V, a] that span the vectors [k, n, V], the first along the first."""
    return np.asarray(np.linalg.qr(vectors.transpose(1, 2, 0)).Q)


def mix(rng: Generator, variables: Variables, parents: Floats) -> Floats:
    """Uniform crossover: half the genes from the first parent, and each of the rest from any other."""
    shape = parents.shape[1:]
    donors = rng.integers(1, len(parents), shape) * (rng.random(shape) < 0.5)
    return np.asarray(np.take_along_axis(parents, donors[None], 0)[0])


def um(rng: Generator, variables: Variables, parents: Floats) -> Floats:
    """Uniform mutation: one gene in V, and at least one, takes any other value."""
    chosen = _rare(rng, variables, parents[0].shape)
    return _changed(
        rng, variables, parents[0], chosen | (_one(rng, variables, len(chosen)) & ~chosen.any(1, keepdims=True))
    )


def splice(rng: Generator, variables: Variables, parents: Floats) -> Floats:
    """Follow one plan, but another for a spell."""
    return np.asarray(np.where(_spell(rng, variables, parents.shape[1]), parents[1], parents[0]))


def stretch(rng: Generator, variables: Variables, parents: Floats) -> Floats:
    """Change a spell of a plan as one: move a lever, hold it at one value, or take the steps sooner or later."""
    count, width = parents.shape[1], len(variables.spaces)
    plans = parents[0].reshape(count, variables.steps, width)
    times = np.clip(np.arange(variables.steps) + rng.choice([-1, 1], (count, 1)), 0, variables.steps - 1)
    slid = np.take_along_axis(plans, times[..., None], 1)
    # Sizes span two orders of magnitude, since the same operator must both explore and polish.
    shift = rng.normal(size=(count, 1, width)) * 10 ** rng.uniform(-2.5, -0.5, (count, 1, 1))
    levels = variables.levels[:width]
    shift = np.where(levels > 0, np.copysign(np.maximum(np.abs(shift), 1 / np.maximum(levels, 1)), shift), shift)
    spell, way = _spell(rng, variables, count).reshape(plans.shape), rng.random((count, 1, 1))
    level = np.mean(plans, 1, keepdims=True, where=spell)
    moved = np.where(variables.named[:width], rng.random(shift.shape), np.where(way > 0.75, level, plans) + shift)
    lever = np.arange(width) == rng.integers(width, size=(count, 1, 1))
    changed = np.where(way < 0.25, slid, np.where(lever, moved, plans))
    return np.where(spell, changed, plans).reshape(count, -1)


def _spell(rng: Generator, variables: Variables, count: int) -> Mask:
    """The genes [count, V] of a run of steps. Short runs are the likeliest, and the two ends get their share."""
    length = np.floor((variables.steps + 1) ** rng.random((count, 1)))
    start = np.floor(rng.random((count, 1)) * (variables.steps + length - 1)) - length + 1
    step = np.arange(len(variables)) // len(variables.spaces)
    return np.asarray((step >= start) & (step < start + length))


def _rare(rng: Generator, variables: Variables, shape: tuple[int, ...]) -> Mask:
    return rng.random(shape) < 1 / max(len(variables.free), 2)


def _one(rng: Generator, variables: Variables, count: int) -> Mask:
    free = variables.free if len(variables.free) else np.zeros(1, int)
    return np.asarray(np.arange(len(variables)) == free[rng.integers(len(free), size=(count, 1))])


def _changed(rng: Generator, variables: Variables, genes: Floats, chosen: Mask, nearby: bool = False) -> Floats:
    """Give the chosen genes another value: any, or with `nearby`, by polynomial mutation where they have an order."""
    rows, columns = np.divmod(np.flatnonzero(chosen), genes.shape[1])
    old, u, levels = genes[rows, columns], rng.random(len(rows)), variables.levels[columns]
    cell = 1 / np.maximum(levels, 1)
    new = np.where(levels > 0, (old + (1 + np.floor(u * (levels - 1))) * cell) % 1, u)
    if nearby:
        size = 1 - (1 - np.abs(2 * u - 1)) ** (1 / (MUTATION_INDEX + 1))
        step = np.copysign(np.maximum(size, cell * (levels > 0)), u - 0.5)
        new = np.where(variables.named[columns], new, old + step)
    genes = genes.copy()
    genes[rows, columns] = new
    return genes


def polynomial(rng: Generator, variables: Variables, genes: Floats) -> Floats:
    """Polynomial mutation (Deb and Goyal 1996) of one gene in V. A whole number moves by 1 or more."""
    return _changed(rng, variables, genes, _rare(rng, variables, genes.shape), nearby=True)


def nudge(rng: Generator, variables: Variables, genes: Floats) -> Floats:
    """A neighbour of each candidate, which differs in one gene."""
    moved = _changed(rng, variables, genes, _one(rng, variables, len(genes)), nearby=True)
    near = variables.snap(moved)
    # A step past a bound that the gene is already on would change nothing, so it turns back.
    return variables.snap(np.where(near == genes, 2 * genes - moved, near))


class Operator(NamedTuple):
    make: Callable[[Generator, Variables, Floats], Any]
    parents: int
    arithmetic: bool = False
    """Whether it needs genes with an order. The others are then crossed by `mix`."""
    mutated: bool = False
    """Whether polynomial mutation follows."""

    @property
    def name(self) -> str:
        return self.make.__name__

    def __call__(self, rng: Generator, variables: Variables, parents: Floats) -> Floats:
        if self.arithmetic and variables.named.any():
            children, ordered = mix(rng, variables, parents), ~variables.named
            children[:, ordered] = self.make(rng, variables, parents[..., ordered])
        else:
            children = self.make(rng, variables, parents)
        return variables.snap(polynomial(rng, variables, children) if self.mutated else children)


SBX, DE = Operator(sbx, 2, arithmetic=True, mutated=True), Operator(de, 4, arithmetic=True, mutated=True)
PCX, SPX, UNDX = (Operator(make, 10, arithmetic=True) for make in (pcx, spx, undx))
MIX, UM = Operator(mix, 2), Operator(um, 1)
SPLICE, STRETCH = Operator(splice, 2), Operator(stretch, 1)


def suited(variables: Variables, numeric: list[Operator]) -> list[Operator]:
    """An algorithm's `numeric` operators, or those for names if there are only names; and for plans, those of time."""
    return ([MIX, UM] if variables.named.all() else numeric) + [SPLICE, STRETCH] * (variables.steps > 1)


def breed(
    rng: Generator,
    variables: Variables,
    operators: list[Operator],
    counts: NDArray[Any],
    firsts: Floats,
    mates: Floats,
) -> tuple[Floats, NDArray[np.intp]]:
    """`counts` children from each operator, and the operator that made each. Each uses up a first parent and mates."""
    children = []
    for operator, count in zip(operators, counts.tolist(), strict=True):
        if count:
            others = (operator.parents - 1) * count
            parents = np.concatenate([firsts[:count], mates[:others]]).reshape(operator.parents, count, -1)
            children.append(operator(rng, variables, parents))
            firsts, mates = firsts[count:], mates[others:]
    return np.concatenate(children), np.repeat(np.arange(len(operators)), counts)


def mates_needed(operators: list[Operator], counts: NDArray[Any]) -> int:
    return int(counts @ [operator.parents - 1 for operator in operators])
