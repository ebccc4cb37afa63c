"""Running one stage. `run` and `sweep` both come through `execute`."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field

from dafw.cache import SUMMARY, Cache
from dafw.config.base import Settings
from dafw.config.schema import Runtime
from dafw.errors import UserError
from dafw.files import write_json
from dafw.journal import Journal
from dafw.reporting.tensorboard import EventFile
from dafw.stages.classification.kinds import ClassificationStage
from dafw.stages.detection.kinds import DetectionStage
from dafw.stages.stage import Key

AnyStage = DetectionStage | ClassificationStage


class Job(Settings):
    """A stage, and all about its run that does not affect the result. Travels as JSON."""

    stage: Annotated[AnyStage, Field(discriminator="kind")]
    key: Key
    runtime: Runtime
    domains: list[str]
    tensorboard: Path | None

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls.model_validate(json.loads(text))


@dataclass(frozen=True)
class Workshop:
    """What a stage works with."""

    folder: Path  # for its results
    cache: Cache  # with its parents' results
    runtime: Runtime
    journal: Journal
    rank: int = 0
    world_size: int = 1


#: Does a stage's work. What it returns goes into the stage's summary.
Work = Callable[[Any, Workshop], dict[str, Any]]


def execute(
    job: Job,
    progress: Callable[[int, int], None] = lambda done, total: None,
    work: Work | None = None,
) -> None:
    """Put the stage's result into the cache, unless it is there."""
    if job.stage.key != job.key:
        raise UserError(
            "This process has other code or weight files than the one that planned the work. "
            "Install the same dafw and plugins on every machine, and run again."
        )
    cache = Cache()

    def fill(folder: Path) -> None:
        started = time.monotonic()
        do = work or getattr(import_module(f"dafw.stages.{job.stage.module}"), job.stage.kind)
        with journal_of(job) as journal:
            journal.progress = progress
            summary = do(job.stage, Workshop(folder, cache, job.runtime, journal))
        summary = {"curves": journal.curves} | summary
        write_json(folder / SUMMARY, summary | {"seconds": round(time.monotonic() - started, 1)})

    cache.produce(job.key, fill, list(job.stage.parents()))


@contextmanager
def journal_of(job: Job) -> Iterator[Journal]:
    if job.tensorboard is None:
        yield Journal(job.domains)
        return
    with EventFile(job.tensorboard) as events:
        yield Journal(job.domains, plot=events.scalar)
