"""Unity Perception's SOLO format."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from dafw.formats import Listing, Reader, Source, corners, open_image, read_json
from dafw.plugin import FormatSpec


class Solo(FormatSpec):
    """Unity Perception's SOLO: its 2D boxes, or else the boxes around its instance masks."""

    type: Literal["solo_reader"] = "solo_reader"
    title, order = "Unity SOLO", 10
    companions = r"/step\d+\.[^/.]+\.[^/]+\.\w+$|/(\w+_definitions|metadata)\.json$"

    def splits(self, source: Source) -> dict[str, Reader]:
        runs: dict[Path, list[Path]] = defaultdict(list)
        for file in map(Path, source.matching(r"/step\d+\.frame_data\.json$")):
            runs[file.parents[1]].append(file)
        return {
            str(run.relative_to(source.root)) if source.root in run.parents else run.name: partial(
                _read, run, files
            )
            for run, files in runs.items()
        }


def _read(root: Path, files: list[Path], labels: bool) -> Listing:
    listing = Listing(root)
    listing.use(*files)
    for file in files:
        with listing.reading(file, "a capture"):
            for capture in read_json(file).get("captures", []):
                if capture["@type"].endswith("RGBCamera") and capture.get("filename"):
                    listing.add_image(str(file.parent / capture["filename"]), label_file=str(file))
                    listing.declare_size(*capture.get("dimension", (0, 0)))
                    if labels:
                        _add_boxes(listing, file.parent, capture.get("annotations", []))
    if labels and not listing.rows:
        message = "has neither 2D boxes nor instance masks. Record it with a BoundingBox2DLabeler."
        listing.complain(root, message, fatal=False)
    return listing


def _add_boxes(listing: Listing, folder: Path, annotations: list[dict[str, Any]]) -> None:
    boxes = [item for item in annotations if item["@type"].endswith("BoundingBox2DAnnotation")]
    for box in (box for item in boxes for box in item.get("values", [])):
        label = listing.label(str(box["labelName"]), box.get("labelId"))
        listing.add_box(corners([*box["origin"], *box["dimension"]]), label)
    for item in () if boxes else annotations:
        if item["@type"].endswith("InstanceSegmentationAnnotation") and item.get("instances"):
            _add_masks(listing, folder / item["filename"], item["instances"])


def _add_masks(listing: Listing, file: Path, instances: list[dict[str, Any]]) -> None:
    listing.use(file)
    try:
        with open_image(file) as image:
            colours = np.asarray(image.convert("RGBA")).view("<u4")[..., 0] & 0xFFFFFF  # [H, W]
    except (OSError, SyntaxError) as error:
        raise ValueError(f"its mask cannot be read: {error}") from None
    for instance in instances:
        mask = colours == int.from_bytes(bytes(instance["color"][:3]), "little")
        xs, ys = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
        if len(xs):
            label = listing.label(str(instance["labelName"]), instance.get("labelId"))
            listing.add_box((xs[0], ys[0], xs[-1] + 1, ys[-1] + 1), label)
