"""Commands that train: run, sweep and adapt, and their report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
    pairs,
    print_json,
)
from dafw.errors import abridge
from dafw.reporting.terminal import print_table, say

if TYPE_CHECKING:
    from dafw.verbs.run import Outcome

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
    _show(outcome, json)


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
    _show(outcome, json)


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
    _show(outcome, json)
    if not dry_run:
        say(f"Model: {out / 'model.safetensors'}")


@app.command()
def report(folder: Annotated[Path, Argument(metavar="DIR", help="A run's --out folder.")]) -> None:
    """Write a run's report.html again."""
    print(dafw.report(folder))


def _show(outcome: Outcome, as_json: bool) -> None:
    from dafw.reporting.table import METRIC_NAMES, label_free_table, main_metric, results_table

    record = outcome.record
    if as_json:
        results = {"results": outcome.rows} if record else {}
        print_json({"variants": outcome.variants, "stages": outcome.stages, **results})
    elif record is None:
        print(f"Variants: {', '.join(outcome.variants)}")
        rows = [
            (
                f"{s['title']} {s['domain'] or ''}",
                "yes" if s["cached"] else "no",
                abridge(s["trials"], 3),
            )
            for s in outcome.stages
        ]
        print_table(("stage", "cached", "needed by"), rows, text=3)
    elif outcome.rows:
        metric = main_metric(outcome.rows)
        table = results_table(outcome.rows, metric, record.published)
        print_table(table.header, table.rows, title=f"{METRIC_NAMES[metric]}, %")
    if record is None:
        return
    if not as_json and (table := label_free_table(record.trials)).rows:
        print_table(table.header, table.rows, title="Label-free score, %")
    if record.best:
        best = record.best
        say(f"Best ({best.basis}): {best.variant}, saved as {outcome.out / 'best.yaml'}")
    say(f"Report: {outcome.out / 'report.html'}")
    if failed := [trial for trial in record.trials if trial.error]:
        for trial in failed:
            say(f"Failed: {trial.variant}, seed {trial.seed}: {trial.error}", style="red")
        raise typer.Exit(1)
