"""Figures for metro maps, signposts, advice and look-ahead, as Markdown tables.

    python benchmarks/pathways.py RESULTS_OF_VICTORIA

Maps and policies are built on the study's front and its training and validation scenarios, and then all meet the same
fresh test scenarios.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import waypost as wp
from waypost.analysis.comparison import hindsight_share, paired_difference
from waypost.cases import find_model
from waypost.pathways.adviser import FREE
from waypost.simulation.graph import OFF
from waypost.simulation.rewards import signed
from waypost.simulation.rules.plan import plans
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import sample
from waypost.study.advice_stage import Stored, adviser_for

LAKE_WEIGHTS = {"utility": 1, "reliability": 0.5}
LAKE_SETTINGS = {"prior": "test", "grid": 21, "candidates": 4096, "samples": 12}
TWIN = 0.05


def table(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def amount(estimate):
    return "{:+.3f} ({:+.3f} to {:+.3f})".format(*estimate)


def percent(estimate):
    return "no gain" if np.isnan(estimate.value) else "{:.0%} ({:.0%} to {:.0%})".format(*estimate)


class Victoria:
    def __init__(self, results, arguments):
        self.results, self.routes, study = results, arguments.routes, results.study
        self.training = Runner(find_model(study["model"], study["options"] | study["training_options"]))
        self.testing = self.training if arguments.quick else Runner(find_model(study["model"], study["options"]))
        self.stored = Stored.read(results)
        self.weights, self.vector = self.stored.weights, signed(results.spec, self.stored.weights)
        self.test = sample(results.spec, arguments.scenarios, arguments.seed)
        self.sets = {name: results.scenario_set(name) for name in ("train", "validation")}

    def solve(self, use, **settings):
        return wp.solve(self.training.model, use, seed=self.results.study["seed"], quiet=True, **self.sets, **settings)

    def rewards(self, policy, scenarios=None, runner=None):
        return (runner or self.testing).run(policy, scenarios or self.test).outcomes @ self.vector

    def like_the_study(self, use, keys):
        """The settings of the study's own method of this kind that keeps to a map, if it has one."""
        methods = [each for each in self.results.study["methods"].values() if each["use"] == use]
        methods = [each for each in methods if each.get("follow", True)]
        return {key: methods[0][key] for key in keys} if methods else {}

    def maps(self):
        results = self.results
        search = next(name for name in results.maps if "evaluations" in results.solution(name).facts)
        shared = {"of": results.solution(search), "weights": self.weights} | self.like_the_study(
            "metro-map", ["pathways"]
        )
        maps = {"tree": self.solve("metro-map", **shared)}
        maps["rejoined"] = self.solve("metro-map", rejoin=True, routes=self.routes, **shared)
        # The rejoined map's first routes are the tree's.
        routes = {"rejoined": self.rewards(maps["rejoined"].policy)}
        routes["tree"] = routes["rejoined"][: len(maps["tree"].policy)]
        validated = self.rewards(maps["rejoined"].policy, self.sets["validation"], self.training).mean(1)
        single = {name: each[validated[: len(each)].argmax()] for name, each in routes.items()}
        ideal = {name: each.max(0) for name, each in routes.items()}
        rows = [
            (
                name,
                len(each.policy),
                f"{each.facts['hypervolume_lost']:.1%}",
                f"{(ideal[name] - single[name]).mean():.3f}",
            )
            for name, each in maps.items()
        ]
        title = f"Maps from a front of {maps['tree'].facts['front_size']}, on {len(self.test):,} test scenarios"
        table(title, ["Map", "Routes", "Hypervolume lost", "Hindsight gain, in reward"], rows)

        earned = {}
        dqn = self.like_the_study("robust-dqn", ["updates", "episodes", "mix"])
        for name, each in maps.items():
            for agent, use, settings in (("DQN", "robust-dqn", dqn), ("look-ahead", "lookahead", {"candidates": 2000})):
                solution = self.solve(use, follow=each, weights=self.weights, **settings)
                earned[name, agent] = self.rewards(solution.policy)[0]
                if name == "rejoined":
                    rules = self.solve("signposts", agent=solution, scenarios=4000)
                    earned[name, f"signposts from {agent}"] = self.rewards(rules.policy)[0]
        header = ["Map", "Policy", "Gain over the map's best pathway", "Share of the map's hindsight gain"]
        rows = [
            (
                *key,
                amount(paired_difference(own, single[key[0]])),
                percent(hindsight_share(own, single[key[0]], ideal[key[0]])),
            )
            for key, own in earned.items()
        ]
        table("Adaptive policies, with 95% intervals (target: 75%)", header, rows)
        rows = [
            (
                agent,
                amount(paired_difference(earned["rejoined", agent], earned["tree", agent])),
                percent(hindsight_share(earned["rejoined", agent], single["tree"], ideal["tree"])),
                percent(
                    hindsight_share(
                        earned["rejoined", f"signposts from {agent}"], single["rejoined"], earned["rejoined", agent]
                    )
                ),
            )
            for agent in ("DQN", "look-ahead")
        ]
        header = [
            "Agent",
            "Gain from rejoining",
            "Share of the tree's hindsight gain",
            "Gain kept by signposts (target: 90%)",
        ]
        table("On the rejoined map", header, rows)
        table("What limits the share", ["Oracle", *maps], self.oracles(maps, routes, single, ideal))

    def oracles(self, maps, routes, single, ideal):
        def shares(choose):
            return [percent(hindsight_share(choose(name), single[name], ideal[name])) for name in maps]

        def blind(name, steps):
            _, group = np.unique(maps[name].policy.arrays["plan"][:, :steps, 0], axis=0, return_inverse=True)
            return max((routes[name][group == each].max(0) for each in set(group)), key=np.mean)

        yield "Blind at the first decision, then knows the future", *shares(lambda name: blind(name, 1))
        yield "Blind at the first two, then knows the future", *shares(lambda name: blind(name, 2))
        codes, rng = self.test.codes.copy(), np.random.default_rng(0)
        for i, space in enumerate(self.results.spec.uncertainties.values()):
            if not space.discrete:
                error = TWIN * (space.high - space.low) * rng.uniform(-1, 1, len(codes))
                codes[:, i] = np.clip(codes[:, i] + error, space.low, space.high)
        twins = self.rewards(maps["rejoined"].policy, replace(self.test, codes=codes), self.training)
        yield (
            f"Knows from the start each choice, and each number to {TWIN:.0%} of its range",
            *shares(lambda name: routes[name][twins[: len(routes[name])].argmax(0), np.arange(len(codes))]),
        )

    def advice(self):
        spec, stored = self.results.spec, self.stored
        adviser = adviser_for(self.results, stored.method, stored.pathway, stored.effects)
        first = np.random.default_rng(0).integers(len(spec.actions), size=len(self.test))
        sequels = {"doing nothing": spec.default_action * spec.horizon, "the best single pathway": stored.pathway}
        advised, others = np.zeros(len(first)), np.zeros((len(sequels), len(first)))
        for action in np.unique(first):
            scenarios = self.test[here := first == action]
            forced = np.array([[action] + [FREE] * (spec.horizon - 1)])
            advised[here] = self.rewards(adviser.policy(forced), scenarios)[0]
            fixed = np.array([[action, *sequel[1:]] for sequel in sequels.values()])
            others[:, here] = self.rewards(plans(fixed[..., None]), scenarios)
        off = np.mean(adviser.graph.successors[0, first] == OFF) if adviser.graph else 0
        rows = [(name, amount(paired_difference(advised, each))) for name, each in zip(sequels, others, strict=True)]
        table(f"After a random first action ({off:.0%} off the map)", ["Advice against", "Gain in reward"], rows)

    def command(self):
        with tempfile.TemporaryDirectory() as folder:
            wp.example_history(self.results).to_csv(history := Path(folder, "history.csv"), index=False)
            seconds = []
            for _ in range(3):
                start = time.perf_counter()
                words = [sys.executable, "-m", "waypost", "advise", self.results.folder, "--history", history, "--json"]
                subprocess.run(words, check=True, capture_output=True)
                seconds.append(time.perf_counter() - start)
        table(
            "The whole command (target: 3 s)",
            ["Command", "Median of 3"],
            [("`waypost advise`", f"{np.median(seconds):.1f} s")],
        )


