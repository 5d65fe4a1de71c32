"""How genes become policies: fixed plans, radial basis functions or threshold trees."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from waypost.errors import InputError, unknown
from waypost.model.spaces import Choice, Floats, Real
from waypost.model.spec import Spec
from waypost.search.variables import Variables
from waypost.simulation.method import Task
from waypost.simulation.policy import Policy
from waypost.simulation.rewards import PILOT_SCENARIOS, pilot_plans
from waypost.simulation.rules.plan import Plan, plans
from waypost.simulation.rules.rbf import RadialBasis, output_sizes
from waypost.simulation.rules.tree import Tree, input_names, pruned

GRID = 21
"""The constant plans of one numeric lever take this many values."""


class Encoding(ABC):
    spec: Spec
    variables: Variables

    @abstractmethod
    def policy(self, genes: Floats) -> Policy:
        """The candidates [n, V] as policies."""

    @abstractmethod
    def _holding(self, rng: Generator, actions: Floats) -> Floats:
        """The genes [n, V] of policies that always take the actions whose genes are `actions` [n, L]."""

    def constants(self, rng: Generator, most: int) -> Floats:
        """Policies that never change their action: doing nothing, each named action, or a spread of the levers.

        Random plans all average out alike, so a search that starts from them alone never finds the ends of the front.
        """
        levers = Variables(list(self.spec.levers.values()))
        actions = [levers.genes(np.array([self.spec.idle]))] if self.spec.idle is not None else []
        if self.spec.horizon > 1:
            few = len(levers) == 1 or levers.size <= most
            actions.append(levers.genes(self.spec.menu(GRID)) if few else levers.sample(rng, most))
        rows = np.concatenate([np.zeros((0, len(levers))), *actions])
        return self._holding(rng, rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])])


def _unnamed(kind: str, count: int) -> list[str]:
    return [f"{kind}-candidate"] * count


class Plans(Encoding):
    def __init__(self, spec: Spec) -> None:
        self.spec, self.variables = spec, Variables(list(spec.levers.values()), spec.horizon)

    def policy(self, genes: Floats) -> Policy:
        codes = self.variables.codes(genes).reshape(len(genes), self.spec.horizon, -1)
        return Policy(Plan(), {"plan": codes}, _unnamed("plan", len(genes)))

    def _holding(self, rng: Generator, actions: Floats) -> Floats:
        return np.tile(actions, self.spec.horizon)


class Inputs(NamedTuple):
    """What a closed-loop policy sees: positions among `input_names`, and the range [I] that each usually has."""

    positions: tuple[int, ...]
    low: Floats
    high: Floats


def input_positions(spec: Spec, observe: Sequence[str] | None) -> list[int]:
    names = input_names(spec)
    if not spec.observations or spec.horizon == 1:
        cause = "has only one step" if spec.observations else "has no observe()"
        raise InputError(f'{spec.name} {cause}, so a policy has nothing to react to; use policy = "plan"')
    if observe is None:
        return list(range(len(names)))
    positions = []
    for name in observe:
        # The name of an array stands for all its numbers.
        if not (found := [i for i, each in enumerate(names) if name in (each, each.partition("[")[0])]):
            raise unknown("observation", name, names)
        positions += found
    return list(dict.fromkeys(positions))


def pilot_inputs(task: Task, observe: Sequence[str] | None) -> Inputs:
    """The inputs, with the ranges that they cover under the pilot plans. Those that never move are left out."""
    spec, positions = task.spec, np.array(input_positions(task.spec, observe))
    runs = task.runner.run(plans(pilot_plans(spec, task.seed)), task.train[:PILOT_SCENARIOS], ["observations"])
    step = np.broadcast_to(np.arange(1, spec.horizon + 1), (*runs.steps.shape, spec.horizon))
    seen = np.concatenate([runs.observations, step[..., None]], -1)[step <= runs.steps[..., None]].astype(float)
    low, high = seen.min(0), seen.max(0)
    high[-1] = spec.horizon  # better policies may last longer than the pilot's did
    if not len(positions := positions[low[positions] < high[positions]]):
        raise InputError(f"observe: {', '.join(observe or ())} never changed under the pilot plans; observe more")
    return Inputs(tuple(positions.tolist()), low[positions], high[positions])


class RadialBases(Encoding):
    """The genes are centres and radii [bases, I], weights [bases, outputs], and each output's constant term."""

    def __init__(self, spec: Spec, inputs: Inputs, bases: int, shape: str) -> None:
        self.spec, self.inputs, self.bases = spec, inputs, bases
        self.rule = RadialBasis(inputs.positions, shape)
        self._outputs, grid = sum(output_sizes(spec)), bases * len(inputs.positions)
        parts = [Real(-0.5, 1.5)] * grid, [Real(0.1, 10, log=True)] * grid, [Real(-1, 1)] * bases * self._outputs
        self.variables = Variables([space for part in parts for space in part] + [Real(0, 1)] * self._outputs)
        self._cuts = np.cumsum([len(part) for part in parts])

    def policy(self, genes: Floats) -> Policy:
        *parts, constant = np.split(self.variables.codes(genes), self._cuts, 1)
        centres, radii, weights = (part.reshape(len(genes), self.bases, -1) for part in parts)
        low, span = self.inputs.low, self.inputs.high - self.inputs.low
        arrays = {"centres": low + centres * span, "radii": radii * span, "weights": weights, "constant": constant}
        return Policy(self.rule, arrays, _unnamed("rbf", len(genes)))

    def _holding(self, rng: Generator, actions: Floats) -> Floats:
        genes = self.variables.sample(rng, len(actions))
        genes[:, self._cuts[1] : self._cuts[2]] = 0.5
        outputs = [
            np.eye(len(space.options))[(gene * len(space.options)).astype(int)] if isinstance(space, Choice) else gene
            for space, gene in zip(self.spec.levers.values(), actions.T, strict=True)
        ]
        genes[:, self._cuts[2] :] = np.column_stack(outputs)
        return genes


