"""A results folder, read back. Nothing here runs or needs the model."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from waypost.analysis.comparison import hindsight_share, paired_difference
from waypost.errors import InputError, unknown
from waypost.files.folder import read_manifest, slug
from waypost.files.spelling import readable
from waypost.model.spaces import Floats
from waypost.model.spec import Spec
from waypost.simulation.method import Findings, Solution
from waypost.simulation.parts import read_outcomes, read_parts
from waypost.simulation.rewards import signed
from waypost.simulation.rules.plan import Plan
from waypost.simulation.scenarios import SETS, Scenarios, SetName, from_values

SUMMARY = ["method", "seed", "policy", "set", "outcome", "mean", "std", "min", "p10", "median", "p90", "max"]
HINDSIGHT_SCENARIOS = 10_000


class Results:
    """What a study found, as far as it has got."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        self.manifest = read_manifest(self.folder)
        self.study: dict[str, Any] = self.manifest["study"]
        self.stages: dict[str, dict[str, Any]] = self.manifest["stages"]
        self.spec = Spec.from_description(self.manifest["model"])
        self._solutions: dict[str, Solution] = {}
        self._means: dict[tuple[str, str], pd.DataFrame] = {}

    @property
    def methods(self) -> list[str]:
        """The methods that have been stress-tested."""
        return [name for name in self.study["methods"] if f"runs/{slug(name)}/test" in self.stages]

    @cached_property
    def objectives(self) -> list[str]:
        """The outcomes that the searches optimised, or else the model's objectives, or else all."""
        named = {each for name in self.methods for each in self.solution(name).facts.get("objectives", ())}
        named = named if named & set(self.spec.objectives) else named | set(self.spec.objectives)
        return [name for name in self.spec.outcomes if name in named] or list(self.spec.outcomes)

    @cached_property
    def maps(self) -> list[str]:
        """The methods whose front is a metro map: first those that others follow, then those made as maps."""
        followed = [self.followed(name) for name in self.methods]
        maps = [name for name in self.methods if "front" in self.solution(name).tables and self.spec.actions]
        maps = [name for name in maps if isinstance(self.solution(name).policy.rule, Plan)]
        return sorted(maps, key=lambda name: (-followed.count(name), self.solution(name).policy.graph is None))

    def followed(self, method: str) -> str | None:
        """The method whose map this one keeps to, if any."""
        settings = self.study["methods"][method]
        return self.followed(settings["agent"]) if settings.get("agent") else settings.get("follow")

    def _stage(self, name: str) -> Path:
        if name not in self.stages:
            raise InputError(f"{self.folder} has no finished stage {name}; run the study to its end")
        return self.folder / name

    def _slug(self, method: str) -> str:
        if method not in self.study["methods"]:
            raise unknown("method", method, self.study["methods"])
        return slug(method)

    def _runs(self, method: str, which: str) -> Path:
        if which not in SETS:
            raise unknown("set", which, SETS)
        return self._stage(f"runs/{self._slug(method)}/{which}")

    def findings(self, stage: str) -> Findings:
        """What the stage "screen", "stability", "fixing" or "discover/NAME" found."""
        return Findings.load(self._stage("/".join(map(slug, stage.split("/", 1)))))

    def solution(self, method: str) -> Solution:
        if method not in self._solutions:
            self._solutions[method] = Solution.read(self._stage(f"methods/{self._slug(method)}"), self.spec)
        return self._solutions[method]

    def scenarios(self, which: SetName = "test") -> pd.DataFrame:
        """A row for each scenario: its number, its uncertainties and its noise id."""
        return pd.read_parquet(self._stage(f"scenarios/{which}") / "scenarios.parquet")

    def scenario_set(self, which: SetName, spec: Spec | None = None) -> Scenarios:
        return from_values(spec or self.spec, self.scenarios(which), self.study["seed"], which)

    def runs(self, method: str | None = None, which: SetName = "test", policy: str | None = None) -> pd.DataFrame:
        """A row for each run: `policy`, `scenario`, uncertainties, outcomes. By default all, named method/policy."""
        if method is None:
            tables = [self.runs(name, which) for name in self.methods]
            for name, table in zip(self.methods, tables, strict=True):
                table["policy"] = table["policy"].cat.rename_categories(partial("{}/{}".format, name))
            return pd.concat(tables, ignore_index=True).astype({"policy": "category"})
        names = self.solution(method).policy[policy or slice(None)].names
        table = pd.concat(part[part["policy"].isin(names)] for part in read_parts(self._runs(method, which)))
        table = table.sort_values(["policy", "scenario"]).merge(self.scenarios(which), on="scenario", how="left")
        table.attrs.update(self.spec.columns)
        return table[["policy", "scenario", *self.spec.uncertainties, *self.spec.outcomes]]

    def outcomes(self, method: str, names: Sequence[str], which: SetName = "test") -> Floats:
        """Some outcomes of a method's runs, [P, S, len(names)]."""
        return read_outcomes(self._runs(method, which), len(self.solution(method).policy), names)

    def tested(self, method: str) -> int:
        """How many of the test scenarios a method ran in. They are always the first ones."""
        parts = self._runs(method, "test").glob("part-*.parquet")
        return int(sum(pq.read_metadata(path).num_rows for path in parts)) // len(self.solution(method).policy)

    def first_runs(self, method: str, policy: str, names: Sequence[str], most: int) -> pd.DataFrame:
        """Some uncertainties and outcomes of one policy's first `most` test runs, read in little memory."""
        outcomes, parts = [name for name in names if name in self.spec.outcomes], []
        for part in read_parts(self._runs(method, "test"), ["policy", "scenario", *outcomes]):
            parts.append(part[part["policy"] == policy])
            if sum(map(len, parts)) >= most:
                break
        columns = ["scenario", *(name for name in names if name not in outcomes)]
        scenarios = pd.read_parquet(self._stage("scenarios/test") / "scenarios.parquet", columns=columns)
        return pd.concat(parts).head(most).merge(scenarios, on="scenario")[list(names)]

    def rewards(self, method: str, weights: dict[str, float], which: SetName = "test") -> Floats:
        """The weighted sums [P, S] of a method's runs."""
        vector = signed(self.spec, weights)[[self.spec.position(name) for name in weights]]
        return self.outcomes(method, list(weights), which) @ vector

    def bands(self, method: str) -> pd.DataFrame | None:
        """`p10`, `median` and `p90` of each outcome in each period, over the first test scenarios."""
        path = self._runs(method, "test") / "bands.parquet"
        return pd.read_parquet(path) if path.exists() else None

    def routes(self, method: str) -> pd.DataFrame | None:
        """How many test runs of each adaptive policy took each `route`, a tuple of action positions."""
        if not (paths := sorted(self._runs(method, "test").glob("routes-*.parquet"))):
            return None
        table = pd.concat(map(pd.read_parquet, paths))
        table["route"] = [tuple(route.tolist()) for route in table["route"]]
        return table.groupby(["policy", "route"], sort=False)["runs"].sum().sort_values(ascending=False).reset_index()

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Every outcome of every policy in every set of scenarios."""
        tables = []
        for method in self.methods:
            seeds = dict(zip(self.solution(method).policy.names, self.solution(method).seeds, strict=True))
            for which in SETS:
                table = pd.read_parquet(self._runs(method, which) / "summary.parquet")
                tables.append(table.assign(method=method, set=which, seed=table["policy"].map(seeds))[SUMMARY])
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=SUMMARY)

    def means(self, which: SetName = "test", statistic: str = "mean") -> pd.DataFrame:
        """One statistic, with a row for each method and policy and a column for each outcome."""
        for what, name, known in (("set", which, SETS), ("statistic", statistic, SUMMARY[5:])):
            if name not in known:
                raise unknown(what, name, known)
        if (which, statistic) not in self._means:
            rows = self.summary[self.summary["set"] == which]
            self._means[which, statistic] = rows.pivot_table(statistic, ["method", "policy"], "outcome", sort=False)
        return self._means[which, statistic].rename_axis(columns=None)

    @cached_property
    def weights(self) -> dict[str, float]:
        """The study's one reward, if its methods agree on one. Otherwise each objective's range counts the same."""
        stated = [each for name in self.methods for each in self.solution(name).facts.get("weights", ())]
        if stated and all(each == stated[0] for each in stated):
            return dict(stated[0])
        spans = self.means("validation")[self.objectives].agg(np.ptp)
        return {str(name): 1 / (span or 1) for name, span in spans.items() if self.spec.outcomes[str(name)].sign}

    def representative(self, method: str) -> str:
        """The policy that stands for a method: its best by `weights` on the validation scenarios."""
        means = self.means("validation").loc[[method]][list(self.spec.outcomes)]
        return str(
            self.solution(method).policy.names[int(np.argmax(means.to_numpy() @ signed(self.spec, self.weights)))]
        )

    def hindsight(self) -> pd.DataFrame:
        """For each adaptive policy and map: the test reward gained over the best single pathway, chosen on validation.

        `possible` is the gain of knowing each scenario's best pathway in advance, and `share` is `gain` over that.
        """
        maps = dict.fromkeys(filter(None, (self.study["methods"][name].get("follow") for name in self.methods)))
        rows = []
        for method in self.methods:
            solution = self.solution(method)
            if isinstance(solution.policy.rule, Plan) or len(solution.policy) > 20:
                continue
            own = self.followed(method)
            for p, weights in enumerate(solution.facts.get("weights", ())):
                for name in [own] if own else maps:
                    pathways = self.rewards(name, weights)[:, :HINDSIGHT_SCENARIOS]
                    agent = self.rewards(method, weights)[p, : pathways.shape[1]]
                    pathways = pathways[:, : len(agent)]
                    best = int(self.rewards(name, weights, "validation").mean(1).argmax())
                    single, ideal = pathways[best], pathways.max(0)
                    names = method, solution.policy.names[p], name, self.solution(name).policy.names[best]
                    figures = (
                        *paired_difference(agent, single),
                        (ideal - single).mean(),
                        *hindsight_share(agent, single, ideal),
                    )
                    rows.append((*names, len(agent), *figures))
        columns = "method policy map best_pathway scenarios gain gain_low gain_high possible share share_low share_high"
        return pd.DataFrame(rows, columns=columns.split())

    def overview(self) -> pd.DataFrame:
        """A row for each method: the test mean of each objective, as a range where it has several policies."""
        rows = {}
        for method, means in self.means().groupby(level="method", sort=False) if self.methods else ():
            ends = {
                name: dict.fromkeys(map(readable, (means[name].min(), means[name].max()))) for name in self.objectives
            }
            rows[method] = {"policies": len(means)} | {name: " to ".join(each) for name, each in ends.items()}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")

    def __repr__(self) -> str:
        return f"Results in {self.folder}, as means over the test scenarios\n{self.overview().to_string()}"

    def _repr_html_(self) -> str:
        return self.overview().to_html()
