"""`dafw run`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dafw.cache import Cache
from dafw.config.experiment import Assignments, StrPath, load_experiment
from dafw.errors import UserError
from dafw.pipeline.local import run_trial
from dafw.pipeline.plan import Plan
from dafw.pipeline.trial import Trial
from dafw.reporting.output import OutputFolder
from dafw.reporting.page import render_page
from dafw.reporting.record import FORMAT, Row, RunRecord, TrialRecord
from dafw.reporting.table import choose_best
from dafw.tasks import collect
from dafw.tasks.planning import plan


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
    search = planned.experiment.comparison.search
    if search and not any(_can_judge(trial, search.objective) for trial in planned.trials):
        needs = "a detector" if search.objective == "label_free" else "a test set there"
        raise UserError(f"search.objective is {search.objective}, which needs {needs}.")
    return planned, folder


def _can_judge(trial: Trial, objective: str) -> bool:
    if objective == "label_free":
        return trial.estimate is not None
    return ("target" if objective == "oracle" else "source") in {s.role for s in trial.steps}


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
    rows = [row for trial in finished for row in trial.rows()]
    trials = [
        TrialRecord(variant=trial.variant, seed=trial.seed, error=errors[trial.name])
        if trial.name in errors
        else collect.collect_trial(planned, trial, folder)
        for trial in planned.trials
    ]
    best = choose_best(rows, trials, comparison.search.objective) if comparison.search else None
    record = RunRecord(
        format=FORMAT,
        title=comparison.title or planned.experiment.name,
        demonstration=any(trial.demonstration for trial in planned.trials),
        published=comparison.published,
        best=best,
        trials=trials,
    )
    if best:
        winner = next(trial for trial in finished if trial.variant == best.variant)
        config = collect.resolved_config(winner, comparison.seeds)
        folder.write_text(collect.BEST, f"# {best.variant} ({best.basis})\n{config}")
    collect.write_record(folder, record, rows)
    folder.write_text(collect.PAGE, render_page(folder.root, record, rows))
    return Outcome(folder.root, before.variants, before.stages, rows, record)
