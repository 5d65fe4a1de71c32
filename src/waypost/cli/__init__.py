"""The `waypost` command: parse arguments, show progress, print errors."""

import errno
import os
import sys
from typing import Annotated

import typer

from waypost import __version__
from waypost.cli import advise, market, models, screen, studies
from waypost.errors import WaypostError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for module in (studies, models, screen, advise, market):
    app.add_typer(module.commands)


@app.callback(invoke_without_command=True)
def _waypost(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    """Robust plans, adaptive policies and metro maps for decisions under deep uncertainty."""
    if version:
        typer.echo(f"waypost {__version__}")
        raise typer.Exit


def main() -> None:
    """Run the command. Set WAYPOST_TRACEBACK=1 to see where an error came from."""
    try:
        app(prog_name="waypost")
    except (WaypostError, OSError) as error:
        if os.environ.get("WAYPOST_TRACEBACK"):
            raise
        message = str(error)
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            message = "the disk is full; free some space and give the same command again, which goes on from here"
        elif isinstance(error, OSError) and error.filename:
            message = f"{error.filename2 or error.filename}: {error.strerror}; check the path"
        typer.echo(f"error: {message}", err=True)
        sys.exit(1)
