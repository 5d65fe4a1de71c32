"""The command that gives advice."""

from pathlib import Path
from typing import Annotated

import typer

from waypost.cli.common import print_table
from waypost.errors import InputError

commands = typer.Typer()


@commands.command()
def advise(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")],
    history: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A row for each step: what was observed, then the action.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    method: Annotated[str | None, typer.Option(metavar="NAME", help="The agent or map to ask.")] = None,
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="MODEL", help="Run the study's model, to look ahead from the history."),
    ] = None,
    template: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a simulated history to fill in, and give no advice.")
    ] = None,
    step: Annotated[int | None, typer.Option(help="The step that the template stops at; halfway by default.")] = None,
    scenario: Annotated[int | None, typer.Option(help="Which simulated future the template shows, from 1.")] = None,
) -> None:
    """Advise the next action, from stored results and what has happened so far."""
    from waypost.files.write import check_csv_name, to_json, write_csv
    from waypost.study import advice

    if template:
        if history:
            raise InputError("--template writes a history and --history reads one; give one of them")
        check_csv_name(template)
        if template.exists():
            raise InputError(f"{template} exists already; choose another name")
        write_csv(template, advice.example_history(folder, step, 1 if scenario is None else scenario))
        typer.echo(f"Wrote {template}. Put in what really happened, and give it with --history.")
        return
    if step is not None or scenario is not None:
        raise InputError("--step and --scenario shape a template; add --template FILE, or give --history FILE")
    given = advice.advise(folder, history, method=method, model=model)
    if json:
        typer.echo(to_json(given.to_dict()))
        return
    typer.echo("\n\n".join([given.headline, *(f"Warning: {each}" for each in given.warnings), given.reason]))
    print_table(given.table(), given.caption)
