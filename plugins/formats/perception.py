"""What Unity Perception wrote before SOLO."""

from functools import partial
from pathlib import Path
from typing import Literal

from dafw.formats import Listing, Reader, Source, by_split, corners, holds, read_json
from dafw.plugin import FormatSpec

_BOX = "x", "y", "width", "height"


class Perception(FormatSpec):
    """Unity Perception before SOLO: the 2D boxes in `Dataset*/captures_*.json`."""

    type: Literal["perception_reader"] = "perception_reader"
    title, order = "Unity Perception", 70
    companions = (
        r"/((Semantic|Instance)Segmentation|Logs)[^/]*/"
        r"|/(\w+_definitions|metrics_\d+|egos|sensors|metadata)\.json$"
    )

    def splits(self, source: Source) -> dict[str, Reader]:
        files = [f for f in source.matching(r"/captures_\d+\.json$") if holds(f, '"captures"')]
        parts = by_split(files, source.root) if files else {}
        return {name: partial(_read, source, *part) for name, part in parts.items()}


def _read(source: Source, root: Path, files: list[str], labels: bool) -> Listing:
    listing = Listing(root)
    listing.use(*files)
    elsewhere = source.pictures() if source.ref.images else None
    for file in files:
        run = Path(file).parents[1]
        with listing.reading(file, "a capture"):
            for capture in read_json(Path(file))["captures"]:
                if not (name := capture["filename"]):  # a sensor that took no picture
                    continue
                name = name.replace("\\", "/")
                image = elsewhere.find(name, run) if elsewhere else str(run / name)
                listing.add_image(image, label_file=file)
                for annotation in capture.get("annotations") or () if labels else ():
                    for value in annotation.get("values") or ():
                        if "width" in value or "x" in value:
                            label = listing.label(value["label_name"], value.get("label_id"))
                            listing.add_box(corners([value[key] for key in _BOX]), label)
    return listing
