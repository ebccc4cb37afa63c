"""COCO JSON."""

import re
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any, Literal

from dafw.formats import (
    Listing,
    Reader,
    Source,
    abridge,
    around,
    corners,
    holds,
    identity,
    read_json,
    turned,
)
from dafw.plugin import FormatSpec, UserError

from .coco_images import locate

_KEYS = '"images"', '"file_name"'


class Coco(FormatSpec):
    """COCO JSON, also as Roboflow, CVAT and Label Studio write it."""

    type: Literal["coco_reader"] = "coco_reader"
    title, order = "COCO", 50
    companions = r"/(captions|person_keypoints|panoptic|stuff|image_info)_[^/]*(\.json$|/)"

    def splits(self, source: Source) -> dict[str, Reader]:
        found = source.matching(r"\.json$")
        if source.path.is_file():
            files = [Path(f) for f in found if holds(f, '"file_name"') or holds(f, '"images"')]
        else:
            others = set(source.matching(self.companions))
            files = [Path(f) for f in found if f not in others and holds(f, *_KEYS)]
            files = [file for file in files if source.root in file.parents[:2]] or files
        names = [_split_name(file) for file in files]
        if len(set(names)) < len(names):
            names = [file.relative_to(source.root).with_suffix("").as_posix() for file in files]
        return {name: partial(_read, source, file) for name, file in zip(names, files)}


def _read(source: Source, file: Path, labels: bool) -> Listing:
    coco = read_json(file)
    for section in ("images", "annotations", "categories") if labels else ("images",):
        if not isinstance(coco, dict) or not isinstance(coco.get(section, []), list):
            raise UserError(f"{file}: is not a COCO data set: expected a list of '{section}'.")
    listing = Listing(file, has_labels=labels and "annotations" in coco)
    listing.use(file)
    rows = _read_images(listing, coco.get("images", []))
    with listing.reading(file, "an image's name"):
        listing.paths = locate(listing, source, _split_name(file))
    if listing.has_labels:
        _read_annotations(listing, coco["annotations"], rows, _read_categories(listing, coco))
    return listing


def _read_images(listing: Listing, images: list[Any]) -> dict[str, int]:
    """Returns the row of each image id."""
    keys, file = [], str(listing.origin)
    for number, image in enumerate(images, start=1):
        with listing.reading(file, f"image {number}"):
            key, name = identity(image["id"]), image["file_name"].strip()
            listing.add_image(name, name, file, image["id"])
            keys.append(key)
            listing.declare_size(image.get("width"), image.get("height"))
    rows = {key: row for row, key in enumerate(keys)}
    if len(rows) < len(keys):
        repeated = [key for key, count in Counter(keys).items() if count > 1]
        listing.complain(
            file, f"these image ids are each used more than once: {abridge(repeated)}."
        )
    return rows


def _read_categories(listing: Listing, coco: dict[str, Any]) -> dict[str, int]:
    """Returns the label of each category id."""
    found = []
    for number, category in enumerate(coco.get("categories", []), start=1):
        with listing.reading(listing.origin, f"category {number}"):
            found.append((identity(category["id"]), identity(category["name"]), category["id"]))
    # Roboflow adds a root category without boxes, which may be named like a real one.
    used = {str(item.get("category_id")) for item in coco["annotations"] if isinstance(item, dict)}
    ids = {name.casefold(): given for key, name, given in reversed(found) if key in used}
    labels: dict[str, int] = {}
    for key, name, given in found:
        with listing.reading(listing.origin, f"category {key}"):
            label = listing.label(name, given if key in used else ids.get(name.casefold(), given))
            if labels.setdefault(key, label) != label:
                listing.complain(listing.origin, f"category id {key} has two names.")
    return labels


def _read_annotations(
    listing: Listing, annotations: list[Any], rows: dict[str, int], labels: dict[str, int]
) -> None:
    absent: dict[str, dict[str, None]] = {"image": {}, "category": {}}
    masks = Counter[int]()
    for number, item in enumerate(annotations, start=1):
        try:  # `listing.reading` around each of millions would be slow
            image, category = identity(item["image_id"]), identity(item["category_id"])
            box, crowd = _box(item), _is_crowd(item)
        except Exception:
            with listing.reading(listing.origin, f"annotation {number}"):
                raise
            continue
        if image not in rows:
            absent["image"][image] = None
        elif category not in labels:
            absent["category"][category] = None
        else:
            if crowd and _is_brush_stroke(item):
                masks[labels[category]] += 1
                crowd = False
            listing.rows.append((rows[image], *box, labels[category], crowd))
    for kind, ids in absent.items():
        if ids:
            listing.complain(
                listing.origin, f"boxes name {kind} ids that it lacks: {abridge(ids)}."
            )
    if masks:
        names = abridge(listing.classes[label].name for label in masks)
        message = (
            f"{masks.total()} masks of {names} are marked as crowds, as CVAT marks all that is "
            "drawn with the brush. They are used as objects; set `ignore` on any real crowd."
        )
        listing.complain(listing.origin, message, fatal=False)


def _box(item: dict[str, Any]) -> tuple[float, float, float, float]:
    if (
        not item.get("bbox")
        and (polygons := item.get("segmentation"))
        and isinstance(polygons, list)
    ):
        return around(point for xys in polygons for point in zip(xys[::2], xys[1::2]))
    x1, y1, x2, y2 = box = corners(item["bbox"])
    if x2 < x1 or y2 < y1:  # drawn from another corner
        box = around([(x1, y1), (x2, y2)])
    # CVAT keeps the box as it was before it was turned.
    if isinstance(extras := item.get("attributes"), dict) and not item.get("segmentation"):
        return turned(box, float(extras.get("rotation") or 0))
    return box


def _is_crowd(item: dict[str, Any]) -> bool:
    flag = item.get("iscrowd") or item.get("ignore")
    return bool(flag and float({"true": 1, "false": 0}.get(str(flag).lower(), flag)))


def _is_brush_stroke(item: dict[str, Any]) -> bool:
    extras = item.get("attributes")
    by_cvat = isinstance(extras, dict) and "occluded" in extras and not extras.get("is_crowd")
    return by_cvat and isinstance(item.get("segmentation"), dict) and not item.get("ignore")


def _split_name(file: Path) -> str:
    name = re.sub(r"instances|annotations?|\.coco", "", file.stem, flags=re.IGNORECASE).strip("_-.")
    return name or file.parent.name
