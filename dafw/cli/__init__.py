"""The command line: a thin shell over the functions in `dafw`."""

import errno
import logging
import sys
from typing import Annotated

import typer

import dafw
from dafw.cli import adapt, data, experiments, models, tools
from dafw.cli.options import Commands
from dafw.errors import UserError
from dafw.pipeline.memory import OUT_OF_MEMORY, is_out_of_memory
from dafw.reporting.terminal import say

app = typer.Typer(
    help="Adapt an object detector from one labelled domain to many unlabelled cameras.",
    cls=Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (adapt, experiments, models, data, tools):
    app.add_typer(commands.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"dafw {dafw.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    logging.basicConfig(format="Warning: %(message)s")
    logging.getLogger("dafw.verdicts").disabled = True
    try:
        app()
    except Exception as error:
        if not (message := _explain(error)):
            raise
        say(f"Error: {message}", style="red")
        sys.exit(2)


def _explain(error: Exception) -> str | None:
    """None for a fault of dafw's own, which deserves its traceback."""
    if isinstance(error, UserError):
        return str(error)
    if is_out_of_memory(error):
        return OUT_OF_MEMORY
    if not isinstance(error, OSError) or error.errno is None:
        return None
    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    fix = " Finished work is kept: free some space (dafw cache prune) and run again."
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror}.{fix if full else ''}"
