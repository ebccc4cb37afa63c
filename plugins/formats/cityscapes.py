"""Cityscapes and Foggy Cityscapes: the boxes around the polygons in `gtFine`."""

from functools import partial
from pathlib import Path
from typing import Literal

from dafw.formats import DataRef, Listing, Reader, describe_fault, find_files, read_json
from dafw.plugin import FormatSpec

CLASSES = ("person", "rider", "car", "truck", "bus", "train", "motorcycle", "bicycle")


class Cityscapes(FormatSpec):
    """Cityscapes and Foggy Cityscapes: the boxes around the polygons in `gtFine`."""

    type: Literal["cityscapes_reader"] = "cityscapes_reader"
    order = 20

    def splits(self, ref: DataRef) -> dict[str, Reader]:
        polygons, images = ref.path / "gtFine", ref.images or ref.path / "leftImg8bit"
        # The labels of `test` are not public, and its files hold no objects.
        names = [
            name for name in ("train", "val") if polygons.is_dir() and (images / name).is_dir()
        ]
        return {name: partial(_read, images / name, polygons / name) for name in names}


def _read(images: Path, polygons: Path, labels: bool) -> Listing:
    listing = Listing(images)
    classes = {name: listing.label(name) for name in CLASSES}
    for image in map(Path, find_files(images)):
        frame = image.name.partition("_leftImg8bit")[0]
        file = polygons / image.parent.name / f"{frame}_gtFine_polygons.json"
        listing.add_image(str(image), label_file=str(file))
        try:
            for item in read_json(file)["objects"] if labels else ():
                name = item["label"].removesuffix("group")
                if name in classes and not item.get("deleted"):
                    xs, ys = zip(*item["polygon"])
                    box = min(xs), min(ys), max(xs) + 1, max(ys) + 1
                    listing.add_box(box, classes[name], crowd=name != item["label"])
        except (KeyError, TypeError, ValueError) as error:
            listing.complain(file, f"an object {describe_fault(error)}")
    return listing
