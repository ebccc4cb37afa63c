"""COCO JSON."""

import mmap
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

from dafw.formats import (
    DataRef,
    Listing,
    Reader,
    abridge,
    corners,
    describe_fault,
    identity,
    read_json,
)
from dafw.plugin import FormatSpec, UserError

_NAME_FORMS: tuple[Callable[[str], str], ...] = (
    lambda name: name,
    lambda name: name.partition("images/")[2] or name,
    lambda name: name.rpartition("/")[2],
)
_SAMPLED_NAMES = 200


class Coco(FormatSpec):
    """COCO JSON."""

    type: Literal["coco_reader"] = "coco_reader"
    order = 80

    def splits(self, ref: DataRef) -> dict[str, Reader]:
        if ref.path.is_file():
            files = [ref.path] if ref.path.suffix.lower() == ".json" else []
        else:
            near = [*ref.path.glob("[!.]*.json"), *ref.path.glob("[!.]*/[!.]*.json")]
            files = [file for file in sorted(near) if _looks_like_coco(file)]
        names = [_split_name(file) for file in files]
        if len(set(names)) < len(names):
            names = [file.relative_to(ref.path).with_suffix("").as_posix() for file in files]
        return {name: partial(_read, file, ref.images) for name, file in zip(names, files)}


def _read(file: Path, image_folder: Path | None, labels: bool) -> Listing:
    coco = read_json(file)
    for section in ("images", "annotations", "categories") if labels else ("images",):
        if not isinstance(coco, dict) or not isinstance(coco.get(section, []), list):
            raise UserError(f"{file}: is not a COCO data set: expected a list of '{section}'.")
    listing = Listing(file, has_labels=labels and "annotations" in coco)
    rows = _read_images(listing, coco.get("images", []))
    listing.paths = _locate(listing, image_folder)
    if listing.has_labels:
        _read_annotations(listing, coco["annotations"], rows, _read_categories(listing, coco))
    return listing


def _read_images(listing: Listing, images: list[Any]) -> dict[str, int]:
    """Returns the row of each image id."""
    keys, file = [], str(listing.origin)
    for number, image in enumerate(images):
        try:
            size = int(float(image.get("height") or 0)), int(float(image.get("width") or 0))
            key, name = identity(image["id"]), image["file_name"].strip()
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            listing.complain(file, f"image {number + 1} {describe_fault(error)}")
            continue
        listing.add_image(name, name, size, file, image["id"])
        keys.append(key)
    rows = {key: row for row, key in enumerate(keys)}
    if len(rows) < len(keys):
        repeated = [key for key, count in Counter(keys).items() if count > 1]
        listing.complain(
            file, f"these image ids are each used more than once: {abridge(repeated)}."
        )
    return rows


def _read_categories(listing: Listing, coco: dict[str, Any]) -> dict[str, int]:
    """Returns the label of each category id."""
    labels: dict[str, int] = {}
    for number, category in enumerate(coco.get("categories", [])):
        try:
            label = listing.label(identity(category["name"]), category["id"])
            if labels.setdefault(identity(category["id"]), label) != label:
                listing.complain(listing.origin, f"category id {category['id']} has two names.")
        except (KeyError, TypeError) as error:
            listing.complain(listing.origin, f"category {number + 1} {describe_fault(error)}")
    return labels


def _read_annotations(
    listing: Listing, annotations: list[Any], rows: dict[str, int], labels: dict[str, int]
) -> None:
    absent: dict[str, dict[str, None]] = {"image": {}, "category": {}}
    for number, annotation in enumerate(annotations):
        try:
            image, category = identity(annotation["image_id"]), identity(annotation["category_id"])
            box = corners(annotation["bbox"])
            crowd = annotation.get("iscrowd") or annotation.get("ignore") or 0
            crowd = bool(float({"true": 1, "false": 0}.get(str(crowd).lower(), crowd)))
        except (KeyError, TypeError, ValueError) as error:
            listing.complain(listing.origin, f"annotation {number + 1} {describe_fault(error)}")
            continue
        if image not in rows:
            absent["image"][image] = None
        elif category not in labels:
            absent["category"][category] = None
        else:
            listing.rows.append((rows[image], *box, labels[category], crowd))
    for kind, ids in absent.items():
        if ids:
            listing.complain(
                listing.origin, f"boxes name {kind} ids that it lacks: {abridge(ids)}."
            )


def _locate(listing: Listing, image_folder: Path | None) -> list[str]:
    """The images' paths: in the likely folder, and form of name, that finds the most of them."""
    names = [name.replace("\\", "/") for name in listing.names]
    sample = names[:: len(names) // _SAMPLED_NAMES + 1]
    folders = [
        str(f) for f in ([image_folder] if image_folder else _likely_folders(listing.origin))
    ]

    def join(folder: str, name: str) -> str:
        return name if name.startswith("/") else f"{folder}/{name}"

    def found(folder: str, forms: Sequence[Callable[[str], str]], name: str) -> str | None:
        return next(filter(os.path.isfile, (join(folder, form(name)) for form in forms)), None)

    for form in _NAME_FORMS:
        for folder in folders:
            if all(found(folder, [form], name) for name in sample):
                return [join(folder, form(name)) for name in names]
    hits = {f: sum(bool(found(f, _NAME_FORMS, name)) for name in sample) for f in folders}
    best = max(hits, key=hits.__getitem__)
    if not hits[best]:
        listing.searched = folders
        return [join(best, name) for name in names]
    # A bare name may belong to another image, so it is tried only if no folder in the name exists.
    return [
        found(best, _NAME_FORMS[: 2 if Path(best, name).parent.is_dir() else 3], name)
        or join(best, name)
        for name in names
    ]


def _likely_folders(file: Path) -> list[Path]:
    here, above = file.parent, file.resolve().parent.parent
    named = dict.fromkeys([file.stem, _split_name(file)])
    folders = [
        *(base / name for base in (here, here / "images") for name in named),
        here,
        here / "images",
        here / "data",
        *(base / name for base in (above / "images", above) for name in named),
        above / "images",
        above,
    ]
    return list(dict.fromkeys(folders))


def _split_name(file: Path) -> str:
    name = re.sub(r"instances|annotations?|\.coco", "", file.stem, flags=re.IGNORECASE).strip("_-.")
    return name or file.parent.name


def _looks_like_coco(file: Path) -> bool:
    if file.name.startswith(("captions_", "person_keypoints_")) or not file.stat().st_size:
        return False
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as text:
        return text.find(b'"file_name"') >= 0
