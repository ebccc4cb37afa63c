"""How the commands that train print what they did."""

from typing import TYPE_CHECKING

import typer

from dafw.cli.options import print_json
from dafw.errors import abridge
from dafw.reporting.terminal import print_table, say

if TYPE_CHECKING:
    from dafw.verbs.run import Outcome


def show(outcome: Outcome, as_json: bool) -> None:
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
