"""Arguments that several commands take, and printing. Nothing heavy is imported until a command runs."""

import csv
import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from waypost.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

ModelName = Annotated[str, typer.Argument(metavar="MODEL", help="A bundled model, or file.py:Name.")]
Options = Annotated[list[str] | None, typer.Option("--option", metavar="K=V", help="A keyword argument of the model.")]
Workers = Annotated[int | None, typer.Option(min=1, help="How many cores to use; all by default.")]
Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="The address of a Dask scheduler.")]
Seed = Annotated[int, typer.Option(help="Fixes the scenarios and their noise.")]


def parse_options(options: list[str] | None) -> dict[str, Any]:
    """Keyword arguments from K=V, where a value that is not JSON is text."""
    parsed = {}
    for option in options or ():
        name, equals, text = (part.strip() for part in option.partition("="))
        if not equals:
            raise InputError(f"--option {option} has no value; write it as {option}=VALUE")
        try:
            parsed[name] = json.loads(text.lower() if text.lower() in ("true", "false") else text)
        except ValueError:
            parsed[name] = text
    return parsed


def parse_plan(plan: str | None, named: list[str]) -> Any:
    """The actions in A,B,..., for a model with these `named` actions."""
    if plan is None or plan in named:
        return plan
    actions = [action.strip() for action in next(csv.reader([plan], skipinitialspace=True), [])]
    return [parse_options(each.split(";")) if "=" in each and not named else each for each in actions]


def print_table(table: "pd.DataFrame", title: str = "") -> None:
    """Print a table's columns, with floats rounded for reading and users' text as it is."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from waypost.files.spelling import readable

    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for i, column in enumerate(table.columns):
        numeric = i > 0 and not any(str(cell)[:1].isalpha() for cell in table.iloc[:, i])
        shown.add_column(str(column), justify="right" if numeric else "left", overflow="fold")
    for row in table.itertuples(index=False):
        shown.add_row(*(readable(cell) if isinstance(cell, float) else str(cell) for cell in row))
    console.print(*filter(None, [title and f"\n{title}", shown]), sep="\n")
