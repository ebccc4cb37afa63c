"""YOLO, as Ultralytics or Darknet lays it out."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from dafw.formats import DataRef, Listing, Reader, find_files, read_text, read_yaml, split_folders
from dafw.plugin import FormatSpec, UserError

# Values further than this from 0..1 are pixels, not rounding or a box that overhangs.
MAX_OVERSHOOT = 1
_CLASS_FILES = ("classes.txt", "labels/classes.txt", "*.names", "*.labels")


@dataclass(frozen=True)
class _Layout:
    root: Path
    classes: dict[int, str]
    parts: dict[str, list[Path]]  # each split's image folders, or files that list images
    keypoints: bool = False


class Yolo(FormatSpec):
    """YOLO, as Ultralytics or Darknet lays it out."""

    type: Literal["yolo_reader"] = "yolo_reader"
    order = 70

    def splits(self, ref: DataRef) -> dict[str, Reader]:
        path = ref.path
        layout = _from_file(path) if path.is_file() else _from_folder(path)
        if layout is None and path.is_dir():
            layout = _part_of_larger(path)
        return {name: partial(_read, layout, name) for name in layout.parts} if layout else {}


def _from_file(file: Path) -> _Layout | None:
    if file.suffix.lower() in (".yaml", ".yml"):
        settings = read_yaml(file)
        classes = _named_classes(file, settings.get("names"))
    elif file.suffix == ".data":
        pairs = (line.partition("=") for line in read_text(file).splitlines())
        settings = {key.strip(): value.strip() for key, _, value in pairs}
        classes = _listed_classes(_find(settings.get("names", "obj.names"), [file.parent]))
    else:
        return None
    bases = [file.parent / str(settings.get("path") or ""), file.parent]
    parts = {
        name: [
            _find(str(entry), bases) for entry in (given if isinstance(given, list) else [given])
        ]
        for name in ("train", "val", "valid", "test")
        if (given := settings.get(name))
    }
    if not parts:
        raise UserError(f"{file}: names no images. Add a line such as 'train: images/train'.")
    # Exports name splits that they did not write.
    present = {name: part for name, part in parts.items() if any(map(Path.exists, part))}
    return _Layout(file.parent, classes, present or parts, "kpt_shape" in settings)


def _from_folder(folder: Path) -> _Layout | None:
    for file in [*sorted(folder.glob("[!.]*.y*ml")), *sorted(folder.glob("[!.]*.data"))]:
        if _names_classes(file) and (layout := _from_file(file)):
            return layout
    for pattern in _CLASS_FILES:
        for file in folder.glob(pattern):
            parts = split_folders(folder) or split_folders(folder / "images") or {"all": folder}
            if len(find_files(folder, (".txt",))) > (file.suffix == ".txt"):
                return _Layout(folder, _listed_classes(file), {n: [p] for n, p in parts.items()})
    return None


def _part_of_larger(folder: Path) -> _Layout | None:
    """`folder` may be one split of a data set whose data.yaml lies above it."""
    folder = folder.resolve()
    for file in (parent / "data.yaml" for parent in folder.parents[:2]):
        if _names_classes(file) and (layout := _from_file(file)):
            for name, part in layout.parts.items():
                if all(path.resolve().is_relative_to(folder) for path in part):
                    return _Layout(layout.root, layout.classes, {name: part}, layout.keypoints)
    return None


def _names_classes(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return bool(re.search(rb"(^|[\r\n])\W*names\W*[:=]", stream.read(100_000)))


def _named_classes(file: Path, names: Any) -> dict[int, str]:
    if isinstance(names, list):
        names = dict(enumerate(names))
    if not isinstance(names, dict) or not all(str(key).isdecimal() for key in names):
        raise UserError(f"{file}: expected the classes as 'names: [first, second, ...]'.")
    return {int(index): str(name).strip() for index, name in names.items()}


def _listed_classes(file: Path) -> dict[int, str]:
    return dict(enumerate(filter(None, map(str.strip, read_text(file).splitlines()))))


def _find(entry: str, bases: Sequence[Path]) -> Path:
    """Exports hold paths from another folder or machine: drop leading parts until one exists."""
    parts = PurePosixPath(entry.strip().replace("\\", "/")).parts
    # A wrong `../train` is Roboflow's habit, and must not find a neighbouring data set.
    inward = parts[1:] if parts[:1] == ("..",) else parts
    tails = [inward, parts, *(parts[start:] for start in range(1, len(parts)))]
    options = [Path(os.path.normpath(base.joinpath(*tail))) for tail in tails for base in bases]
    return next(filter(Path.exists, options), options[0])


def _read(layout: _Layout, split: str, labels: bool) -> Listing:
    listing = Listing(layout.root, relative=True)
    classes = {index: listing.label(name, index) for index, name in layout.classes.items()}
    for source in layout.parts[split]:
        if not source.exists():
            raise UserError(f"{source}: there is no such folder or list of images.")
        for image in find_files(source) if source.is_dir() else _listed_images(source, layout.root):
            file = _label_file(image)
            listing.add_image(image, label_file=str(file))
            if labels and file.is_file():
                _read_labels(listing, file, classes, layout.keypoints)
    return listing


def _listed_images(file: Path, root: Path) -> list[str]:
    lines = filter(str.strip, read_text(file).splitlines())
    return [str(_find(line, [file.parent, root])) for line in lines]


def _label_file(image: str) -> Path:
    beside = Path(image).with_suffix(".txt")
    head, found, tail = str(beside).rpartition("/images/")
    return Path(head, "labels", tail) if found and not beside.is_file() else beside


def _read_labels(listing: Listing, file: Path, classes: dict[int, int], keypoints: bool) -> None:
    try:
        lines = read_text(file).splitlines()
    except UserError as error:
        listing.complain(file, str(error).removeprefix(f"{file}: "))
        return
    rows: dict[tuple[int, tuple[float, ...]], None] = {}  # a set that keeps its order
    for number, line in enumerate(lines, start=1):
        if fields := line.partition("#")[0].split():
            try:
                rows[_parse_row(fields[:5] if keypoints else fields, classes)] = None
            except ValueError as error:
                listing.complain(f"{file}, line {number}", f"{error}.")
    for label, box in rows:
        listing.add_box(box, label)


def _parse_row(fields: list[str], classes: dict[int, int]) -> tuple[int, tuple[float, ...]]:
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
    if index not in classes:
        raise ValueError(f"class {index:g} is not among the {len(classes)} named, counting from 0")
    if not all(-MAX_OVERSHOOT < value < 1 + MAX_OVERSHOOT for value in values):
        raise ValueError("these look like pixels. Divide them by the image's width and height")
    if len(values) == 4:
        x, y, width, height = values
        return classes[int(index)], (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    xs, ys = values[::2], values[1::2]
    return classes[int(index)], (min(xs), min(ys), max(xs), max(ys))
