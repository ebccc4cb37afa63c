"""Running one stage. `run` and `sweep` both come through `execute`."""

import json
import platform
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from pydantic import ImportString, SerializeAsAny, TypeAdapter

from dafw.cache import SUMMARY, Cache, holding
from dafw.config.recipe import Runtime
from dafw.errors import UserError
from dafw.files import read_json, write_json
from dafw.journal import Journal
from dafw.pipeline.memory import OUT_OF_MEMORY, is_out_of_memory
from dafw.pipeline.stage import Key, Stage, Workshop
from dafw.reporting.tensorboard import EventFile
from dafw.settings import Settings

Watch = Callable[[Mapping[str, float]], None]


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


@holding()
def execute(
    job: Job,
    progress: Callable[[int, int], None] = lambda done, total: None,
    work: Callable[[Workshop], dict[str, Any]] | None = None,
    watch: Watch | None = None,
) -> None:
    """Put the stage's result into the cache, unless it is there. `work` replaces its `run`.

    `watch` gets the values of its curves, step by step, whether they are made now or were before.
    """
    if job.stage.key != job.key:
        raise UserError(
            "This process has other code or weight files than the one that planned the work. "
            "Install the same dafw and plugins on every machine, and run again."
        )
    cache, ran = Cache(), False

    def fill(folder: Path) -> None:
        nonlocal ran
        ran, started = True, time.monotonic()
        with journal_of(job) as journal:
            journal.progress, journal.watch = progress, watch or journal.watch
            summary = (work or job.stage.run)(Workshop(folder, cache, job.runtime, journal))
        summary = {"curves": journal.curves, "made_with": made_with(job.runtime)} | summary
        write_json(folder / SUMMARY, summary | {"seconds": round(time.monotonic() - started, 1)})

    try:
        folder = cache.produce(job.key, fill, job.stage.parents())
    except Exception as error:
        if is_out_of_memory(error):
            raise UserError(OUT_OF_MEMORY) from None
        raise
    if watch and not ran:
        Journal(watch=watch).restore(read_json(folder / SUMMARY)["curves"])


def made_with(runtime: Runtime) -> dict[str, str]:
    """Kept with each stage, since a cached one may come from another torch or machine."""
    if not (torch := sys.modules.get("torch")):
        return {}
    if runtime.device != "cpu" and torch.cuda.is_initialized():
        device = torch.cuda.get_device_name(None if runtime.device == "auto" else runtime.device)
    else:
        device = f"{platform.machine()} CPU, threads: {torch.get_num_threads()}"
    return {"torch": str(torch.__version__), "device": device}


@contextmanager
def journal_of(job: Job) -> Iterator[Journal]:
    if job.tensorboard is None:
        yield Journal(job.domains)
        return
    with EventFile(job.tensorboard) as events:
        yield Journal(job.domains, plot=events.scalar)
