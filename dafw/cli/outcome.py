"""How the commands that train print what they did."""

from typing import TYPE_CHECKING

import typer

from dafw.cli.options import print_json
from dafw.errors import abridge
from dafw.reporting.terminal import print_table, say

if TYPE_CHECKING:
    from dafw.reporting.record import RunRecord
    from dafw.verbs.run import Outcome


def show(outcome: Outcome, as_json: bool) -> None:
    record, planned = outcome.record, {"variants": outcome.variants, "stages": outcome.stages}
    if record is None:
        print_json(planned) if as_json else _show_plan(outcome)
        return
    for verdict in record.verdicts:
        (say if as_json else print)(verdict.line)
    if as_json:
        verdicts = [verdict.model_dump() for verdict in record.verdicts]
        print_json(planned | {"results": outcome.rows, "verdicts": verdicts})
    else:
        _show_tables(outcome, record)
    for best in record.bests if len(record.bests) > 1 else ():
        say(f"Best of {best.family}: {best.variant}, with {100 * best.value:.1f}")
    if winner := record.best:
        say(f"Best ({winner.basis}): {winner.variant}, saved as {outcome.out / 'best.yaml'}")
    if outcome.report:
        say(f"Report: {outcome.report}")
    else:
        say(f"No trial finished, so {outcome.out} keeps its earlier result.")
    if failed := [trial for trial in record.trials if trial.error]:
        for trial in failed:
            say(f"Failed: {trial.variant}, seed {trial.seed}: {trial.error}", style="red")
        raise typer.Exit(1)


def _show_plan(outcome: Outcome) -> None:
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


def _show_tables(outcome: Outcome, record: RunRecord) -> None:
    from dafw.reporting.table import label_free_table, main_metric, metric_name, results_table

    if rows := outcome.rows:
        table = results_table(rows, main_metric(rows), record.published)
        print_table(table.header, table.rows, title=f"{metric_name(rows)}, %")
        for note in table.notes:
            print(note)
    if (table := label_free_table(record.trials)).rows:
        print_table(table.header, table.rows, title="Label-free score, %")
