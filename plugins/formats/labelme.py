"""LabelMe's JSON."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any, Literal

from dafw.formats import Listing, Pairs, Reader, Source, around, holds, per_image, read_json, some
from dafw.plugin import FormatSpec


class LabelMe(FormatSpec):
    """LabelMe: a JSON file for each image. Polygons of one group and class are one object."""

    type: Literal["labelme_reader"] = "labelme_reader"
    title, order = "LabelMe", 80
    companions = r"/(labels|classes|class_names)\.txt$"

    def splits(self, source: Source) -> dict[str, Reader]:
        files = source.matching(r"\.json$")
        if not any(holds(file, '"shapes"', '"imagePath"') for file in some(files)):
            return {}
        files = [file for file in files if holds(file, '"shapes"')]
        pairs = Pairs(files, source.pictures(), lambda file: read_json(Path(file))["imagePath"])
        return per_image(source, pairs, _parse)


def _parse(listing: Listing, file: str) -> None:
    document = read_json(Path(file))
    listing.declare_size(document.get("imageWidth"), document.get("imageHeight"))
    objects: dict[tuple[int, Any], list[Any]] = defaultdict(list)
    for number, shape in enumerate(document["shapes"]):
        kind = shape.get("shape_type") or "polygon"
        if not (points := _outline(kind, shape["points"])):
            listing.left_out[kind] += 1
            continue
        grouped = kind != "rectangle" and shape.get("group_id") is not None
        objects[listing.label(shape["label"]), (shape["group_id"],) if grouped else number] += (
            points
        )
    for (label, _), points in objects.items():
        listing.add_box(around(points), label)


def _outline(kind: str, points: list[Any]) -> list[Any]:
    if kind == "circle":
        (x, y), radius = points[0], math.dist(*points)
        return [(x - radius, y - radius), (x + radius, y + radius)]
    if kind == "mask":  # its first and last pixel
        x1, y1, x2, y2 = around(points)
        return [(x1, y1), (x2 + 1, y2 + 1)]
    return [] if kind in ("point", "points", "line", "linestrip") else points
