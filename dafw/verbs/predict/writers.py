"""Prediction files that grow with each frame, and are whole whenever the run is killed."""

import json
import shutil
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from dafw.config.yaml import dump_yaml
from dafw.data.ledger import written_names
from dafw.data.predictions import as_coco
from dafw.data.sets import Category, ImageSet
from dafw.reporting.output import OutputFolder, check_file
from dafw.verbs.predict.frames import Found, inside

#: A file is brought up to date this often, or so seldom that it takes this share of the time.
SAVE_SECONDS, SAVE_SHARE = 1, 0.05

type Coco = dict[str, Any]


def frame_as_coco(found: Found, classes: Sequence[Category], earlier_boxes: int) -> Coco:
    """A COCO data set of this one frame, whose annotations' ids go on from the earlier ones."""
    names = np.array([found.name], object)
    image = ImageSet(names, np.array([found.size]), "", names, [found.id])
    coco = as_coco(image, classes, replace(found.boxes, image=found.boxes.image * 0))
    if found.frame is not None:
        coco["images"][0] |= {"frame": found.frame, "time": found.time}
    for annotation in coco["annotations"]:
        annotation["id"] += earlier_boxes
    return coco


class Writer(ABC):
    """Gathers text in nameless files, and copies it to `file` from time to time."""

    def __init__(self, file: Path) -> None:
        check_file(file)
        self._folder, self._name = OutputFolder(file.parent), file.name
        self._parts: dict[str, IO[bytes]] = {}
        self._ends: dict[str, int] = {}  # of the last frame that was added in full
        self._due = 0.0

    def add(self, found: Found, coco: Coco) -> None:
        self._add(found, coco)
        self._ends = {name: part.tell() for name, part in self._parts.items()}
        if time.monotonic() >= self._due:
            self._save(complete=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if self._ends:
                self._save(complete=error is None)
        finally:
            for part in self._parts.values():
                part.close()

    @abstractmethod
    def _add(self, found: Found, coco: Coco) -> None: ...

    @abstractmethod
    def _assemble(self, file: IO[bytes], complete: bool) -> None: ...

    def _append(self, part: str, text: str, separator: str = "") -> None:
        if part not in self._parts:
            self._folder.root.mkdir(parents=True, exist_ok=True)
            self._parts[part] = tempfile.TemporaryFile(prefix=".", dir=self._folder.root)  # noqa: SIM115
        if text:
            self._parts[part].write(
                ((separator if self._parts[part].tell() else "") + text).encode()
            )

    def _copy(self, part: str, file: IO[bytes]) -> None:
        self._parts[part].truncate(self._ends[part])
        self._parts[part].seek(0)
        shutil.copyfileobj(self._parts[part], file)

    def _save(self, complete: bool) -> None:
        started = time.monotonic()
        with self._folder.writing(self._name) as temporary, temporary.open("wb") as file:
            self._assemble(file, complete)
        self._due = started + max(SAVE_SECONDS, (time.monotonic() - started) / SAVE_SHARE)


class CocoWriter(Writer):
    def _add(self, found: Found, coco: Coco) -> None:
        self._info, self._categories = coco["info"], coco["categories"]
        for key in ("images", "annotations"):
            self._append(key, json.dumps(coco[key])[1:-1], ", ")

    def _assemble(self, file: IO[bytes], complete: bool) -> None:
        info = self._info if complete else self._info | {"unfinished": True}
        file.write(json.dumps({"info": info, "categories": self._categories})[:-1].encode())
        for key in self._parts:
            file.write(f', "{key}": ['.encode())
            self._copy(key, file)
            file.write(b"]")
        file.write(b"}")


class LinesWriter(Writer):
    def _add(self, found: Found, coco: Coco) -> None:
        names = {category["id"]: category["name"] for category in coco["categories"]}
        detections = [
            {"name": names[box["category_id"]]}
            | {key: box[key] for key in ("category_id", "score", "bbox")}
            for box in coco["annotations"]
        ]
        line = coco["images"][0] | {"frame": found.frame, "time": found.time}
        self._append("lines", json.dumps(line | {"detections": detections}) + "\n")

    def _assemble(self, file: IO[bytes], complete: bool) -> None:
        self._copy("lines", file)


class YoloWriter(LinesWriter):
    """A label file for each frame. YOLO has no place for scores and times, so lines hold those."""

    def __init__(self, root: Path, classes: Sequence[Category], listed: Sequence[Category]) -> None:
        """The classes that the data has `listed` keep their places."""
        OutputFolder(root).check(["classes.txt", "data.yaml"])
        super().__init__(root / "predictions.jsonl")
        self._earlier = [name for name in written_names(root) if name.startswith("labels/")]
        self._folder.check(self._earlier)
        keys = [category.key for category in listed]
        self._classes = [*listed, *(category for category in classes if category.key not in keys)]
        keys = [category.key for category in self._classes]
        self._places = [keys.index(category.key) for category in classes]

    def _add(self, found: Found, coco: Coco) -> None:
        if not self._ends:
            self._begin()
        boxes, sides = found.boxes, np.array(found.size[::-1])
        centres = boxes.xyxy[:, :2] + boxes.sides / 2
        rows = zip(boxes.label.tolist(), np.hstack([centres / sides, boxes.sides / sides]).tolist())
        lines = (f"{self._places[c]} {x:.6f} {y:.6f} {w:.6f} {h:.6f}\n" for c, (x, y, w, h) in rows)
        self._folder.write_text(self._label_name(found.name), "".join(lines))
        super()._add(found, coco)

    def _begin(self) -> None:
        root = self._folder.root
        for name in self._earlier:  # or those of other frames would pass for this run's
            (root / inside(name)).unlink(missing_ok=True)
        self._taken: set[str] = set()
        names = [" ".join(category.name.split()) for category in self._classes]
        self._folder.write_text("classes.txt", "".join(f"{name}\n" for name in names))
        self._folder.write_text("data.yaml", dump_yaml({"names": names}))

    def _label_name(self, image: str) -> str:
        path = inside(image.removeprefix("images/"))
        stem = str(path.with_suffix(""))
        # a.jpg and a.png cannot share a.txt.
        stem = str(path) if stem.casefold() in self._taken else stem
        self._taken.add(stem.casefold())
        return f"labels/{stem}.txt"
