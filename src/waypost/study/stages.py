"""A study as a list of stages. A stage's key digests all that it depends on, so it is known before any work."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from waypost import __version__
from waypost.cases import find_model
from waypost.errors import InputError, at, unknown
from waypost.files.folder import slug
from waypost.files.write import write_parquet
from waypost.model.loading import load_object
from waypost.simulation.fingerprint import digest, fingerprint
from waypost.simulation.method import Checkpoint, Findings, Method, Task
from waypost.simulation.runner import Progress, Runner
from waypost.simulation.scenarios import SETS, Scenarios, SetName, scenarios_from
from waypost.study.advice_stage import Advising, store_advice
from waypost.study.results import Results
from waypost.study.settings import Study, checked_methods, parse
from waypost.study.stress import stress

FIXING_SCENARIOS, HINDSIGHT_SCENARIOS = 300, 1000
MANY = 12
"""A method with more policies than this is tested on `[scenarios] front` scenarios."""


@dataclass(frozen=True)
class Job:
    """What a running stage has at hand."""

    results: Results
    """The stages that have finished."""
    folder: Path
    """Where to write. What is there from an interrupted run has the same key."""
    checkpoint: Checkpoint
    progress: Progress
    say: Callable[[str], None]


@dataclass(frozen=True)
class Stage:
    name: str
    """Its path in the results folder."""
    title: str
    key: str
    do: Callable[[Job], None]
    resume_key: str = ""
    """Names a checkpoint that outlives the stage, so that a larger budget can go on from it."""


class Schedule:
    """A study that has been checked against its model."""

    def __init__(self, study: Study, workers: int | None, cluster: Any) -> None:
        self.study = study
        self.full = self._runner(study.options, workers, cluster)
        self.spec = self.full.spec
        self.training = self.full
        if study.training_options:
            self.training = self._runner(study.options | study.training_options, workers, self.full.client)
            ours, theirs = self.training.spec.describe(), self.spec.describe()
            for part in ("uncertainties", "levers", "outcomes", "observations", "dates"):
                if ours[part] != theirs[part]:
                    raise InputError(f"[training_options] must not change the model's {part}")
        self.methods = checked_methods(study, self.spec)
        self.given = {name: self._given_scenarios(name) for name in SETS}
        self._check_analyses()
        self._bases = {
            runner: digest(__version__, fingerprint(runner), study.seed)
            for runner in dict.fromkeys((self.full, self.training))
        }
        self._keys: dict[str, str] = {}

    def _runner(self, options: dict[str, Any], workers: int | None, cluster: Any) -> Runner:
        model = find_model(self.study.model, options)
        model.timeout = self.study.timeout or model.timeout
        return Runner(model, workers, cluster)

    def _given_scenarios(self, name: SetName) -> Scenarios | None:
        """A set as the study gives it, before screening; None where the stability test is to choose its size."""
        source = getattr(self.study.scenarios, name)
        with at(f"[scenarios] {name}"):
            if source == "auto" and name != "train":
                raise InputError('only train may be "auto"; give a count or a file')
            scenarios = scenarios_from(
                1 if source == "auto" else source, self.spec, self.study.seed, name, self.study.scenarios.vary
            )
        return None if source == "auto" else scenarios

    def _check_analyses(self) -> None:
        if self.study.screen is not None:
            from waypost.analysis.screening import Screen

            with at("[screen]"):
                if self.study.scenarios.vary is not None:
                    raise InputError("screening chooses what varies; remove it, or [scenarios] vary")
                self.screen = parse(Screen, self.study.screen)
                self.screen.check(self.spec)
        with at("[advice]"):
            self.advising = parse(Advising, self.study.advice)
            self.advisers = self.advising.sources(self.spec, self.methods)
        self.discoveries = {}
        for name, values in self.study.discover.items():
            from waypost.analysis.discovery import Discover

            with at(f"[discover.{name}]"):
                self.discoveries[name] = discovery = parse(Discover, values)
                discovery.check(self.spec)
                if discovery.method not in self.methods:
                    raise unknown("method", discovery.method, self.methods)

    def stages(self) -> list[Stage]:
        stages = []
        for stage in self._stages():
            self._keys[stage.name] = stage.key
            stages.append(stage)
        return stages

    def _key(self, name: str, runner: Runner, *inputs: Any, after: list[str]) -> str:
        return digest(name, self._bases[runner], inputs, [self._keys.get(each) for each in after])

    def _stages(self) -> Iterator[Stage]:
        study, training = self.study, self.training
        if study.screen is not None:
            key = self._key("screen", training, self.screen.model_dump(), after=[])
            yield Stage("screen", "screening", key, self._do_screen)
        if self.given["train"] is None:
            key = self._key("stability", training, study.scenarios.vary, self._measures(), after=["screen"])
            yield Stage("stability", "stability test", key, self._do_stability)
        for each, given in self.given.items():
            after = ["stability"] * (each == "train") + ["screen"] * self._screened(each)
            key = self._key(each, self.full, given and given.digest(), after=after)
            yield Stage(f"scenarios/{each}", "", key, partial(self._do_scenarios, each))
        for name, method in self.methods.items():
            after = ["scenarios/train", "scenarios/validation", *(f"methods/{slug(each)}" for each in method.needs())]
            key, resume_key = (
                self._key(name, training, _resolved(method.model_dump(exclude=skip)), len(skip), after=after)
                for skip in (set(), {"use", *method.extendable})
            )
            stage = f"methods/{slug(name)}"
            yield Stage(stage, f"{name} ({method.use})", key, partial(self._do_method, method), method.use + resume_key)
        for name in self.methods:
            for each in SETS:
                runner, front = (self.full, self.front(name)) if each == "test" else (training, None)
                key = self._key("runs", runner, front, after=[f"methods/{slug(name)}", f"scenarios/{each}"])
                title = f"stress test of {name}" if each == "test" else f"{name} on the {each} scenarios"
                yield Stage(f"runs/{slug(name)}/{each}", title, key, partial(self._do_stress, runner, name, each))
        # Which policy stands for a method depends on how all of them did on the validation scenarios.
        judged = [f"runs/{slug(name)}/validation" for name in self.methods]
        if self.advisers:
            key = self._key("advice", training, self.advising.model_dump(), after=judged)
            yield Stage("advice", "advice", key, self._do_advice)
        if study.screen is not None:
            key = self._key("fixing", training, after=["screen", *judged])
            yield Stage("fixing", "cost of fixing uncertainties", key, self._do_fixing)
        for name, discovery in self.discoveries.items():
            after = [f"runs/{slug(discovery.method)}/test", *judged]
            key = self._key(name, self.full, discovery.model_dump(), after=after)
            yield Stage(f"discover/{slug(name)}", f"scenario discovery: {name}", key, partial(self._do_discover, name))

    def front(self, name: str) -> int | None:
        """How many test scenarios a method gets if it has many policies. Those who follow a map are judged by it."""
        front = self.study.scenarios.front
        followed = any(getattr(method, "follow", None) == name for method in self.methods.values())
        return front and max(front, HINDSIGHT_SCENARIOS * followed)

    def _screened(self, name: SetName) -> bool:
        """Validation varies what the test will, so that no policy is chosen that the fixed uncertainties mislead."""
        sampled = self.given[name] is None or isinstance(getattr(self.study.scenarios, name), int)
        return self.study.screen is not None and sampled and (name == "train" or not self.study.scenarios.test_all)

    def _vary(self, results: Results, name: SetName) -> list[str] | None:
        return results.findings("screen").facts["kept"] if self._screened(name) else self.study.scenarios.vary

    def _measures(self) -> list[Any]:
        return [method.robustness for method in self.methods.values() if hasattr(method, "robustness")]

    def _do_screen(self, job: Job) -> None:
        findings = self.screen.run(self.training, self.study.seed, job.checkpoint, job.progress)
        findings.save(job.folder)
        job.say(findings.facts["sentence"])

    def _do_stability(self, job: Job) -> None:
        from waypost.analysis.stability import stability

        vary = self._vary(job.results, "train")
        findings = stability(self.training, self.study.seed, self._measures(), vary, job.progress)
        findings.save(job.folder)
        job.say(findings.sentence)

    def _do_scenarios(self, name: SetName, job: Job) -> None:
        scenarios = self.given[name]
        if scenarios is None or self._screened(name):
            count = len(scenarios) if scenarios else job.results.findings("stability").facts["scenarios"]
            scenarios = scenarios_from(count, self.spec, self.study.seed, name, self._vary(job.results, name))
        write_parquet(job.folder / "scenarios.parquet", scenarios.table().assign(noise=scenarios.noise).reset_index())

    def _task(self, job: Job, needs: list[str]) -> Task:
        sets = job.results.scenario_set("train", self.spec), job.results.scenario_set("validation", self.spec)
        earlier = {name: job.results.solution(name) for name in needs}
        return Task(self.training, *sets, self.study.seed, earlier, job.checkpoint, job.progress, job.say)

    def _do_method(self, method: Method, job: Job) -> None:
        method.solve(self._task(job, method.needs())).save(job.folder)

    def _do_stress(self, runner: Runner, name: str, which: SetName, job: Job) -> None:
        policy, scenarios = job.results.solution(name).policy, job.results.scenario_set(which, self.spec)
        if which == "test" and (len(policy) > MANY or self.methods[name].use == "tipping-points"):
            scenarios = scenarios[: self.front(name)]
        policy = policy.planning_with(self.training.model, self.training.simulator)
        stress(runner, policy, scenarios, job.folder, job.progress, detail=which == "test")

    def _do_advice(self, job: Job) -> None:
        store_advice(self.advising, self.advisers, job.results, self._task(job, []), job.folder)

    def _do_fixing(self, job: Job) -> None:
        """Compare all uncertainties with the kept ones, for the policy that stands for each method."""
        from waypost.analysis.fixing import fixing_cost

        results, kept = job.results, job.results.findings("screen").facts["kept"]
        scenarios = scenarios_from(FIXING_SCENARIOS, self.spec, self.study.seed, "test")
        costs = []
        for done, name in enumerate(self.methods):
            job.progress(done, len(self.methods))
            policy = results.solution(name).policy[results.representative(name)]
            costs.append(fixing_cost(self.training, replace(policy, names=[name]), scenarios, kept))
        worst = min(costs, key=lambda cost: cost.facts["correlation"] or 1)
        table = pd.concat([cost.tables["fixing_cost"] for cost in costs], ignore_index=True)
        Findings(worst.facts, {"fixing_cost": table}).save(job.folder)
        job.say(worst.facts["sentence"])

    def _do_discover(self, name: str, job: Job) -> None:
        discovery = self.discoveries[name]
        with at(f"[discover.{name}]"):
            policy = discovery.policy or job.results.representative(discovery.method)
            table = job.results.runs(discovery.method, policy=policy).drop(columns=["policy", "scenario"])
        findings = discovery.run(table, self.spec, self.study.seed)
        Findings({**findings.facts, "method": discovery.method, "policy": policy}, findings.tables).save(job.folder)
        job.say(findings.facts["sentence"])


def _resolved(value: Any) -> Any:
    """Settings with each `file.py:name` replaced by what it names, so that a key follows the code."""
    if isinstance(value, dict):
        return {name: _resolved(each) for name, each in value.items()}
    return load_object(value) if isinstance(value, str) and ".py:" in value else value
