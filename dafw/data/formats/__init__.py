"""Recognising a data set from its path. Each format offers `splits(ref)`, empty if not its own."""

import re
from pathlib import Path
from typing import Literal

from dafw.config.data import DataRef
from dafw.data.formats import folder
from dafw.data.listing import Reader
from dafw.errors import UserError, abridge, suggest
from dafw.plugin.formats import FormatSpec
from dafw.plugin.registry import registry

Purpose = Literal["train", "test"]
_NAMES = {"train": ("train", "trainval"), "test": ("test", "val")}


def splits(ref: DataRef) -> dict[str, Reader]:
    """The parts of the data set, by name."""
    for path in (ref.path, ref.images):
        if path and not path.exists():
            raise UserError(f"{path}: there is no such file or folder.")
    for layout in (*(spec.splits for spec in _formats()), folder.splits):
        if found := layout(ref):
            return found
    raise UserError(
        f"{ref.path}: is not a kind of data that dafw reads. Give a COCO .json file, a YOLO "
        "data.yaml, a data set's folder, a folder of images, an image or a video."
    )


def seeded(ref: DataRef, seed: int) -> DataRef:
    """`ref` with `seed`, if its splits are drawn at random and it names no seed of its own."""
    drawn = ref.seed is None and any(f.draws_splits and f.splits(ref) for f in _formats())
    return ref.model_copy(update={"seed": seed}) if drawn else ref


def reader(ref: DataRef, purpose: Purpose, labels: bool) -> Reader:
    """The split that `ref` names, or else the one meant for `purpose`."""
    found = splits(ref)
    if ref.split is not None:
        if ref.split not in found:
            raise UserError(f"{ref.path}: has no split '{ref.split}'. {suggest(ref.split, found)}")
        return found[ref.split]
    fitting = _fitting(list(found), purpose)
    if not labels and not fitting and ref.path.is_dir() and not any(ref.path.glob("**/sequence.*")):
        # Which images a target has must not depend on which of them happen to have labels.
        plain = folder.splits(ref)
        found = plain if _fitting(list(plain), purpose) or len(found) == 1 else found
        fitting = _fitting(list(found), purpose)
    if len(fitting) == 1 or len(found) == 1:
        return found[(fitting or list(found))[0]]
    raise UserError(
        f"{ref.path}: holds the splits {abridge(found)}, and it is unclear which to {purpose} on. "
        "Give the path of one, or name it: {path: ..., split: NAME}."
    )


def _fitting(names: list[str], purpose: Purpose) -> list[str]:
    for word in _NAMES[purpose]:
        pattern = rf"(?<![a-z]){word}(ing|id|idation)?(set)?(?![a-z])"
        if matches := [name for name in names if re.search(pattern, Path(name).as_posix().lower())]:
            return matches
    return []


def _formats() -> list[FormatSpec]:
    specs = (registry().parse("format", {"type": name}) for name in registry().of_kind("format"))
    return sorted((s for s in specs if isinstance(s, FormatSpec)), key=lambda spec: spec.order)
