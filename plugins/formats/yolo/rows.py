"""YOLO's label files, and the names of their classes."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from dafw.formats import Listing, around, head, identity, read_json, read_text
from dafw.plugin import UserError

# Values further than this from 0..1 are pixels, not rounding or a box that overhangs.
MAX_OVERSHOOT = 1
CLASS_FILES = r"/(classes\.txt|labels\.txt|[^/]*\.names|[^/]*\.labels)$"
_ROW = re.compile(rb"\s*(#.*\s*)*\d+(\.0*)?([ \t]+[-+\d.,e]+){4,}[ \t]*([\r\n#]|\Z)")
_LIST = re.compile(rb"\s*[^\r\n]*\.[A-Za-z]{3,4}\s*([\r\n]|\Z)")  # of images


@dataclass
class Rows:
    #: The classes by their numbers, for each file that names them. With none, they are numbered.
    classes: dict[Path, dict[int, str]] = field(default_factory=dict)
    keypoints: bool = False

    @classmethod
    def near(cls, files: Iterable[str]) -> Self:
        return cls({file: listed_classes(file) for file in map(Path, files)})

    @staticmethod
    def named_in(folder: Path) -> list[Path]:
        return [
            file for file in sorted(folder.glob("[!.]*")) if re.search(CLASS_FILES, str(file), re.I)
        ]

    def start(self, root: Path, used: Sequence[Path] = ()) -> Listing:
        listing = Listing(root, relative=True)
        listing.use(*used, *self.classes, *(file.with_name("notes.json") for file in self.classes))
        for file, classes in self.classes.items():
            with listing.reading(file):
                for index, name in classes.items():
                    listing.label(name, index)
        return listing

    def parse(self, listing: Listing, file: str) -> None:
        classes = self._classes_for(file)
        rows: dict[tuple[int, tuple[float, ...]], None] = {}  # a set that keeps its order
        for number, line in enumerate(read_text(Path(file)).splitlines(), start=1):
            if fields := line.partition("#")[0].split():
                try:
                    rows[_parse_row(fields[:5] if self.keypoints else fields, classes)] = None
                except ValueError as error:
                    listing.complain(f"{file}, line {number}", f"{error}.")
        for index, box in rows:
            listing.add_box(box, listing.label(classes.get(index, str(index)), index))

    def _classes_for(self, file: str) -> dict[int, str]:
        """LabelImg writes the names into each folder, in an order of its own."""
        if len(self.classes) < 2:
            return next(iter(self.classes.values()), {})
        ranks = {f: (len(os.path.commonpath([f, file])), -len(f.parts)) for f in self.classes}
        return self.classes[max(ranks, key=ranks.__getitem__)]


def listed_classes(file: Path) -> dict[int, str]:
    names = list(filter(None, map(str.strip, read_text(file).splitlines())))
    if not (notes := file.with_name("notes.json")).is_file():
        return dict(enumerate(names))
    try:  # Label Studio's rows have the ids in here, which may be set by hand
        found = read_json(notes)["categories"]
        classes = {int(identity(item["id"])): identity(item["name"]) for item in found}
    except KeyError, TypeError, ValueError:
        raise UserError(
            f"{notes}: expected Label Studio's categories, with ids and names."
        ) from None
    return classes if set(classes.values()) == set(names) else dict(enumerate(names))


def label_files(files: Iterable[str]) -> list[str]:
    """The text files, but for class names, documents and lists of images."""
    others = re.compile(rf"{CLASS_FILES}|/(readme|licen[cs]e)[^/]*$", re.IGNORECASE)
    lists = re.compile(r"/\w*(train|val|test|default)\w*\.txt$", re.IGNORECASE)
    found = (f for f in files if f.lower().endswith(".txt") and not others.search(f))
    return [file for file in found if not (lists.search(file) and _LIST.match(head(file)))]


def has_rows(file: str) -> bool:
    return bool(_ROW.match(head(file)))


def is_label(file: str) -> bool:
    return has_rows(file) or not head(file).strip()


def _parse_row(fields: list[str], classes: dict[int, str]) -> tuple[int, tuple[float, ...]]:
    try:
        index, *values = map(float, fields)
    except ValueError:
        values = []
    if len(values) == 5:  # the last is a confidence
        values = values[:4]
    if len(values) < 4 or len(values) % 2:
        raise ValueError(
            f"expected 'class x y width height' or a polygon, not {' '.join(fields)!r:.60}"
        )
    if index not in classes and (classes or not index.is_integer() or index < 0):
        raise ValueError(f"class {index:g} is not among the {len(classes)} named, counting from 0")
    if not all(-MAX_OVERSHOOT < value < 1 + MAX_OVERSHOOT for value in values):
        raise ValueError("these look like pixels. Divide them by the image's width and height")
    if len(values) == 4:
        x, y, width, height = values
        return int(index), (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    return int(index), around(zip(values[::2], values[1::2]))
