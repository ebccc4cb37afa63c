"""Running a plan's stages one after another in this process."""

import logging
import time
from pathlib import Path

from dafw.cache import SUMMARY, Cache
from dafw.files import read_json
from dafw.stages.classification.kinds import Encode
from dafw.stages.detection.kinds import FitTranslator, Label, TrainDetector, Translate
from dafw.stages.job import Job, execute
from dafw.stages.trial import Step, Trial
from dafw.terminal import duration, progress_bar, say

log = logging.getLogger("dafw")


def make_job(trial: Trial, step: Step, out: Path) -> Job:
    has_curves = isinstance(step.stage, TrainDetector | FitTranslator)
    return Job(
        stage=step.stage,
        key=step.stage.key,
        runtime=trial.recipe.runtime,
        domains=trial.domains,
        tensorboard=out.absolute() / events_folder(trial, step) if has_curves else None,
    )


def events_folder(trial: Trial, step: Step) -> str:
    return f"tensorboard/{trial.name}/{step.title.replace(' ', '_')}"


def run_trial(trial: Trial, out: Path, place: str = "") -> None:
    cache = Cache()
    for step in trial.steps:
        stage, title = step.stage, f"{place}{trial.name}: {step.title}"
        cached, started = cache.has(stage.key), time.monotonic()
        with progress_bar(title) as progress:
            execute(make_job(trial, step, out), progress)
        if isinstance(stage, TrainDetector | FitTranslator | Translate | Encode):
            say(f"{title} ({'cached' if cached else duration(time.monotonic() - started)})")
        if warning := empty_round_warning(step, read_json(cache.folder(stage.key) / SUMMARY)):
            log.warning(f"{trial.name}: {warning}")


def empty_round_warning(step: Step, summary: dict) -> str | None:
    if not isinstance(step.stage, Label) or summary["images_with_boxes"]:
        return None
    return (
        f"{step.title} has no pseudo-label for {step.domain}, so it learns nothing from that "
        f"camera's objects. The best score was {summary['best_score']:.2f}: lower the threshold, "
        "or train for longer."
    )
