import numpy as np
import pytest
from toy_pathways import BOTH, DAM, LEVEE, WAIT, Ladder, Omen, map_of, mean_reward, solved

import waypost as wp
from waypost.analysis.fronts import hypervolume
from waypost.pathways.rejoin import rejoined
from waypost.simulation.graph import Graph
from waypost.simulation.scenarios import sample

OBJECTIVES = ["safety", "cost"]


@pytest.fixture(scope="module")
def search():
    return solved(Ladder(), "exhaustive", train=5, robustness="mean")


def test_a_thinned_map_states_its_loss_and_keeps_the_best_pathway(search):
    thinned = solved(Ladder(), "metro-map", train=5, validation=5, of=search, pathways=4, weights={"cost": 1})
    front, kept = search.tables["front"], thinned.tables["front"]
    volumes = [
        hypervolume(each[OBJECTIVES], [1, -1], list(search.facts["reference"].values())) for each in (kept, front)
    ]
    assert len(kept) == 4 < len(front)
    assert thinned.facts["hypervolume_lost"] == pytest.approx(1 - volumes[0] / volumes[1])
    assert kept["cost"].min() == 0


def test_a_transfer_opens_the_late_choice_that_is_worth_5():
    model, routes = Omen(), [[WAIT, WAIT, DAM], [DAM, DAM, LEVEE]]
    tree, rain = Graph.prefix_tree(np.array(routes), 3), np.linspace(1, 99, 20)

    def rewards(routes):
        return 10.0 * (routes[:, 2:] == np.where(rain < 50, DAM, LEVEE)) - (routes[:, :2] != WAIT).sum(1)[:, None]

    graph = rejoined(tree, 10, 100, rewards, lambda _: True)
    assert graph.routes().tolist() == sorted([*routes, [WAIT, WAIT, LEVEE]])
    assert len(graph.successors) == len(tree.successors)
    assert rejoined(tree, 2, 100, rewards, lambda _: True).routes().tolist() == routes
    assert rejoined(tree, 10, 100, rewards, lambda _: False).routes().tolist() == routes
    before, after = (
        mean_reward(model, solved(model, "lookahead", follow=map_of(model, each), weights=BOTH))
        for each in (routes, graph.routes())
    )
    assert (before, after) == pytest.approx((5, 10), abs=0.15)


class Shifting(Ladder):
    """Which walls pay depends on the scenario, so that transfers are of use."""

    def step(self, state, action, scenario, rng):
        state, outcomes = super().step(state, action, scenario, rng)
        return state, outcomes | {"safety": outcomes["safety"] * scenario["rise"] ** 2}


@pytest.mark.parametrize("constraints", [[], ["cost <= 6"]])
def test_every_route_of_a_rejoined_map_was_simulated_and_meets_the_constraints(constraints):
    model, scenarios = Shifting(), wp.simulate(Shifting(), scenarios=12)[["rise"]]
    sets = {"train": scenarios, "validation": 10}
    search = solved(model, "exhaustive", **sets, robustness="mean", constraints=constraints)
    settings = {"of": search, "pathways": 3, "rejoin": True, "routes": 9, "weights": {"safety": 1, "cost": 1}}
    network = solved(model, "metro-map", **sets, **settings)
    routes = network.policy.arrays["plan"][..., 0].astype(int).tolist()
    assert 3 < len(routes) <= 9
    assert sorted(routes) == network.graph.routes().tolist()
    again = wp.simulate(model, network, scenarios).groupby("policy", observed=True)[OBJECTIVES].mean()
    np.testing.assert_allclose(network.tables["front"][OBJECTIVES], again.loc[network.policy.names])
    assert not constraints or again["cost"].max() <= 6


def test_settings_that_would_do_nothing_are_refused(search):
    with pytest.raises(wp.InputError, match="set rejoin = true"):
        solved(Ladder(), "metro-map", of=search, routes=20)
    with pytest.raises(wp.InputError, match="has no front"):
        solved(Ladder(), "metro-map", of=solved(Ladder(), "fixed"))


class BuiltOnce(wp.Model):
    horizon = 4
    uncertainties = {"need": wp.Real(0, 10)}
    actions, idle = wp.Choice(["bore", "truck", "wait"]), "wait"
    outcomes = {"cost": wp.Minimize(), "thirst": wp.Minimize()}

    def reset(self, scenario, rng):
        return False

    def allowed(self, built):
        return ["truck", "wait"] if built else ["bore", "truck", "wait"]

    def step(self, built, action, scenario, rng):
        thirst = max(0, scenario["need"] - 6 * built - 3 * (action == "truck"))
        return built or action == "bore", {"cost": {"bore": 9, "truck": 2, "wait": 0}[action], "thirst": thirst}


@pytest.mark.parametrize("use", ["eps-nsga2", "borg"])
def test_fronts_and_maps_show_only_what_the_model_allows(use):
    search = solved(BuiltOnce(), use, train=10, evaluations=60, robustness="mean")
    rejoining = solved(BuiltOnce(), "metro-map", train=10, validation=10, of=search, rejoin=True)
    for solution in (search, rejoining):
        assert (solution.policy.arrays["plan"] == 0).sum((1, 2)).max() == 1
    for _, row in search.table().iterrows():
        dry = wp.simulate(BuiltOnce, row, sample(search.spec, 10, 1, "train"))
        assert dry[["cost", "thirst"]].mean().tolist() == pytest.approx([row["cost"], row["thirst"]])
