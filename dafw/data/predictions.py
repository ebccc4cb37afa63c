"""Detections as COCO files: writing them, and reading them back against a labelled set."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from dafw.data.boxes import Boxes
from dafw.data.classes import relabel, rename, unmatched_rules, used_classes
from dafw.data.formats.coco import DESCRIPTION, corners, describe_fault, identity
from dafw.data.sets import Category, ImageSet, LabelledSet
from dafw.data.video import SUFFIXES as VIDEO_SUFFIXES
from dafw.errors import UserError, abridge
from dafw.files import read_json

log = logging.getLogger("dafw")
#: Folders that tools put images into, and whose names say nothing of where these come from.
PLAIN_FOLDERS = {"", ".", "..", "data", "frames", "image", "images", "img", "imgs", "jpegimages"}


def as_coco(images: ImageSet, classes: Sequence[Category], boxes: Boxes) -> dict[str, Any]:
    """A COCO data set with scores, under the user's own image and category ids."""
    ids = _distinct_ids(classes)
    xywh = np.hstack([boxes.xyxy[:, :2], boxes.sides]).round(2)
    columns = (boxes.image, xywh, boxes.label, boxes.crowd, boxes.score)
    return {
        "info": {"description": DESCRIPTION},
        "images": [
            {"id": image_id, "file_name": name, "width": width, "height": height}
            for image_id, name, (height, width) in zip(
                images.ids, images.names.tolist(), images.sizes.tolist()
            )
        ],
        "categories": [{"id": id_, "name": category.name} for id_, category in zip(ids, classes)],
        "annotations": [
            {
                "id": number,
                "image_id": images.ids[image],
                "category_id": ids[label],
                "bbox": box,
                "area": round(box[2] * box[3], 2),
                "iscrowd": int(crowd),
                "score": score,
            }
            for number, (image, box, label, crowd, score) in enumerate(
                zip(*(column.tolist() for column in columns)), start=1
            )
        ],
    }


def with_ids_of(classes: Sequence[Category], theirs: Sequence[Category]) -> list[Category]:
    """`classes` under the ids that a data set gives to the same names; new ids for the others."""
    ids = {category.key: category.id for category in theirs}
    free = max((c.id for c in theirs if isinstance(c.id, int)), default=0) + 1
    renumbered = [Category(ids.get(c.key, free + i), c.name) for i, c in enumerate(classes)]
    return renumbered if theirs else list(classes)