def lake(count, seed):
    model = find_model("lake", {"problem": "complex"})
    solution = wp.solve(model, "lookahead", weights=LAKE_WEIGHTS, quiet=True, **LAKE_SETTINGS)
    rows = []
    for name, plan in (("No release", None), ("`lookahead`", solution)):
        start = time.perf_counter()
        runs = wp.simulate(model, plan, count, seed=seed)
        means = [f"{runs[each].mean():.3f} ± {1.96 * runs[each].sem():.3f}" for each in LAKE_WEIGHTS]
        rows.append((name, *means, f"{time.perf_counter() - start:.0f}"))
    title = f"The complex lake, on {count:,} test scenarios (targets: 0.40 and 0.79)"
    table(title, ["Policy", "Utility", "Reliability", "Seconds"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--only", nargs="+", choices=["maps", "advice", "command", "lake"])
    parser.add_argument("--seed", type=int, default=2050, help="of the test scenarios")
    parser.add_argument("--scenarios", type=int, default=1000)
    parser.add_argument("--lake-scenarios", type=int, default=5000)
    parser.add_argument("--routes", type=int, default=24, help="of the rejoined map")
    parser.add_argument("--quick", action="store_true", help="test on the training model")
    arguments = parser.parse_args()
    parts = arguments.only or ["maps", "advice", "command", "lake"]
    if on_victoria := [part for part in parts if part != "lake"]:
        victoria = Victoria(wp.load(arguments.results), arguments)
        for part in on_victoria:
            getattr(victoria, part)()
    if "lake" in parts:
        lake(arguments.lake_scenarios, arguments.seed)


if __name__ == "__main__":
    main()
