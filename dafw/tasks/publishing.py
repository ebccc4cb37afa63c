"""Making an output folder hold one result: this run's, whole, or else the one before."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import entry_points, version
from pathlib import Path
from typing import Any

from dafw.errors import UserError
from dafw.files import file_digest
from dafw.pipeline.artifacts import MODEL
from dafw.pipeline.plan import Plan
from dafw.reporting import exports, tensorboard
from dafw.reporting.best import choose_bests
from dafw.reporting.marks import marked
from dafw.reporting.output import OutputFolder
from dafw.reporting.page import PAGE, render_page
from dafw.reporting.record import FORMAT, RESULTS, RUN, Row, RunRecord, TrialRecord, read_record
from dafw.reporting.table import main_metric, metric_name, results_table
from dafw.reporting.verdict import verdicts
from dafw.tasks import collect
from dafw.tasks.planning import plan

BEST = "best.yaml"
#: The command line prints all verdicts itself, and turns this off.
verdict_log = logging.getLogger("dafw.verdicts")

#: More files of a result, by name. Each is asked for at the end: a file to copy, or a text.
Extras = Mapping[str, Callable[[], Path | str]]


def check_output(planned: Plan, out: OutputFolder, extras: Iterable[str] = ()) -> None:
    """Refuse now, not after hours of training, if the result would replace what it must not."""
    names = {RESULTS, RUN, PAGE, exports.CSV, exports.LATEX, *extras}
    if planned.experiment.comparison.search:
        names |= {BEST, *(_best_name(trial.family) for trial in planned.trials)}
    names.update(name for trial in planned.trials for name in collect.file_names(trial))
    read = _inputs(planned)
    for name in sorted(names):
        if (out.root / name).resolve() in read:
            raise UserError(
                f"{out.root / name}: is an input of this run, and its result would replace it. "
                "Choose another output folder."
            )
    out.check(sorted(names))


def publish(
    planned: Plan, out: OutputFolder, unfinished: Mapping[str, TrialRecord], extras: Extras
) -> RunRecord:
    """Write the trials' files, the tables and the report, in place of the earlier result."""
    carried, rows = _still_valid(planned, out)
    finished = [trial for trial in planned.trials if trial.name not in unfinished]
    rows += [row for trial in finished for row in trial.rows()]
    read = _inputs(planned) | {file.resolve() for file in planned.experiment.files}
    folders = {f"{trial.variant}/seed{trial.seed}" for trial in carried}

    def keep(name: str) -> bool:
        file = out.root / name
        return (
            "/".join(name.removeprefix("tensorboard/").split("/")[:2]) in folders
            or file.resolve() in read
            or (name == MODEL and file_digest(file) in {t.model_digest for t in record.trials})
        )

    with out.publishing(keep) as draft:
        trials = [
            unfinished.get(trial.name) or collect.collect_trial(planned, trial, draft)
            for trial in planned.trials
        ]
        record = summarise(planned, [*carried, *trials], rows)
        _write_bests(planned, record, draft)
        for name, make in extras.items():
            made = make()
            draft.copy(name, made) if isinstance(made, Path) else draft.write_text(name, made)
        draft.write_text(RUN, record.model_dump_json(exclude_defaults=True))
        draft.write_json(RESULTS, rows, indent=1)
        if rows:
            table = results_table(rows, main_metric(rows), record.published)
            draft.write_text(exports.CSV, exports.as_csv(rows))
            draft.write_text(exports.LATEX, exports.as_latex(table, metric_name(rows)))
        draft.write_text(PAGE, render_page([draft.root, out.root], record, rows))
    tensorboard.remove_others(out.root, out.result_names())
    for verdict in record.verdicts:
        if verdict.is_bad_news:
            verdict_log.warning(verdict.line)
    return record


def summarise(planned: Plan, trials: list[TrialRecord], rows: list[Row]) -> RunRecord:
    comparison = planned.experiment.comparison
    bests = choose_bests(rows, trials, comparison.search.objective) if comparison.search else []
    oracles = {trial.variant for trial in trials if trial.oracle}
    record = RunRecord(
        format=FORMAT,
        title=comparison.title or planned.experiment.name,
        demonstration=any(trial.demonstration for trial in planned.trials),
        published=comparison.published,
        best=next((best for best in bests if best.variant not in oracles), None),
        bests=bests,
        versions=_versions(),
        trials=trials,
    )
    record.verdicts = verdicts(record, rows)
    return record


def _still_valid(planned: Plan, out: OutputFolder) -> tuple[list[TrialRecord], list[Row]]:
    """The folder's trials that `--only` skips, if running them would make just the same stages."""
    experiment, valid = planned.experiment, {}
    if not experiment.skipped:
        return [], []
    try:
        earlier, rows = read_record(out.root)
    except UserError:
        return [], []
    for old in earlier.trials:
        if old.family in experiment.skipped and old.seed in experiment.comparison.seeds:
            seeds = experiment.comparison.model_copy(update={"seeds": [old.seed]})
            alone = replace(experiment, comparison=seeds, variants={}, origins={})
            with suppress(UserError, KeyError):  # its data is gone, or the search's keys changed
                alone.add(str(old.family), old.point)
                (trial,) = plan(alone, planned.inputs).trials
                if [(step.stage.key, step.domain) for step in trial.steps] == [
                    (stage.key, stage.domain) for stage in old.stages
                ]:
                    valid[old.variant, old.seed] = old
    return list(valid.values()), [row for row in rows if (row["variant"], row["seed"]) in valid]


def _write_bests(planned: Plan, record: RunRecord, draft: OutputFolder) -> None:
    experiment, trials = planned.experiment, {trial.variant: trial for trial in record.trials}
    for best in record.bests:
        trial = trials[best.variant]
        recipe = experiment.variants.get(best.variant)
        recipe = recipe or experiment.recipe_at(best.family, trial.point)[1]
        title = marked(best.variant, trial.oracle, trial.labelled_cameras)
        config = collect.resolved_config(experiment, best.family, recipe)
        for name in (_best_name(best.family), *([BEST] if best == record.best else [])):
            draft.write_text(name, f"# {title} ({best.basis})\n{config}")


def _best_name(family: str) -> str:
    return f"best-{family}.yaml"


def _inputs(planned: Plan) -> set[Path]:
    recipes = [recipe.model_dump() for recipe in planned.experiment.variants.values()]
    return {path.resolve() for path in set(_paths(recipes))}


def _paths(value: Any) -> Iterator[Path]:
    if isinstance(value, Path) or (isinstance(value, str) and value.endswith(".safetensors")):
        yield Path(value)
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths(item)


def _versions() -> dict[str, str]:
    """Of dafw and the packages that hold plugins. Each stage notes the torch that it ran on."""
    plugins = {p.dist.name: p.dist.version for p in entry_points(group="dafw") if p.dist}
    return {"dafw": version("dafw"), **plugins}
