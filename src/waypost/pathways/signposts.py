"""Turning an agent into a few readable rules at each junction.

The rules learn from the agent's own scores, so a slip counts by what the agent thinks it costs, and then again in the
situations to which the rules themselves lead (after Bastani, Pu and Solar-Lezama 2018).
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from waypost.analysis.comparison import paired_difference
from waypost.errors import InputError, at, unknown
from waypost.model.spaces import Floats
from waypost.model.spec import Spec
from waypost.pathways.effects import Integers
from waypost.pathways.futures import fresh
from waypost.pathways.junctions import Junctions
from waypost.pathways.policy_tree import Grower, Split, Tree
from waypost.pathways.replay import replayed
from waypost.simulation.method import Method, Solution, Task
from waypost.simulation.policy import Policy
from waypost.simulation.rewards import signed
from waypost.simulation.rules.signposts import CONDITIONS
from waypost.simulation.rules.tree import input_names
from waypost.simulation.scenarios import Scenarios

MOST_CASES = 4000
"""A junction's rule is fitted to at most this many cases."""
NUMBERS = 20_000_000
"""By default, no more observations than this are recorded."""
SLACK = 0.05
"""Fewer conditions are preferred once they are shown to lose less than this share of what conditions gain."""


class Visits(NamedTuple):
    junction: Integers
    inputs: Floats
    regrets: Floats
    """[n, A]."""


