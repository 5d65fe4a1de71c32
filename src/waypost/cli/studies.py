"""The commands that work on studies and their results."""

from pathlib import Path
from typing import Annotated

import typer

from waypost.cli.common import Cluster, Workers, print_table

commands = typer.Typer()


@commands.command()
def run(
    study: Annotated[str, typer.Argument(metavar="STUDY", help="A study file, or a bundled study.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The results folder; results/STUDY by default.")
    ] = None,
    workers: Workers = None,
    cluster: Cluster = None,
) -> None:
    """Run a study and draw its report. Run again, it resumes."""
    from waypost import api
    from waypost.report.findings import hindsight_sentences

    try:
        results = api.run(study, out, workers=workers, cluster=cluster)
    except KeyboardInterrupt:
        typer.echo("Stopped. The same command goes on from here.", err=True)
        raise
    print_table(results.overview().reset_index(), "Means over the test scenarios")
    for sentence in hindsight_sentences(results):
        typer.echo(f"\n{sentence}")
    typer.echo(f"\nReport: {(results.folder / 'report.html').resolve()}")


@commands.command()
def report(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")]) -> None:
    """Draw a report again from stored results."""
    from waypost.files.folder import locked
    from waypost.report.page import write_report
    from waypost.study.results import Results

    results = Results(folder)
    with locked(folder):
        typer.echo(f"Report: {write_report(results).resolve()}")


@commands.command("list")
def list_bundled() -> None:
    """List the bundled studies and models."""
    from waypost import cases
    from waypost.study import bundled

    typer.echo("Studies, for `waypost run`:")
    for name, path in bundled.BUNDLED.items():
        typer.echo(f"  {name:18}{path.read_text('utf-8').splitlines()[0].removeprefix('# ')}")
    typer.echo("\nModels, for `waypost simulate`, `check` and `screen`, and for studies:")
    for name, (_, description) in cases.BUNDLED.items():
        typer.echo(f"  {name:18}{description}")
