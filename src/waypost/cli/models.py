"""The commands that work on one model."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from waypost.cli.common import Cluster, ModelName, Options, Seed, Workers, parse_options, parse_plan
from waypost.errors import InputError

commands = typer.Typer()


@commands.command()
def simulate(
    model: ModelName,
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="Where to write a row for each scenario.")],
    plan: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="An action for each step, or one for all. Levers are a=1;b=2.")
    ] = None,
    policy: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Stored policies, such as results/X/methods/Y.")
    ] = None,
    scenarios: Annotated[str, typer.Option(metavar="N|FILE|nominal", help="A count, a table, or nominal.")] = "100",
    option: Options = None,
    seed: Seed = 1,
    workers: Workers = None,
    cluster: Cluster = None,
) -> None:
    """Run a plan in many scenarios. By default the plan does nothing."""
    from waypost import api
    from waypost.cases import find_model
    from waypost.files.write import check_csv_name
    from waypost.simulation.runner import Runner
    from waypost.simulation.scenarios import scenarios_from

    if plan is not None and policy is not None:
        raise InputError("both --plan and --policy are given; keep one")
    check_csv_name(out)
    options = parse_options(option)
    runner = Runner(find_model(model, options), workers, cluster)
    if out.exists() and any(Path(each).exists() and out.samefile(each) for each in (scenarios, *runner.model.files)):
        raise InputError(f"--out {out} holds the scenarios or the model's data; name a new CSV file")
    chosen = api.as_policy(runner, _stored(policy) if policy else parse_plan(plan, runner.spec.actions))
    futures = scenarios_from(int(scenarios) if scenarios.lstrip("-").isdecimal() else scenarios, runner.spec, seed)
    api.simulate_to_file(model, options, runner, chosen, futures, out)
    typer.echo(f"Wrote {len(chosen) * len(futures):,} run{'s' * (len(chosen) * len(futures) > 1)} to {out}")


def _stored(folder: Path) -> object:
    """The policies in a folder; in a results folder, with the declarations of the model that they are for."""
    from waypost.files.folder import MANIFEST
    from waypost.simulation.method import Solution
    from waypost.simulation.policy import Policy
    from waypost.study.results import Results

    if not (folder / "policy.json").is_file():
        raise InputError(f"{folder} holds no policy.json; give a method's folder in a results folder")
    home = folder.resolve().parent.parent
    if (folder / "findings.json").is_file() and (home / MANIFEST).is_file():
        return Solution.read(folder, Results(home).spec)
    return Policy.load(folder)


@commands.command()
def new(folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write them.")] = Path()) -> None:
    """Write a small working model and study to start from."""
    from waypost.study import starter

    model, study = starter.new(folder)
    typer.echo(f"Wrote {model} and {study}. Next:")
    for command in ("check", "run"):
        typer.echo(f"  waypost {command} {shlex.quote(str(study))}")


@commands.command()
def check(
    model: Annotated[str, typer.Argument(metavar="MODEL|STUDY", help="A model, or a study and its model.")],
    option: Options = None,
    workers: Workers = None,
) -> None:
    """Test a model, and estimate how long a study will take."""
    from waypost.study import estimate

    checkup = estimate.check(model, parse_options(option), workers=workers)
    typer.echo(checkup)
    raise typer.Exit(0 if checkup.passed else 1)
