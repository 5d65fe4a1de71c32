"""The junctions where signposts stand, and their rules as a policy and in words."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from waypost.model.spec import Spec
from waypost.pathways.adviser import phases
from waypost.pathways.policy_tree import Tree, clauses, leaves, splits
from waypost.simulation.graph import OFF, Graph
from waypost.simulation.policy import Policy
from waypost.simulation.rules.signposts import CONDITIONS
from waypost.simulation.rules.signposts import Signposts as Rule
from waypost.simulation.rules.tree import input_names


class Junctions:
    """The places where there is a choice: the forks of a map or, without one, the steps or phases of a run."""

    def __init__(self, spec: Spec, graph: Graph | None) -> None:
        self.spec, self.graph = spec, graph
        if graph:
            offered = graph.successors != OFF
            forks = np.flatnonzero(offered.sum(1) > 1)
            self.offered: list[list[int]] = [np.flatnonzero(row).tolist() for row in offered[forks]]
            self.index = np.full(len(offered) + 1, len(forks))
            self.index[forks] = range(len(forks))
        else:
            self.offered = [list(range(len(spec.actions))) for _ in phases(spec.horizon)]
            self.index = np.array([j for j, phase in enumerate(phases(spec.horizon)) for _ in phase])

    def policy(self, rules: Sequence[Sequence[Tree]], names: Sequence[str] | None = None) -> Policy:
        """One policy for each list of the junctions' trees. A last row serves everywhere else."""
        shape = len(rules), len(self.offered) + 1
        signal, level = np.zeros((*shape, CONDITIONS), np.int32), np.full((*shape, CONDITIONS), np.inf)
        action = np.full((*shape, 1 << CONDITIONS), self.spec.default_action[0])
        cases = np.arange(1 << CONDITIONS)
        for p, trees in enumerate(rules):
            for j, tree in enumerate(trees):
                tests = splits(tree)
                for c, test in enumerate(tests):
                    signal[p, j, c], level[p, j, c] = test[:2]
                for path, leaf in leaves(tree):
                    matches = [(cases >> tests.index(test) & 1) == holds for test, holds in path]
                    action[p, j, np.all([cases >= 0, *matches], 0)] = leaf
        arrays = {"junction": np.tile(self.index, (len(rules), 1)), "signal": signal, "level": level, "action": action}
        return Policy(Rule(bool(self.graph)), arrays, names or [f"rules-{p}" for p in range(len(rules))], self.graph)

    def sentences(self, trees: Sequence[Tree]) -> Iterator[tuple[int, str]]:
        """The rule of each junction that the rules can reach."""
        dates = self.spec.dates
        if not self.graph:
            for j, phase in enumerate(phases(self.spec.horizon)):
                when = f"In {dates[phase[0]]}" if len(phase) == 1 else f"From {dates[phase[0]]} to {dates[phase[-1]]}"
                yield j, f"{self._dated(when)}: {self._text(trees[j], None)}."
            return
        ways: dict[int, list[tuple[int, ...]]] = {0: [()]}
        for date in dates:
            reached, ways = ways, {}
            for node, routes in reached.items():
                taken = np.flatnonzero(self.graph.successors[node] != OFF).tolist()
                if len(taken) > 1:
                    tree = trees[j := int(self.index[node])]
                    taken = list(dict.fromkeys(action for _, action in leaves(tree)))
                    after = f", after {' or '.join(map(self._way, routes))}" if routes[0] else ""
                    yield j, f"{self._dated(f'In {date}')}{after}: {self._text(tree, [None, *routes[0]][-1])}."
                for action in taken:
                    later = int(self.graph.successors[node, action])
                    ways.setdefault(later, []).extend((*route, action) for route in routes)

    def _dated(self, when: str) -> str:
        return when.replace(" ", " step ", 1) if self.spec.dates[0] == "1" else when

    def _way(self, route: Sequence[int]) -> str:
        stretches = [(self.spec.actions[action], len(list(steps))) for action, steps in groupby(route)]
        return " then ".join(name + f" ({count} steps)" * (count > 1) for name, count in stretches)

    def _text(self, tree: Tree, current: int | None) -> str:
        names, parts = input_names(self.spec), []
        for i, (levels, action) in enumerate(clauses(tree)):
            verb = "take" if current is None else "stay on" if action == current else "change to"
            tests = " and ".join(f"{names[signal]} >= {level:,.15g}" for signal, level in levels.items())
            parts.append("otherwise " * (i > 0) + f"if {tests}, " * bool(tests) + f"{verb} {self.spec.actions[action]}")
        return "; ".join(parts)
