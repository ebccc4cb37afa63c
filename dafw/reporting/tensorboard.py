"""TensorBoard event files, written without importing torch."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

PATTERN = "events.out.tfevents.*.dafw"
EVENTS = "tensorboard"
#: Curves go here as they happen, so that a run that fails leaves the earlier result's alone.
RUNNING = f"{EVENTS}/_running"


def remove_others(out: Path, names: Iterable[str]) -> None:
    """Remove dafw's event files under `out` but those `names`, and the folders left empty."""
    for file in {*(out / EVENTS).rglob(PATTERN)} - {out / name for name in names}:
        file.unlink(missing_ok=True)
        with suppress(OSError):
            for folder in file.relative_to(out).parents[:-1]:
                (out / folder).rmdir()


class EventFile:
    """Takes the place of the one that dafw wrote to the folder before."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for older in folder.glob(PATTERN):
            older.unlink(missing_ok=True)
        # A running TensorBoard picks up a file only if its name sorts later.
        self._records = RecordWriter(
            (folder / PATTERN.replace("*", str(time.time_ns()))).open("wb")
        )
        self._write(Event(file_version="brain.Event:2"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._records.close()

    def scalar(self, tag: str, step: int, value: float) -> None:
        self._summarise(step, Summary.Value(tag=tag, simple_value=value))

    def picture(self, tag: str, step: int, encoded: bytes) -> None:
        image = Summary.Image(colorspace=3, encoded_image_string=encoded)
        self._summarise(step, Summary.Value(tag=tag, image=image))

    def _summarise(self, step: int, value: Summary.Value) -> None:
        self._write(Event(step=step, summary=Summary(value=[value])))

    def _write(self, event: Event) -> None:
        event.wall_time = time.time()
        self._records.write(event.SerializeToString())
        self._records.flush()
