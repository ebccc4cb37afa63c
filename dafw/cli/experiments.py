"""Commands that train: run and sweep; and what follows them: report and review."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import dafw
from dafw.cli.options import (
    Assignments,
    DryRun,
    ExperimentFile,
    Json,
    Only,
    Out,
    Overlays,
)
from dafw.cli.outcome import show
from dafw.reporting.terminal import say

app = typer.Typer()


@app.command()
def run(
    file: ExperimentFile,
    overlays: Overlays = None,
    set: Assignments = None,
    only: Only = None,
    out: Out = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Train and score every variant of an experiment."""
    outcome = dafw.run(
        file, overlays=overlays or (), set=set or (), only=only or (), out=out, dry_run=dry_run
    )
    show(outcome, json)


@app.command()
def sweep(
    file: ExperimentFile,
    overlays: Overlays = None,
    set: Assignments = None,
    only: Only = None,
    out: Out = None,
    dry_run: DryRun = False,
    json: Json = False,
    address: Annotated[str | None, Option(help="Join this Ray cluster; else start one.")] = None,
    cpus: Annotated[int | None, Option(min=1, help="CPUs for each trial or worker.")] = None,
    gpus: Annotated[
        float | None, Option(min=0, help="GPUs likewise, such as 0.5. By default 1, if any.")
    ] = None,
    workers: Annotated[int, Option(min=1, help="Processes that train one model together.")] = 1,
) -> None:
    """Do the same as run, with the trials side by side on Ray Tune."""
    outcome = dafw.sweep(
        file,
        overlays=overlays or (),
        set=set or (),
        only=only or (),
        out=out,
        dry_run=dry_run,
        address=address,
        cpus=cpus,
        gpus=gpus,
        workers=workers,
    )
    show(outcome, json)


@app.command()
def report(folder: Annotated[Path, Argument(metavar="DIR", help="A run's --out folder.")]) -> None:
    """Write a run's report.html again."""
    print(dafw.report(folder))


@app.command()
def review(
    folder: Annotated[Path, Argument(metavar="DIR", help="The --out folder of adapt.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="Gets a folder for each camera.")],
    frames: Annotated[int, Option(min=1, metavar="N", help="How many of each camera.")] = 20,
    device: Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
) -> None:
    """Pick frames to label, and fill in the model's boxes."""
    written = dafw.review(folder, frames=frames, out=out, device=device)
    for camera, files in written.items():
        print(f"{camera}: {len(files)} frames and labels.json in {out / camera}")
    labels = " ".join(f"--labels {shlex.quote(f'{name}={out / name}')}" for name in written)
    say(f"Correct the boxes, then run dafw adapt again with {labels}")