def read_predictions(
    file: Path,
    truth: LabelledSet,
    listed: Sequence[Category],
    names: Mapping[str, str | None],
    *,
    all_rules_apply: bool = False,
) -> Boxes:
    """The detections in a COCO data set or results list, on the images and classes of `truth`.

    `listed` holds the truth's categories before `names` renamed them.
    """
    document = read_json(file)
    document = {"annotations": document} if isinstance(document, list) else document
    try:
        rows = _image_rows(file, document.get("images"), truth.images)
        categories = [Category(c["id"], str(c["name"])) for c in document.get("categories", [])]
        categories = categories or list(listed)
        labels = {identity(category.id): label for label, category in enumerate(categories)}
        found = document["annotations"]
        for kind, known in (("image", rows), ("category", labels)):
            if unknown := {identity(item[f"{kind}_id"]) for item in found} - known.keys():
                raise UserError(f"{file}: names unknown {kind} ids: {abridge(sorted(unknown))}.")
        boxes = Boxes.of(
            [rows[identity(item["image_id"])] for item in found],
            [corners(item["bbox"]) for item in found],
            [labels[identity(item["category_id"])] for item in found],
            score=[float(item.get("score", 1)) for item in found],
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(
            f"{file}: is not COCO detections: an entry {describe_fault(error)}"
        ) from None
    if not (np.isfinite(boxes.xyxy).all() and np.isfinite(boxes.score).all()):
        raise UserError(f"{file}: holds boxes or scores that are not finite numbers.")
    if all_rules_apply and (
        idle := unmatched_rules(names, [c.name for c in (*categories, *listed)])
    ):
        raise UserError(" ".join(idle))
    classes, boxes = rename(categories, boxes[boxes.image >= 0], names)
    _require_same_classes(file, classes, truth)
    boxes = relabel(boxes, [category.name for category in classes], truth.classes)
    # The truth was repaired in the same way, so a copy of it still scores 1.
    boxes = boxes.clipped(truth.images.sizes)
    return boxes[(boxes.sides > 0).all(axis=1)]


def _distinct_ids(classes: Sequence[Category]) -> list[int | str]:
    ids = [category.id for category in classes]
    return ids if len(set(ids)) == len(ids) else list(range(1, len(ids) + 1))


def _image_rows(file: Path, listed: list[Any] | None, images: ImageSet) -> dict[str, int]:
    """The truth's row for each image id of the predictions; -1 where the truth lacks the image."""
    if not listed or not all("file_name" in image for image in listed):
        return {identity(image_id): row for row, image_id in enumerate(images.ids)}
    true_names = [name.replace("\\", "/") for name in images.names.tolist()]
    by_name = {name: row for row, name in enumerate(true_names)}
    by_base: dict[str, list[int]] = defaultdict(list)
    places: list[list[str]] = []
    for row, (path, name) in enumerate(zip(images.paths.tolist(), true_names)):
        # A frame's path leads into the cache, so its name counts first.
        own, above = name.split("/")[::-1], path.split("/")[::-1]
        places.append(own + above[len(own) :])
        by_base[own[0]].append(row)

    def row_of(name: str) -> int:
        if name in by_name:
            return by_name[name]
        # The two files may count from different folders, so the longest common ending decides.
        parts = name.split("/")[::-1]
        lengths = {
            row: _common(parts, places[row])
            for row in by_base[parts[0]]
            if not _of_other_footage(name, true_names[row], places[row])
        }
        longest = max(lengths.values(), default=0)
        best = [row for row, length in lengths.items() if length == longest]
        if len(best) > 1:
            raise UserError(f"{file}: '{name}' could be any of {abridge(images.names[best])}.")
        return best[0] if best else -1

    rows = {
        identity(image["id"]): row_of(image["file_name"].replace("\\", "/")) for image in listed
    }
    matched = [row for row in rows.values() if row >= 0]
    if len(rows) < len(listed) or len(set(matched)) < len(matched):
        raise UserError(
            f"{file}: repeats an image or an image id, or holds images of other splits."
        )
    if not matched:
        raise UserError(
            f"{file}: is about other images ({listed[0]['file_name']}, ...) "
            f"than the truth ({images.names[0]}, ...), such as another camera's."
        )
    _require_same_sizes(file, listed, rows, images)
    if extra := len(rows) - len(matched):
        log.warning(f"{file}: {extra} of its images are not in the truth, and are left out.")
    if absent := len(images) - len(matched):
        log.warning(f"{file}: lacks {absent} images of the truth; their objects count as missed.")
    return rows


def _common(first: list[str], second: list[str]) -> int:
    return next(
        (i for i, (a, b) in enumerate(zip(first, second)) if a != b), min(len(first), len(second))
    )


def _of_other_footage(name: str, true_name: str, true_place: Sequence[str]) -> bool:
    """Whether both names say where the image is from, as `door.mp4/7.jpg` does, and disagree."""
    ours, theirs = _origins(name.split("/")[:-1]), _origins(true_name.split("/")[:-1])
    return bool(ours and theirs) and ours[-1] not in _origins(true_place[1:])


def _origins(folders: Sequence[str]) -> list[str]:
    names = (normalize("NFC", folder).casefold() for folder in folders)
    stems = (name.rpartition(".")[0] if name.endswith(VIDEO_SUFFIXES) else name for name in names)
    return [stem for stem in stems if stem not in PLAIN_FOLDERS]


def _require_same_sizes(
    file: Path, listed: Sequence[Any], rows: Mapping[str, int], images: ImageSet
) -> None:
    for image in listed:
        row = rows[identity(image["id"])]
        height, width = (int(float(image.get(side) or 0)) for side in ("height", "width"))
        true = images.sizes[row].tolist()
        # Either way round: a tool may declare the size before the image is turned upright.
        if row >= 0 and 0 not in (height, width, *true) and sorted(true) != sorted((height, width)):
            raise UserError(
                f"{file}: is about other images than the truth, such as another camera's, or "
                f"resized ones: its {image['file_name']} has {width}×{height} pixels, and the "
                f"truth's has {true[1]}×{true[0]}."
            )


def _require_same_classes(file: Path, predicted: Sequence[Category], truth: LabelledSet) -> None:
    true = used_classes(truth)
    missed = {c.key for c in true} - {c.key for c in predicted}
    if missed and {c.key for c in predicted} - {c.key for c in truth.classes}:
        raise UserError(
            f"{file}: has the classes {abridge((c.name for c in predicted), 40)}, but the truth "
            f"has {abridge((c.name for c in true), 40)}. Rename or merge with --class OLD=NEW, "
            "or drop with --class OLD=."
        )
