"""Running one stage. `run` and `sweep` both come through `execute`."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from pydantic import ImportString, SerializeAsAny, TypeAdapter

from dafw.cache import SUMMARY, Cache
from dafw.config.recipe import Runtime
from dafw.errors import UserError
from dafw.files import write_json
from dafw.journal import Journal
from dafw.pipeline.stage import Key, Stage, Workshop
from dafw.reporting.tensorboard import EventFile
from dafw.settings import Settings


class Job(Settings):
    """A stage, and all about its run that does not affect the result. Travels as JSON."""

    stage: SerializeAsAny[Stage]
    stage_class: ImportString
    key: Key
    runtime: Runtime
    domains: list[str]
    tensorboard: Path | None

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        stage_class = TypeAdapter(ImportString).validate_python(fields["stage_class"])
        return cls.model_validate(fields | {"stage": stage_class.model_validate(fields["stage"])})


def execute(
    job: Job,
    progress: Callable[[int, int], None] = lambda done, total: None,
    work: Callable[[Workshop], dict[str, Any]] | None = None,
) -> None:
    """Put the stage's result into the cache, unless it is there. `work` replaces its `run`."""
    if job.stage.key != job.key:
        raise UserError(
            "This process has other code or weight files than the one that planned the work. "
            "Install the same dafw and plugins on every machine, and run again."
        )
    cache = Cache()

    def fill(folder: Path) -> None:
        started = time.monotonic()
        with journal_of(job) as journal:
            journal.progress = progress
            summary = (work or job.stage.run)(Workshop(folder, cache, job.runtime, journal))
        summary = {"curves": journal.curves} | summary
        write_json(folder / SUMMARY, summary | {"seconds": round(time.monotonic() - started, 1)})

    cache.produce(job.key, fill, job.stage.parents())


@contextmanager
def journal_of(job: Job) -> Iterator[Journal]:
    if job.tensorboard is None:
        yield Journal(job.domains)
        return
    with EventFile(job.tensorboard) as events:
        yield Journal(job.domains, plot=events.scalar)
