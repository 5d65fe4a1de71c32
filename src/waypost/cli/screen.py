"""The commands that explore a model's uncertainties."""

from pathlib import Path
from typing import Annotated, Any

import typer

from waypost.cli.common import Cluster, ModelName, Options, Seed, Workers, parse_options, parse_plan, print_table

commands = typer.Typer()


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


@commands.command()
def screen(
    model: ModelName,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write sensitivity.csv and the other tables.")],
    samples: Annotated[
        int | None, typer.Option(metavar="N", help="Runs for each uncertainty; 1024 by default.")
    ] = None,
    plan: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="The plan to follow; by default, nothing.")
    ] = None,
    outcome: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="An outcome that counts; by default, the objectives.")
    ] = None,
    rank_by: Annotated[
        str | None, typer.Option(metavar="INDEX", help="total (the default) or first, maybe with _median or _max.")
    ] = None,
    correlation: Annotated[
        float | None, typer.Option(metavar="R", help="What the kept uncertainties must reach; 0.95 by default.")
    ] = None,
    other_plans: Annotated[bool, typer.Option(help="Also keep what matters only under other plans.")] = True,
    option: Options = None,
    seed: Seed = 1,
    workers: Workers = None,
    cluster: Cluster = None,
) -> None:
    """Find which uncertainties matter, and which can be fixed."""
    from waypost.cases import find_model
    from waypost.study import explore

    options = parse_options(option)
    actions = plan and parse_plan(plan, find_model(model, options).declared().actions)
    settings = _given(samples=samples, plan=actions, outcomes=outcome, rank_by=rank_by, correlation=correlation)
    settings["other_plans"] = other_plans
    found = explore.screen(model, out=out, options=options, seed=seed, workers=workers, cluster=cluster, **settings)
    print_table(found.tables["ranking"].rename(columns={"score": f"{found.facts['rank_by']} index", "outcome": "for"}))
    typer.echo(f"\n{found.sentence}\nThe indices are in {out / 'sensitivity.csv'}")


@commands.command()
def discover(
    runs: Annotated[Path, typer.Argument(metavar="FILE", help="Runs, as CSV, .xlsx or an EMA Workbench archive.")],
    fails: Annotated[str, typer.Argument(metavar="CONDITION", help='A failure, such as "cost > 30".')],
    uncertainty: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A column to look in, or FIRST:LAST.")
    ] = None,
    policy: Annotated[str | None, typer.Option(metavar="NAME", help="One of the table's policies, or all.")] = None,
    use: Annotated[str, typer.Option(metavar="prim|cart", help="How to find the boxes.")] = "prim",
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to write the tables.")] = None,
    seed: Seed = 1,
) -> None:
    """Find the futures in which a policy fails, from a table of its runs."""
    from waypost.study import explore

    found = explore.discover(runs, fails, uncertainties=uncertainty, policy=policy, use=use, seed=seed)
    typer.echo(found)
    if len(limits := found.tables["limits"]):
        print_table(limits[["box", "uncertainty", "limit", "p_value"]], "Limits, tested on held-out futures")
    if out:
        found.save(out)
