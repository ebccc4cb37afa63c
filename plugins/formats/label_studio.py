"""Label Studio's JSON and JSON-MIN."""

import math
import re
from functools import partial
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

from dafw.formats import (
    IMAGE_SUFFIXES,
    Listing,
    Reader,
    Source,
    around,
    head,
    holds,
    read_json,
    turned,
)
from dafw.plugin import FormatSpec, UserError

_NAMES = "rectanglelabels", "polygonlabels", "ellipselabels", "labels", "choices"
# Where its server keeps uploads and local files, and what signs a link.
_SERVER = re.compile(r"^.*/data/(upload/\d+/|local-files/?\?d=)|\?(?!d=).*$")


class LabelStudio(FormatSpec):
    """Label Studio's JSON and JSON-MIN: rectangles, polygons and ellipses."""

    type: Literal["label_studio_reader"] = "label_studio_reader"
    title, order = "Label Studio", 70

    def splits(self, source: Source) -> dict[str, Reader]:
        files = [Path(file) for file in source.matching(r"\.json$") if _is_export(file)]
        names = [str(file.relative_to(source.root).with_suffix("")) for file in files]
        return {name: partial(_read, source, file) for name, file in zip(names, files)}


def _is_export(file: str) -> bool:
    marks = ('"original_width"',), ('"data"', '"annotations"', '"result"')
    return head(file).lstrip().startswith(b"[") and any(holds(file, *words) for words in marks)


def _read(source: Source, file: Path, labels: bool) -> Listing:
    pictures = source.pictures()
    listing = Listing(file, relative=True, searched=pictures.searched)
    listing.use(file)
    tasks = {}  # JSON-MIN repeats a task for each of its annotations
    for number, task in enumerate(read_json(file), start=1):
        with listing.reading(file, f"task {number}"):
            tasks[_image_name(task.get("data", task))] = number, task
    for name, (number, task) in tasks.items():
        with listing.reading(file, f"task {number}"):
            image = pictures.find(name, file.parent)
            listing.add_image(image, image.removeprefix(f"{source.root}/"), str(file))
            if not labels:
                continue
            if (regions := _regions(task)) is None:
                listing.mark_unlabelled()
            for region in regions or ():
                _add(listing, region)
    return listing


def _image_name(data: dict[str, Any]) -> str:
    texts = [_SERVER.sub("", value) for value in data.values() if isinstance(value, str)]
    names = [text for text in texts if text.lower().endswith(IMAGE_SUFFIXES)]
    if len(names) > 1 and isinstance(data.get("image"), str):
        names = [_SERVER.sub("", data["image"])]
    if len(names) != 1:
        raise ValueError(f"it names {len(names)} images, and only tasks of one image are read")
    folder, slash, name = names[0].replace("%5C", "/").replace("%2F", "/").rpartition("/")
    return unquote(folder) + slash + name


def _regions(task: dict[str, Any]) -> list[dict[str, Any]] | None:
    """The values of the task's annotation: its ground truth, or the latest. None if it has none."""
    if "data" not in task:
        lists = [value for value in task.values() if isinstance(value, list)]
        regions = [item for found in lists for item in found if isinstance(item, dict)]
        return regions if regions or task.get("annotation_id") else None
    done = [
        a
        for a in task.get("annotations", task.get("completions", []))
        if not a.get("was_cancelled")
    ]
    if not done:
        return None
    best = max(
        reversed(done), key=lambda a: (bool(a.get("ground_truth")), a.get("updated_at") or "")
    )
    merged: dict[Any, dict[str, Any]] = {}  # a shape and its class may be results with one id
    for number, result in enumerate(best["result"]):
        if result.get("type") != "relation":
            merged.setdefault(result.get("id", number), {}).update(result, **result["value"])
    return list(merged.values())


def _add(listing: Listing, region: dict[str, Any]) -> None:
    if "rle" in region:
        raise UserError(f"{listing.origin}: holds brush masks, which are not read. Draw boxes.")
    if not (region.keys() & {"points", "height", "radiusX"}):
        listing.left_out[region.get("type", "other")] += 1
        return
    if not (names := next(filter(None, map(region.get, _NAMES)), None)):
        raise ValueError("a region has no label")
    if "points" in region:
        box = around((x / 100, y / 100) for x, y in region["points"])
    else:
        box = _turned_shape(region)
    for name in names if isinstance(names, list) else [names]:
        listing.add_box(box, listing.label(name))


def _turned_shape(region: dict[str, Any]) -> tuple[float, float, float, float]:
    """Values are percentages, but the turn about (x, y) is one of pixels."""
    degrees, oval = region.get("rotation") or 0, "radiusX" in region
    aspect = region["original_width"] / region["original_height"] if degrees else 1
    x, y = region["x"] * aspect, region["y"]
    if oval:
        across, down = region["radiusX"] * aspect, region["radiusY"]
    else:
        across, down = region["width"] * aspect / 2, region["height"] / 2
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        x, y = x + across * cos - down * sin, y + across * sin + down * cos
    x1, y1, x2, y2 = turned((x - across, y - down, x + across, y + down), degrees, oval)
    return x1 / aspect / 100, y1 / 100, x2 / aspect / 100, y2 / 100
