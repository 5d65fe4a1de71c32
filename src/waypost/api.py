"""What the command does, as Python functions."""

import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from waypost.cases import find_model
from waypost.errors import InputError, at, unknown
from waypost.simulation.parts import runs_table
from waypost.simulation.policy import Policy
from waypost.simulation.rules.plan import encode_plan, plans
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import Scenarios, ScenarioSource, scenarios_from

if TYPE_CHECKING:
    from waypost.simulation.method import Solution
    from waypost.study.results import Results


def simulate(
    model: Any,
    plan: Any = None,
    scenarios: ScenarioSource = 100,
    *,
    seed: int = 1,
    series: bool = False,
    workers: int | None = None,
    cluster: Any = None,
) -> pd.DataFrame:
    """A row for each scenario: its uncertainties, then its outcomes.

    `plan` is one action for every step, a list of actions, a policy or a solution; by default it does nothing. With
    several policies there is a row for each run, and `policy` and `scenario` columns. `scenarios` is a count drawn
    from the full ranges, "nominal", a file, a table or one mapping. With `series` there is a row for each period.
    """
    runner = Runner(find_model(model), workers, cluster)
    policy, futures = as_policy(runner, plan), scenarios_from(scenarios, runner.spec, seed)
    runs = runner.run(policy, futures, ["series"] if series else [])
    table = with_uncertainties(runs_table(runs, policy, futures), futures)
    if series:
        periods = [label for step in runner.spec.periods for label in step]
        table = table.loc[table.index.repeat(len(periods))]
        table.insert(2, "period", np.tile(periods, runs.steps.size), allow_duplicates=True)
        table[list(runner.spec.outcomes)] = runs.series.reshape(len(table), -1).astype(float)
        table = table.dropna(subset=list(runner.spec.outcomes)).reset_index(drop=True)
    table.attrs.update(runner.spec.columns)
    if len(policy) > 1:
        return table
    if series:
        return table.drop(columns="policy")
    return table.drop(columns=["policy", "scenario"]).set_axis(futures.numbers)


def as_policy(runner: Runner, plan: Any) -> Policy:
    spec, policy = runner.spec, plan if isinstance(plan, pd.Series) else getattr(plan, "policy", plan)
    if not isinstance(policy, Policy):
        return plans(encode_plan(spec, plan)[None], ["plan"])
    home = getattr(plan, "spec", spec)
    differences = {
        "another horizon": home.horizon != spec.horizon,
        "other actions": (home.actions, list(home.levers)) != (spec.actions, list(spec.levers)),
        "other observations": policy.rule.observes and list(home.observations) != list(spec.observations),
    }
    for difference in filter(differences.get, differences):
        raise InputError(f"the policy was made for a model with {difference}; use the same model and options")
    return policy


def with_uncertainties(runs: pd.DataFrame, scenarios: Scenarios) -> pd.DataFrame:
    """Put each run's uncertainties between its `policy` and `scenario` and its outcomes."""
    rows = pd.Index(scenarios.numbers).get_indexer(pd.Index(runs["scenario"]))
    return pd.concat([runs.iloc[:, :2], scenarios[rows].table().set_axis(runs.index), runs.iloc[:, 2:]], axis=1)


def simulate_to_file(
    model: str, options: Mapping[str, Any], runner: Runner, policy: Policy, scenarios: Scenarios, path: Path
) -> None:
    """`simulate` into a CSV file, in little memory. Until it is whole, finished parts wait in a folder beside it."""
    from waypost.files.folder import locked
    from waypost.files.write import write_csv
    from waypost.simulation.failure import RunFailed
    from waypost.simulation.fingerprint import digest, fingerprint
    from waypost.simulation.parts import part_bounds, read_parts, run_in_parts
    from waypost.study.display import Display

    work = path.with_name(f"{path.name}.unfinished")
    bounds = part_bounds(runner, len(policy), len(scenarios))

    def tables(parts: Path) -> Iterator[pd.DataFrame]:
        for part, (start, end) in zip(read_parts(parts), bounds, strict=True):
            yield with_uncertainties(part, scenarios[start:end]).iloc[:, 2 * (len(policy) == 1) :]

    with locked(work):
        try:
            parts = work / (digest(fingerprint(runner), policy, scenarios.digest()) if len(bounds) > 1 else "single")
            shutil.rmtree(work / "single", ignore_errors=True)
            with Display().bar("simulating") as progress:
                for _ in run_in_parts(runner, policy, scenarios, parts, progress, bounds):
                    pass
        except RunFailed as failure:
            failure.keep(work / "failed", model, options)
            raise
        write_csv(path, tables(parts))
    shutil.rmtree(work)


