"""The command line: a thin shell over the functions in `dafw`."""

import errno
import logging
import sys

import typer

from dafw.cli import adapt, data, experiments, models, tools
from dafw.errors import UserError
from dafw.reporting.terminal import say

app = typer.Typer(
    help="Adapt an object detector from one labelled domain to many unlabelled cameras.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (adapt, experiments, models, data, tools):
    app.add_typer(commands.app)


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    logging.basicConfig(format="Warning: %(message)s")
    try:
        app()
    except UserError as error:
        say(f"Error: {error}", style="red")
        sys.exit(2)
    except OSError as error:
        if error.errno is None:
            raise
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = " Finished work is kept: free some space (dafw cache prune) and run again."
        place = f"{error.filename}: " if error.filename else ""
        say(f"Error: {place}{error.strerror}.{fix if full else ''}", style="red")
        sys.exit(2)
