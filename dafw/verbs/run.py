"""`dafw run`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dafw.cache import Cache, holding
from dafw.config.experiment import Assignments, StrPath, load_experiment
from dafw.errors import UserError
from dafw.pipeline.local import run_trial
from dafw.pipeline.plan import Plan
from dafw.pipeline.trial import Trial
from dafw.reporting.output import OutputFolder
from dafw.reporting.page import PAGE
from dafw.reporting.record import RUN, Row, RunRecord, TrialRecord
from dafw.tasks.planning import plan
from dafw.tasks.publishing import Extras, check_output, publish, summarise


@dataclass(frozen=True)
class Outcome:
    """What a run did or, for a dry run, would do."""

    out: Path
    variants: list[str]
    stages: list[dict[str, Any]]  # `cached` tells the state before the run
    rows: list[Row] = field(default_factory=list)  # of the variants that it ran, as in results.json
    record: RunRecord | None = None
    report: Path | None = None  # none if no trial finished, and the folder keeps an earlier result


@holding()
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


def prepare(
    planned: Plan, out: StrPath | None, extras: Iterable[str] = ()
) -> tuple[Plan, OutputFolder]:
    """Refuse now what would stop the run at its end. `extras` names more files of its result."""
    folder = OutputFolder(out or Path("runs", planned.experiment.name))
    check_output(planned, folder, extras)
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


@holding()
def run_plan(planned: Plan, folder: OutputFolder, extras: Extras | None = None) -> Outcome:
    if (search := planned.experiment.comparison.search) and search.adaptive:
        raise UserError("A search with Optuna or ASHA runs on Ray Tune. Use dafw sweep.")
    Cache().keep(planned.users())
    before = outline(planned, folder)
    for number, trial in enumerate(planned.trials, start=1):
        run_trial(trial, folder.root, f"[{number}/{len(planned.trials)}] ")
    return conclude(planned, folder, before, {}, extras)


def conclude(
    planned: Plan,
    folder: OutputFolder,
    before: Outcome,
    unfinished: Mapping[str, TrialRecord],
    extras: Extras | None = None,
) -> Outcome:
    finished = [trial for trial in planned.trials if trial.name not in unfinished]
    rows = [row for trial in finished for row in trial.rows()]
    if finished or not (folder.root / RUN).exists():
        record, report = publish(planned, folder, unfinished, extras or {}), folder.root / PAGE
    else:
        record, report = summarise(planned, list(unfinished.values()), rows), None
    variants = list(planned.experiment.variants)
    return Outcome(folder.root, variants, before.stages, rows, record, report)