def solve(
    model: Any,
    use: str,
    *,
    train: ScenarioSource = 200,
    validation: ScenarioSource = 200,
    seed: int = 1,
    earlier: Mapping[str, "Solution"] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    quiet: bool = False,
    **settings: Any,
) -> "Solution":
    """Run one method, with the settings that it has in a study file, and store nothing.

    A setting that names another method, such as `follow`, takes that method's solution, or its name in `earlier`.
    """
    from waypost.simulation.baselines import Fixed, Random
    from waypost.simulation.method import Solution, Task
    from waypost.simulation.rules.plan import Plan
    from waypost.study.display import Display
    from waypost.study.settings import parse_method

    solutions = dict(earlier or {}) | {key: each for key, each in settings.items() if isinstance(each, Solution)}
    settings = {key: key if isinstance(each, Solution) else each for key, each in settings.items()}
    runner, display = Runner(find_model(model), workers, cluster), Display(quiet)
    method = parse_method({"use": use, **settings})
    for name in set(method.needs()) - solutions.keys():
        raise unknown("solution", name, solutions)
    # All that a check can ask of an earlier method is whether it gives plans.
    kinds = {name: Fixed if isinstance(each.policy.rule, Plan) else Random for name, each in solutions.items()}
    method.check(runner.spec, {name: kind(use=name) for name, kind in kinds.items()})
    if isinstance(train, str) and train == "auto":
        from waypost.analysis.stability import stability

        measures = [method.robustness] if hasattr(method, "robustness") else []
        with display.bar("stability test") as progress:
            found = stability(runner, seed, measures, None, progress)
        train = found.facts["scenarios"]
        display.say(found.sentence)
    sets = (
        scenarios_from(train, runner.spec, seed, "train"),
        scenarios_from(validation, runner.spec, seed, "validation"),
    )
    with display.bar(use) as progress:
        return method.solve(Task(runner, *sets, seed, solutions, progress=progress, say=display.say))


def run(
    study: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    *,
    workers: int | None = None,
    cluster: Any = None,
    quiet: bool = False,
) -> "Results":
    """Run a study into the folder `out`, by default `results/NAME`, and draw its report. Run again, it resumes.

    `study` is a file, the name of a bundled study, or a mapping like a file's, whose `model` may be a model itself.
    """
    from waypost.files.folder import Folder, locked, slug
    from waypost.report.page import write_report
    from waypost.study.display import Display
    from waypost.study.execution import execute
    from waypost.study.settings import Study, find_study, parse, read_study
    from waypost.study.stages import Schedule

    if not isinstance(study, str | Path | Mapping):
        raise InputError('a study is a file or a mapping; to run a model, give {"model": model}')
    path = None if isinstance(study, Mapping) else find_study(study)
    settings = parse(Study, study) if isinstance(study, Mapping) else read_study(find_study(study))
    with at(study) if path else nullcontext():
        schedule = Schedule(settings, workers, cluster)
    folder = Folder(Path(out or Path("results", path.stem if path else slug(schedule.spec.name.lower()))))
    command = shlex.join(["waypost", "run", Path(str(study)).name]) if path else "wp.run(study)"
    with locked(folder.path):
        results = execute(schedule, folder, Display(quiet), command)
        write_report(results)
    return results


def load(folder: str | Path) -> "Results":
    """Open a results folder. This runs none of its author's code."""
    from waypost.study.results import Results

    return Results(folder)
