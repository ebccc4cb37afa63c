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
    source: Annotated[
        list[Path] | None, Option(metavar="DATA", help="Labelled images. Repeat it for more.")
    ] = None,
    target: Annotated[
        list[str] | None, Option(metavar="NAME=DATA", help="A camera's images or video.")
    ] = None,
    test: Annotated[
        list[str] | None,
        Option(metavar="NAME=DATA", help="Labels to score a camera or 'source' on."),
    ] = None,
    labels: Annotated[
        list[str] | None,
        Option(metavar="NAME=DATA", help="A few labelled frames of a camera, to train on."),
    ] = None,
    model: Annotated[
        str | None, Option("--model", metavar="MODEL", help="Go on from a model file or hf:NAME.")
    ] = None,
    teacher: Annotated[
        str | None, Option(metavar="MODEL", help="Let this detector label the footage.")
    ] = None,
    classes: Annotated[
        list[str] | None, Option(metavar="A,B", help="The classes to detect; others are dropped.")
    ] = None,
    overlays: Overlays = None,
    set: Assignments = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Make one detector for all cameras, with no experiment file."""
    frames: dict[str, list[str]] = {}
    for text in labels or ():
        for name, path in pairs([text], "--labels").items():
            frames.setdefault(name, []).append(path)
    outcome = dafw.adapt(
        source=source,
        targets=pairs(target, "--target"),
        tests=pairs(test, "--test"),
        labels=frames,
        model=model,
        teacher=teacher,
        classes=",".join(classes or ()),
        out=out,
        overlays=overlays or (),
        set=set or (),
        dry_run=dry_run,
    )
    show(outcome, json)
    if not dry_run:
        say(f"Model: {out / 'model.safetensors'}")
