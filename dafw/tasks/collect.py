"""Copies what a plan's stages made from the cache into the output folder."""

from typing import Any

from dafw.cache import SUMMARY, Cache
from dafw.config.experiment import Experiment
from dafw.config.recipe import Recipe
from dafw.config.yaml import dump_yaml
from dafw.data.predictions import as_coco, with_ids_of
from dafw.files import read_json
from dafw.journal import with_names
from dafw.pipeline.artifacts import MODEL, PICTURE, read_boxes
from dafw.pipeline.local import events_name
from dafw.pipeline.plan import Plan
from dafw.pipeline.trial import Step, Trial
from dafw.reporting.drawing import SHOWN_SCORE
from dafw.reporting.mistakes import SHEETS
from dafw.reporting.output import OutputFolder
from dafw.reporting.record import StageRecord, TrialRecord
from dafw.reporting.table import main_metric
from dafw.reporting.tensorboard import EVENTS, EventFile
from dafw.settings import Settings
from dafw.tasks.detection.assessment import Assessment, Preview, Score
from dafw.tasks.detection.kinds import Label, TrainDetector, Translate

CONFIG = "config.yaml"


def file_names(trial: Trial) -> list[str]:
    """Those that `collect_trial` may write."""
    names = [f"{trial.name}/{name}" for name in (MODEL, CONFIG)]
    for step in trial.steps:
        namers = _boxes_name, _confident_name, _picture_name
        names += filter(None, (name(trial, step) for name in namers))
        names += _mistake_names(trial, step).values()
    return names


def collect_trial(plan: Plan, trial: Trial, out: OutputFolder) -> TrialRecord:
    model = f"{trial.name}/{MODEL}"
    if trial.model:
        out.copy(model, Cache().folder(trial.model) / MODEL)
    config = resolved_config(plan.experiment, trial.family, trial.recipe, trial.seed)
    out.write_text(f"{trial.name}/{CONFIG}", config)
    stages = [_collect_step(plan, trial, step, out) for step in trial.steps]
    _write_events(trial, stages, out)
    return trial.record(
        stages=stages, label_free=trial.label_free(), model_digest=out.written_digest(model)
    )


def resolved_config(
    experiment: Experiment, variant: str, recipe: Settings, seed: int | None = None
) -> str:
    """An experiment file that runs this variant alone, with every default written out."""
    comparison = experiment.comparison
    task = (
        {"ap_method": comparison.ap_method}
        if isinstance(recipe, Recipe)
        else {"task": comparison.task}
    )
    own = {"seeds": comparison.seeds if seed is None else [seed], "variants": {variant: {}}}
    return dump_yaml(task | recipe.model_dump(mode="json") | own)


def _collect_step(plan: Plan, trial: Trial, step: Step, out: OutputFolder) -> StageRecord:
    stage, cache = step.stage, Cache()
    folder = cache.folder(stage.key)
    summary = read_json(folder / SUMMARY)
    picture = _picture_name(trial, step) if (folder / PICTURE).exists() else None
    if picture:
        out.copy(picture, folder / PICTURE)
    mistakes = {
        k: v for k, v in _mistake_names(trial, step).items() if (folder / f"{k}.jpg").exists()
    }
    for kind, name in mistakes.items():
        out.copy(name, folder / f"{kind}.jpg")
    if isinstance(stage, Label | Score | Preview):
        if isinstance(stage, Score):
            truth = plan.inputs.labelled_set(stage.truth)
            images, classes = truth.images, with_ids_of(stage.classes, truth.classes)
        else:
            images, classes = plan.inputs.image_set(stage.images), stage.classes
        boxes = read_boxes(folder if isinstance(stage, Label) else cache.folder(stage.detections))
        out.write_json(str(_boxes_name(trial, step)), as_coco(images, classes, boxes))
        if final := _confident_name(trial, step):
            out.write_json(final, as_coco(images, classes, boxes[boxes.score >= SHOWN_SCORE]))
    details: dict[str, Any] = {k: v for k, v in summary.items() if k in StageRecord.model_fields}
    details["curves"] = {with_names(tag, trial.domains): v for tag, v in summary["curves"].items()}
    if summary.get("gap"):
        details["gap"] = summary["gap"] | {"domains": step.compared}
    warning = step.warning()
    identity = {"kind": stage.kind, "key": stage.key, "title": step.title, "domain": step.domain}
    return StageRecord(**identity | details, picture=picture, mistakes=mistakes, warning=warning)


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


def _mistake_names(trial: Trial, step: Step) -> dict[str, str]:
    kinds = SHEETS if isinstance(step.stage, Score) else ()
    return {kind: f"{trial.name}/pictures/{kind}_{step.domain}.jpg" for kind in kinds}


def _stem(step: Step) -> str:
    return "_".join(filter(None, (step.title.replace(" ", ""), step.domain)))


def _write_events(trial: Trial, stages: list[StageRecord], out: OutputFolder) -> None:
    """Cached and shared stages wrote no live curves here, so all are written from the record."""
    for step, stage in zip(trial.steps, stages):
        if stage.curves:
            with EventFile(out.root / EVENTS / events_name(trial, step)) as events:
                for tag, points in stage.curves.items():
                    for point in points:
                        events.scalar(tag, *point)
    with EventFile(out.root / EVENTS / trial.name) as events:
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
