"""Copies what a plan's stages made from the cache into the output folder."""

from typing import Any

from dafw.cache import SUMMARY, Cache
from dafw.config.recipe import Recipe
from dafw.config.yaml import dump_yaml
from dafw.data.predictions import as_coco, with_ids_of
from dafw.files import read_json
from dafw.journal import with_names
from dafw.pipeline.artifacts import MODEL, PICTURE, read_boxes
from dafw.pipeline.local import events_folder
from dafw.pipeline.plan import Plan
from dafw.pipeline.trial import Step, Trial
from dafw.reporting.drawing import SHOWN_SCORE
from dafw.reporting.output import OutputFolder
from dafw.reporting.record import RESULTS, RUN, Row, RunRecord, StageRecord, TrialRecord
from dafw.reporting.table import main_metric
from dafw.reporting.tensorboard import EventFile
from dafw.tasks.detection.assessment import Assessment, Preview, Score
from dafw.tasks.detection.kinds import Label, TrainDetector, Translate

PAGE = "report.html"
BEST = "best.yaml"


def check_output(plan: Plan, out: OutputFolder) -> None:
    """Refuse now, not after hours of training, if a result would replace a foreign file."""
    names = [RESULTS, RUN, PAGE, *([BEST] if plan.experiment.comparison.search else [])]
    for trial in plan.trials:
        names += [f"{trial.name}/{name}" for name in (MODEL, "config.yaml")]
        for step in trial.steps:
            names += filter(
                None, (name(trial, step) for name in (_boxes_name, _confident_name, _picture_name))
            )
    out.check(names)


def collect_trial(plan: Plan, trial: Trial, out: OutputFolder) -> TrialRecord:
    if trial.model:
        out.copy(f"{trial.name}/{MODEL}", Cache().folder(trial.model) / MODEL)
    out.write_text(f"{trial.name}/config.yaml", resolved_config(trial, [trial.seed]))
    stages = [_collect_step(plan, trial, step, out) for step in trial.steps]
    _write_events(trial, stages, out)
    estimate = read_json(Cache().folder(trial.estimate) / SUMMARY) if trial.estimate else {}
    return TrialRecord(
        variant=trial.variant,
        seed=trial.seed,
        stages=stages,
        oracle=trial.oracle,
        label_free=estimate.get("label_free"),
    )


def resolved_config(trial: Trial, seeds: list[int]) -> str:
    """An experiment file that runs this variant alone, with every default written out."""
    recipe = trial.recipe.model_dump(mode="json")
    task = {} if isinstance(trial.recipe, Recipe) else {"task": "classification"}
    variants: dict[str, Any] = {trial.variant.partition(",")[0]: {}}
    return dump_yaml(task | recipe | {"seeds": seeds, "variants": variants})


def write_record(out: OutputFolder, record: RunRecord, rows: list[Row]) -> None:
    out.write_text(RUN, record.model_dump_json(exclude_defaults=True))
    out.write_json(RESULTS, rows, indent=1)


def _collect_step(plan: Plan, trial: Trial, step: Step, out: OutputFolder) -> StageRecord:
    stage, cache = step.stage, Cache()
    folder = cache.folder(stage.key)
    summary = read_json(folder / SUMMARY)
    picture = _picture_name(trial, step) if (folder / PICTURE).exists() else None
    if picture:
        out.copy(picture, folder / PICTURE)
    if isinstance(stage, Label | Score | Preview):
        if isinstance(stage, Score):
            truth = plan.inputs.labelled_set(stage.truth)
            images, classes = truth.images, with_ids_of(stage.classes, truth.classes)
        else:
            images, classes = plan.inputs.image_set(stage.images), stage.classes
        boxes = read_boxes(folder if isinstance(stage, Label) else cache.folder(stage.detections))
        out.write_json(str(_boxes_name(trial, step)), as_coco(images, classes, boxes))
        if name := _confident_name(trial, step):
            out.write_json(name, as_coco(images, classes, boxes[boxes.score >= SHOWN_SCORE]))
    details: dict[str, Any] = {k: v for k, v in summary.items() if k in StageRecord.model_fields}
    details["curves"] = {with_names(tag, trial.domains): v for tag, v in summary["curves"].items()}
    if summary.get("gap"):
        details["gap"] = summary["gap"] | {"domains": step.compared}
    warning = step.warning()
    identity = {"kind": stage.kind, "key": stage.key, "title": step.title, "domain": step.domain}
    return StageRecord(**identity | details, picture=picture, warning=warning)


def _boxes_name(trial: Trial, step: Step) -> str | None:
    if isinstance(step.stage, Label):
        return f"{trial.name}/pseudo_labels/{_stem(step)}.json"
    assessed = isinstance(step.stage, Score | Preview)
    return f"{trial.name}/predictions/{step.domain}.json" if assessed else None


def _confident_name(trial: Trial, step: Step) -> str | None:
    unscored = isinstance(step.stage, Preview)
    return f"{trial.name}/pseudo_labels/final_{step.domain}.json" if unscored else None


def _picture_name(trial: Trial, step: Step) -> str | None:
    shown = isinstance(step.stage, Translate | TrainDetector | Label | Assessment)
    return f"{trial.name}/pictures/{_stem(step)}.jpg" if shown else None


def _stem(step: Step) -> str:
    return "_".join(filter(None, (step.title.replace(" ", ""), step.domain)))


def _write_events(trial: Trial, stages: list[StageRecord], out: OutputFolder) -> None:
    """Cached and shared stages wrote no live curves here, so all are written from the record."""
    for step, stage in zip(trial.steps, stages):
        if stage.curves:
            with EventFile(out.root / events_folder(trial, step)) as events:
                for tag, points in stage.curves.items():
                    for point in points:
                        events.scalar(tag, *point)
    with EventFile(out.root / "tensorboard" / trial.name) as events:
        for stage in stages:
            number = int(stage.title.rpartition(" ")[2]) if stage.kind == "label" else 0
            if stage.picture:
                tag = "/".join(filter(None, (stage.kind, stage.domain)))
                events.picture(tag, number, (out.root / stage.picture).read_bytes())
            if stage.kind == "label":
                for name, count in {"all": sum(stage.counts.values()), **stage.counts}.items():
                    events.scalar(f"pseudo_labels/{stage.domain}/{name}", number, count)
        for row in trial.rows():
            events.scalar(f"{main_metric([row])}/{row['domain']}", 0, row[main_metric([row])])
