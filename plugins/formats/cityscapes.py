"""Cityscapes and Foggy Cityscapes."""

from functools import partial
from pathlib import Path
from typing import Literal

from dafw.formats import IMAGE_SUFFIXES, Listing, Reader, Source, around, find_files, read_json
from dafw.plugin import FormatSpec

CLASSES = ("person", "rider", "car", "truck", "bus", "train", "motorcycle", "bicycle")


class Cityscapes(FormatSpec):
    """Cityscapes and Foggy Cityscapes: the boxes around the polygons in `gtFine`."""

    type: Literal["cityscapes_reader"] = "cityscapes_reader"
    title, order = "Cityscapes", 20
    # The labels of `test` are not public, and its files hold no objects.
    companions = r"/(gtFine|gtCoarse|leftImg8bit_\w+|leftImg8bit/test|rightImg8bit|disparity)/"

    def splits(self, source: Source) -> dict[str, Reader]:
        if not (files := source.matching(r"/gtFine/[^/]+/[^/]+/[^/]+$")):
            return {}
        polygons = Path(files[0]).parents[2]
        images = source.ref.images or polygons.parent / "leftImg8bit"
        names = [name for name in ("train", "val") if (images / name).is_dir()]
        return {name: partial(_read, images / name, polygons / name) for name in names}


def _read(images: Path, polygons: Path, labels: bool) -> Listing:
    listing = Listing(images)
    classes = {name: listing.label(name) for name in CLASSES}
    for image in map(Path, find_files(images, IMAGE_SUFFIXES)):
        frame = image.name.partition("_leftImg8bit")[0]
        file = polygons / image.parent.name / f"{frame}_gtFine_polygons.json"
        listing.add_image(str(image), label_file=str(file))
        with listing.reading(file, "an object"):
            for item in read_json(file)["objects"] if labels else ():
                name = item["label"].removesuffix("group")
                if name in classes and not item.get("deleted"):
                    x1, y1, x2, y2 = around(item["polygon"])
                    listing.add_box((x1, y1, x2 + 1, y2 + 1), classes[name], name != item["label"])
    return listing