class Signposts(Method):
    """Rules that stand in for each policy of the method `agent`, on its map if it has one."""

    agent: str
    conditions: Annotated[int, Field(ge=0, le=CONDITIONS)] = CONDITIONS
    """The most at a junction. Fewer are used if they do as well on the validation scenarios."""
    observe: Annotated[list[str], Field(min_length=1)] | None = None
    """The observations that rules may name. `price` stands for all of `price[0]`, `price[1]` and so on."""
    scenarios: PositiveInt | None = None
    """How many fresh ones to learn from; by default ten for each training scenario, and from 200 to 2,000."""

    def needs(self) -> list[str]:
        return [self.agent]

    def check(self, spec: Spec, earlier: Mapping[str, Method]) -> None:
        if not spec.actions:
            raise InputError("signposts need named actions; make the model's actions one wp.Choice")
        if earlier[self.agent].gives_plans():
            raise InputError(
                f"agent: {self.agent!r} gives fixed plans; name an agent, such as one that uses robust-dqn"
            )
        self._signals(spec)

    def _signals(self, spec: Spec) -> list[int]:
        names = input_names(spec)
        stems = [name.partition("[")[0] for name in names]
        with at("observe"):
            for name in set(self.observe or ()) - {*names, *stems}:
                raise unknown("observation", name, dict.fromkeys(stems))
        return [i for i, both in enumerate(zip(names, stems, strict=True)) if {*both} & {*(self.observe or names)}]

    def solve(self, task: Task) -> Solution:
        spec, source = task.spec, task.earlier[self.agent]
        if "weights" not in source.facts:
            raise InputError(f"agent: {self.agent!r} has no reward; name an agent, such as one that uses robust-dqn")
        usual = min(max(10 * len(task.train), 200), 2000, NUMBERS // (spec.horizon * len(input_names(spec))))
        scenarios = fresh(task, self.scenarios or max(usual, 2), "signposts")
        junctions = Junctions(spec, source.policy.graph)
        chosen, rows = [], []
        for p, (name, weights) in enumerate(zip(source.policy.names, source.facts["weights"], strict=True)):
            agent = source.policy[p]
            sizes = self._fitted(task, junctions, agent, scenarios)
            vector = signed(spec, weights)
            rewards = task.runner.run(junctions.policy(sizes), task.validation).outcomes @ vector
            own = task.runner.run(agent, task.validation).outcomes[0] @ vector
            slack = SLACK * max(rewards[-1].mean() - rewards[0].mean(), 0)
            size = next(
                size
                for size, each in enumerate(rewards)
                if size == self.conditions or paired_difference(each, rewards[-1]).low >= -slack
            )
            chosen.append(sizes[size])
            rows += [(name, i, i == size, each.mean(), (each - own).mean()) for i, each in enumerate(rewards)]
            task.say(f"{name}: at most {size} condition{'s' * (size != 1)} at a junction")
            task.progress(p + 1, len(source.policy))
        names = ["rules" + f"-of-{name}" * (len(chosen) > 1) for name in source.policy.names]
        texts = [dict(junctions.sentences(trees)) for trees in chosen]
        each = [(name, *rule) for name, text in zip(names, texts, strict=True) for rule in text.items()]
        tables = {
            "rules": pd.DataFrame({"policy": names, "text": ["\n".join(text.values()) for text in texts]}),
            "junctions": pd.DataFrame(each, columns=["policy", "junction", "text"]),
            "sizes": pd.DataFrame(rows, columns=["agent", "conditions", "chosen", "reward", "over_agent"]),
        }
        facts = {"weights": source.facts["weights"]}
        return Solution(facts, tables, spec=spec, policy=junctions.policy(chosen, names), seeds=source.seeds)

    def _fitted(self, task: Task, junctions: Junctions, agent: Policy, scenarios: Scenarios) -> list[list[Tree]]:
        """The rules of every junction, for each number of conditions."""
        signals, driver = self._signals(task.spec), agent
        visits: list[Visits] = []
        for half in (scenarios[::2], scenarios[1::2] or scenarios):
            visits += _visits(task, junctions, agent, driver, half)
            where, inputs, regrets = (np.concatenate(parts) for parts in zip(*visits, strict=True))
            trees = []
            for j, offered in enumerate(junctions.offered):
                cases = np.flatnonzero(where == j)
                cases = cases[:: -(-len(cases) // MOST_CASES) or 1]
                grower = Grower(inputs[cases][:, signals], regrets[cases][:, offered])
                trees.append([_renamed(tree, signals, offered) for tree in grower.trees(self.conditions)])
            sizes = [[each[size] for each in trees] for size in range(self.conditions + 1)]
            driver = junctions.policy(sizes[-1:])
        return sizes


def _renamed(tree: Tree, signals: Sequence[int], actions: Sequence[int]) -> Tree:
    if not isinstance(tree, Split):
        return actions[tree]
    below, above = (_renamed(branch, signals, actions) for branch in tree[2:])
    return below if below == above else Split(signals[tree.signal], tree.level, below, above)


def _visits(task: Task, junctions: Junctions, agent: Policy, driver: Policy, scenarios: Scenarios) -> Iterator[Visits]:
    """What the agent makes of each step of the `driver`'s runs."""
    spec, codes = task.spec, np.arange(len(task.spec.actions))
    runs = task.runner.run(driver, scenarios, ("observations", "actions", "allowed"))
    allowed = None if runs.allowed is None else runs.allowed[0]
    agent = agent.planning_with(task.runner.model, task.runner.simulator)
    for view, memory, action in replayed(
        spec, agent, runs.observations[0], runs.actions[0, ..., 0].astype(int), allowed
    ):
        scores = 1.0 * (codes == action[:, None])
        if hasattr(agent.rule, "scores"):
            scores = agent.rule.scores(agent.arrays, memory, view)[0]
        if view.allowed is not None:  # a closed action is worth what the rollout takes in its place
            stand_in = np.argmax(view.allowed[0] * (1 + (codes == spec.default_action[0])), 1)
            scores = np.where(view.allowed[0], scores, np.take_along_axis(scores, stand_in[:, None], 1))
        where = junctions.index[view.node[0] if junctions.graph else np.full(len(action), view.t)]
        inputs = np.column_stack([view.observation[0], np.full(len(action), view.t + 1)])
        live = view.t < runs.steps[0]
        yield Visits(where[live], inputs[live].astype(float), scores[live].max(1, keepdims=True) - scores[live])
