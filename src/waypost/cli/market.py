"""The commands for the electricity market's cases."""

from pathlib import Path
from typing import Annotated

import typer

from waypost.cli.common import Options, parse_options, print_table
from waypost.errors import InputError

commands = typer.Typer()
CaseName = Annotated[str, typer.Argument(metavar="CASE", help="victoria, victoria-2025, or the folder of a case.")]
ALIASES = {"victoria": "victoria-2020"}


@commands.command()
def validate(
    case: CaseName,
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The plot goes beside it.")] = Path("validation.csv"),
    windows: Annotated[bool, typer.Option("--windows", help="Compare bidding windows of 0.5 to 24 hours.")] = False,
    option: Options = None,
) -> None:
    """Set the market's simulated history beside the record."""
    from waypost.cases import find_model
    from waypost.cases.market import Market, validation
    from waypost.files.write import check_csv_name, write_csv, write_text
    from waypost.report.validation import plot_validation

    check_csv_name(out)
    market = find_model(Market, {"case": ALIASES.get(case, case)} | parse_options(option))
    assert isinstance(market, Market)
    if out.exists() and any(map(out.samefile, market.files)):
        raise InputError(f"--out {out} is a table of the case; give another name")
    comparison, written = validation.validate(market), [out, out.with_suffix(".html")]
    write_csv(out, comparison)
    write_text(written[1], plot_validation(comparison).to_html())
    print_table(validation.errors(comparison), f"{market.case.settings.title}: errors by year against the record")
    if windows:
        table = validation.compare_windows(market)
        written.append(out.with_stem(f"{out.stem}-windows"))
        write_csv(written[-1], table)
        print_table(table, "Bidding windows")
    typer.echo(f"\nWrote {', '.join(map(str, written))}")


@commands.command()
def copy_case(case: CaseName, folder: Annotated[Path, typer.Argument(help="A new or empty folder.")]) -> None:
    """Copy a market case to a folder for editing."""
    from waypost.cases.market.case import copy_case

    files = copy_case(ALIASES.get(case, case), folder)
    typer.echo(f"Wrote {', '.join(file.name for file in files)} to {folder}")
    typer.echo(f"Edit them, then try: waypost validate {folder}")


@commands.command()
def fit_profile(
    folder: Annotated[Path, typer.Argument(help="The folder of your case.")],
    files: Annotated[list[Path], typer.Argument(help="AEMO's monthly PRICE_AND_DEMAND files, or their folder.")],
) -> None:
    """Fit a market case's demand profile to AEMO's files."""
    from waypost.cases.market.aemo import fit_demand

    months = fit_demand(folder, files)
    print_table(months, "Demand, with rooftop solar added back")
    kept = f"; the other {12 - len(months)} keep their shape" * (len(months) < 12)
    typer.echo(f"\nFitted {len(months)} of the year's 12 months in {folder}{kept}.")
    typer.echo("The profile gives demand its shape. Its level comes from demand_gwh in history.csv.")
