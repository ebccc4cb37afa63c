"""Unity Perception's SOLO format."""

from functools import partial
from pathlib import Path
from typing import Any, Literal

from dafw.formats import DataRef, Listing, Reader, describe_fault, read_json
from dafw.plugin import FormatSpec


class Solo(FormatSpec):
    """Unity Perception's SOLO format."""

    type: Literal["solo_reader"] = "solo_reader"
    order = 10

    def splits(self, ref: DataRef) -> dict[str, Reader]:
        roots = [ref.path, *sorted(ref.path.glob("solo*/"))] if ref.path.is_dir() else []
        return {root.name: partial(_read, root) for root in roots if any(root.glob("sequence.*/"))}


def _read(root: Path, labels: bool) -> Listing:
    listing = Listing(root)
    for file in sorted(root.glob("sequence.*/step*.frame_data.json")):
        try:
            for capture in read_json(file).get("captures", []):
                if capture["@type"].endswith("RGBCamera") and capture.get("filename"):
                    width, height = map(int, capture.get("dimension", (0, 0)))
                    image = str(file.parent / capture["filename"])
                    listing.add_image(image, size=(height, width), label_file=str(file))
                    if labels:
                        _add_boxes(listing, capture.get("annotations", []))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            listing.complain(file, f"a capture {describe_fault(error)}")
    return listing


def _add_boxes(listing: Listing, annotations: list[dict[str, Any]]) -> None:
    for annotation in annotations:
        if annotation["@type"].endswith("BoundingBox2DAnnotation"):
            for box in annotation.get("values", []):
                x, y, width, height = map(float, [*box["origin"], *box["dimension"]])
                label = listing.label(str(box["labelName"]), box.get("labelId"))
                listing.add_box((x, y, x + width, y + height), label)
