"""Running a plan's stages one after another in this process."""

import logging
import time
from pathlib import Path

from dafw.cache import Cache
from dafw.pipeline.job import Job, execute
from dafw.pipeline.trial import Step, Trial
from dafw.reporting.tensorboard import RUNNING
from dafw.reporting.terminal import duration, progress_bar, say

log = logging.getLogger("dafw")


def make_job(trial: Trial, step: Step, out: Path) -> Job:
    events = out.absolute() / RUNNING / events_name(trial, step)
    return Job(
        stage=step.stage,
        stage_class=type(step.stage),
        key=step.stage.key,
        runtime=trial.recipe.runtime,
        domains=trial.domains,
        tensorboard=events if step.stage.has_curves else None,
    )


def events_name(trial: Trial, step: Step) -> str:
    return f"{trial.name}/{step.title.replace(' ', '_')}"


def run_trial(trial: Trial, out: Path, place: str = "") -> None:
    cache = Cache()
    for step in trial.steps:
        stage = step.stage
        title = f"{place}{trial.name}: {step.title}" + (f", {step.domain}" if step.domain else "")
        cached, started = cache.has(stage.key), time.monotonic()
        with progress_bar(title) as progress:
            execute(make_job(trial, step, out), progress)
        if stage.lengthy:
            say(f"{title} ({'cached' if cached else duration(time.monotonic() - started)})")
        if warning := step.warning():
            log.warning(f"{trial.name}: {warning}")
