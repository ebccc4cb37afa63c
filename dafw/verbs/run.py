"""`dafw run`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dafw.cache import Cache
from dafw.config.experiment import Assignments, StrPath, load_experiment
from dafw.errors import UserError
from dafw.output import OutputFolder
from dafw.reporting import collect
from dafw.reporting.page import render_page
from dafw.reporting.record import FORMAT, Row, RunRecord, TrialRecord
from dafw.reporting.table import choose_best
from dafw.stages.local import run_trial
from dafw.stages.plan import Plan, plan


@dataclass(frozen=True)
class Outcome:
    """What a run did or, for a dry run, would do."""

    out: Path
    variants: list[str]
    stages: list[dict[str, Any]]  # `cached` tells the state before the run
    rows: list[Row] = field(default_factory=list)  # as in results.json
    record: RunRecord | None = None


def run(
    file: StrPath,
    *,
    overlays: Sequence[StrPath] = (),
    set: Assignments = (),
    only: Sequence[str] = (),
    out: StrPath | None = None,
    dry_run: bool = False,
) -> Outcome:
    """Train and score every variant and seed of an experiment, reusing what is cached."""
    planned, folder = prepare(plan(load_experiment(file, overlays, set, only)), out)
    return outline(planned, folder) if dry_run else run_plan(planned, folder)


def prepare(planned: Plan, out: StrPath | None) -> tuple[Plan, OutputFolder]:
    folder = OutputFolder(out or Path("runs", planned.experiment.name))
    collect.check_output(planned, folder)
    if search := planned.experiment.comparison.search:
        source, *targets = planned.inputs.domains(planned.trials[0].recipe.data)
        if not any(
            domain.test for domain in (targets if search.objective == "oracle" else [source])
        ):
            raise UserError(
                f"search.objective is {search.objective}, which needs a test set there."
            )
    return planned, folder


def outline(planned: Plan, folder: OutputFolder) -> Outcome:
    cache = Cache()
    stages = [
        {
            "key": key,
            "kind": users[0][1].stage.kind,
            "title": users[0][1].title,
            "domain": users[0][1].domain,
            "cached": cache.has(key),
            "trials": list(dict.fromkeys(trial.name for trial, _ in users)),
        }
        for key, users in planned.users().items()
    ]
    return Outcome(folder.root, list(planned.experiment.variants), stages)


def run_plan(planned: Plan, folder: OutputFolder) -> Outcome:
    before = outline(planned, folder)
    for number, trial in enumerate(planned.trials, start=1):
        run_trial(trial, folder.root, f"[{number}/{len(planned.trials)}] ")
    return conclude(planned, folder, before, errors={})


def conclude(
    planned: Plan, folder: OutputFolder, before: Outcome, errors: Mapping[str, str]
) -> Outcome:
    """Write the results of the trials, apart from those named in `errors`, and the report."""
    comparison = planned.experiment.comparison
    finished = [trial for trial in planned.trials if trial.name not in errors]
    rows = [row for trial in finished for row in collect.result_rows(trial)]
    best = comparison.search and choose_best(rows, comparison.search.objective == "oracle")
    record = RunRecord(
        format=FORMAT,
        title=comparison.title or planned.experiment.name,
        demonstration=any(trial.recipe.data.source is None for trial in planned.trials),
        published=comparison.published,
        best=best,
        trials=[
            TrialRecord(variant=trial.variant, seed=trial.seed, error=errors[trial.name])
            if trial.name in errors
            else collect.collect_trial(planned, trial, folder)
            for trial in planned.trials
        ],
    )
    if best:
        winner = next(trial for trial in finished if trial.variant == best.variant)
        basis = "oracle: chosen with target labels" if best.oracle else "chosen on the source"
        config = collect.resolved_config(winner, comparison.seeds)
        folder.write_text(collect.BEST, f"# {best.variant} ({basis})\n{config}")
    collect.write_record(folder, record, rows)
    folder.write_text(collect.PAGE, render_page(folder.root, record, rows))
    return Outcome(folder.root, before.variants, before.stages, rows, record)
