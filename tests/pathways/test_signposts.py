from dataclasses import dataclass

import numpy as np
import pytest
from toy_pathways import BOTH, DAM, FORK, LEVEE, WAIT, Omen, map_of, mean_reward, solved

import waypost as wp
from waypost.pathways.junctions import Junctions
from waypost.pathways.policy_tree import Grower, Split, clauses, round_between, splits
from waypost.pathways.replay import replayed
from waypost.simulation.method import Solution
from waypost.simulation.policy import Policy, Rule


def walk(tree, row):
    return walk(tree[2 + int(row[tree.signal] >= tree.level)], row) if isinstance(tree, Split) else tree


@pytest.fixture(scope="module")
def agent():
    return solved(Omen(), "lookahead", follow=map_of(Omen(), FORK), weights=BOTH, candidates=400)


def test_the_rules_find_the_signal_and_keep_the_gain(agent):
    rules = solved(Omen(), "signposts", agent=agent)
    assert rules.tables["rules"]["text"][0].splitlines() == [
        "In 2030: take wait.",
        "In 2050, after wait (2 steps): if gauge >= 50, change to levee; otherwise change to dam.",
    ]
    assert rules.tables["sizes"].query("chosen")["conditions"].item() == 1
    assert mean_reward(Omen(), rules) == 10


def test_rules_that_may_not_see_the_signal_earn_only_what_a_plan_does(agent):
    rules = solved(Omen(), "signposts", agent=agent, observe=["gossip"])
    assert "gauge" not in rules.tables["rules"]["text"][0]
    assert mean_reward(Omen(), rules) == pytest.approx(5, abs=1)
    with pytest.raises(wp.InputError, match="observe: unknown observation 'gage'; did you mean 'gauge'"):
        solved(Omen(), "signposts", agent=agent, observe=["gage"])


@dataclass(frozen=True)
class Sage(Rule):
    def act(self, arrays, memory, view):
        return np.where(view.t < 2, WAIT, np.where(view.observation[..., :1] < 50, DAM, LEVEE)), memory


def test_an_agent_without_a_map_or_scores_is_imitated():
    spec = Omen().simulator().spec
    agent = Solution({"weights": [BOTH]}, spec=spec, policy=Policy(Sage(), {"none": np.zeros(1)}, ["sage"]), seeds=[1])
    rules = solved(Omen(), "signposts", agent=agent)
    assert rules.tables["rules"]["text"][0].endswith("In 2050: if gauge >= 50, take levee; otherwise take dam.")
    assert mean_reward(Omen(), rules) == 10


def test_a_tree_is_found_whose_first_condition_gains_nothing():
    inputs = np.random.default_rng(0).integers(4, size=(400, 5)).astype(float)
    right = (inputs[:, 1] >= 2) ^ (inputs[:, 3] >= 2)
    trees = Grower(inputs, np.column_stack([right, ~right]).astype(float)).trees(3)
    assert all(len(splits(tree)) <= size for size, tree in enumerate(trees))
    assert [walk(trees[3], row) for row in inputs] == list(right)


def random_tree(rng, size):
    if not size:
        return int(rng.integers(3))
    below = int(rng.integers(size))
    branches = random_tree(rng, below), random_tree(rng, size - 1 - below)
    return Split(int(rng.integers(2)), float(rng.integers(1, 4)), *branches)


def test_the_policy_and_the_words_both_say_what_the_tree_says():
    rng, spec = np.random.default_rng(1), Omen().simulator().spec
    rows = np.indices((4, 4)).reshape(2, -1).T.astype(float)
    for _ in range(200):
        tree = random_tree(rng, rng.integers(4))
        expected = [walk(tree, row) for row in rows]
        policy = Junctions(spec, None).policy([[tree] * 3])
        assert list(next(replayed(spec, policy, rows[:, None], None))[2]) == expected
        read = [next(a for levels, a in clauses(tree) if all(row[s] >= x for s, x in levels.items())) for row in rows]
        assert read == expected


@pytest.mark.parametrize(("low", "high", "level"), [(83.2, 86.9, 85), (0, 1, 0.5), (1.2e7, 1.26e7, 1.23e7), (-3, 3, 0)])
def test_thresholds_are_round(low, high, level):
    assert round_between(low, high) == level
