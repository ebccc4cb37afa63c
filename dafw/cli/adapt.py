"""The command that needs no experiment file."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import dafw
from dafw.cli.options import Assignments, DryRun, Json, Overlays, pairs
from dafw.cli.outcome import show
from dafw.reporting.terminal import say

app = typer.Typer()


@app.command()
def adapt(
    out: Annotated[Path, Option(metavar="DIR", help="For the model and the report.")],
    source: Annotated[Path | None, Option(metavar="DATA", help="The labelled images.")] = None,
    target: Annotated[
        list[str] | None, Option(metavar="NAME=DATA", help="A camera's images or video.")
    ] = None,
    test: Annotated[
        list[str] | None,
        Option(metavar="NAME=DATA", help="Labels to score a camera or 'source' on."),
    ] = None,
    overlays: Overlays = None,
    set: Assignments = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Make one detector for all cameras, with no experiment file."""
    outcome = dafw.adapt(
        source=source,
        targets=pairs(target, "--target"),
        tests=pairs(test, "--test"),
        out=out,
        overlays=overlays or (),
        set=set or (),
        dry_run=dry_run,
    )
    show(outcome, json)
    if not dry_run:
        say(f"Model: {out / 'model.safetensors'}")