class Trees(Encoding):
    """The genes are each split's input and threshold, then each leaf's levers, in a complete binary tree."""

    def __init__(self, spec: Spec, inputs: Inputs, depth: int) -> None:
        self.spec, self.inputs, self._splits = spec, inputs, 2**depth - 1
        splits = [Choice(inputs.positions)] * self._splits + [Real(0, 1)] * self._splits
        self.variables = Variables([*splits, *list(spec.levers.values()) * 2**depth])

    def policy(self, genes: Floats) -> Policy:
        picks, share, leaves = np.split(self.variables.codes(genes), [self._splits, 2 * self._splits], 1)
        which, leaves = picks.astype(int), leaves.reshape(len(genes), self._splits + 1, -1)
        low, span = self.inputs.low[which], (self.inputs.high - self.inputs.low)[which]
        thresholds = _short(low + share * span, span)
        is_step = np.array(self.inputs.positions)[which] == len(self.spec.observations)
        for i, space in enumerate(self.spec.levers.values()):
            if isinstance(space, Real) and not space.discrete and space.high > space.low:
                short = _short(leaves[..., i], leaves[..., i] if space.log else space.high - space.low)
                leaves[..., i] = np.clip(short, space.low, space.high)
        arrays = pruned(which, np.where(is_step, np.ceil(thresholds), thresholds), leaves)
        return Policy(Tree(self.inputs.positions), arrays, _unnamed("tree", len(genes)))

    def _holding(self, rng: Generator, actions: Floats) -> Floats:
        genes = self.variables.sample(rng, len(actions))
        genes[:, 2 * self._splits :] = np.tile(actions, self._splits + 1)
        return genes


def _short(values: Floats, span: Floats | float) -> Floats:
    """Rounded to between a hundredth and a thousandth of the `span`, so that a printed rule is short and exact."""
    scale = 10 ** (2 - np.floor(np.log10(span)))
    return np.asarray(np.round(values * scale) / scale + 0.0)
