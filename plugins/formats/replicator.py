"""Omniverse Replicator's BasicWriter.

One camera writes `rgb_0000.png`. Several write `CAMERA/rgb/rgb_0000.png`, or
`rgb/CAMERA_rgb_0000.png`; the files of the other annotators are named alike.
"""

import io
import re
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import Literal

import numpy as np

from dafw.formats import Listing, Reader, Source, abridge, by_split, read_bytes, read_json
from dafw.plugin import FormatSpec

MAX_ARRAY_BYTES = 16 * 2**20
_FRAME = r"(\d+(?:_\d+)*)"
_ANNOTATORS = (
    r"bounding_box_\w+|\w+_segmentation\w*|distance_to_\w+|normals|motion_vectors|occlusion"
    r"|camera_params|pointcloud\w*|skeleton\w*"
)
_FILE = re.compile(rf"([^/]*?)(rgb|bounding_box_2d_(?:tight|loose))_{_FRAME}\.\w+")


class Replicator(FormatSpec):
    """Omniverse Replicator's BasicWriter, with one camera or several: tight boxes, else loose."""

    type: Literal["replicator_reader"] = "replicator_reader"
    title, order = "Replicator", 70
    companions = rf"({_ANNOTATORS})_{_FRAME}\.\w+$|/metadata\.txt$"

    def splits(self, source: Source) -> dict[str, Reader]:
        arrays = source.matching(rf"bounding_box_2d_(tight|loose)_{_FRAME}\.npy$")
        if not (arrays or source.matching(r"_segmentation_(labels|mapping)_[\d_]+\.json$")):
            return {}
        images = [f for f in source.media(self.companions) if _FILE.fullmatch(Path(f).name)]
        parts = by_split(images + arrays, source.root)
        return {name: partial(_read, *part) for name, part in parts.items()}


def _read(root: Path, files: list[str], labels: bool) -> Listing:
    listing = Listing(root)
    # In order, so that tight boxes replace loose ones.
    arrays = {_frame(file): file for file in sorted(files) if file.endswith(".npy")}
    for image in (file for file in files if not file.endswith(".npy")):
        file = arrays.pop(_frame(image), "")
        listing.add_image(image, label_file=file)
        if not file:
            listing.mark_unlabelled()
        elif labels:
            with listing.reading(file):
                _add_boxes(listing, Path(file))
    if arrays and labels:
        names = abridge(Path(file).name for file in arrays.values())
        message = f"no rgb image was found for {len(arrays)} of the label files: {names}."
        listing.complain(root, message, fatal=not listing.paths)
    return listing


def _frame(file: str) -> tuple[str, ...]:
    """What the files of one frame of one camera share."""
    folder, _, name = file.rpartition("/")
    if not (parts := _FILE.fullmatch(name)):
        return (file,)
    return folder.removesuffix(f"/{parts[2]}"), parts[1], parts[3]


def _add_boxes(listing: Listing, file: Path) -> None:
    try:
        boxes = np.load(io.BytesIO(read_bytes(file, MAX_ARRAY_BYTES)), allow_pickle=False)
    except ValueError, EOFError, MemoryError, SyntaxError, TokenError:
        raise ValueError("expected a whole NumPy array of boxes; pickles are not opened") from None
    # The ids differ from frame to frame.
    names = file.with_name(re.sub(r"(tight|loose)_([\d_]+)\.npy$", r"\1_labels_\2.json", file.name))
    listing.use(names)
    classes = read_json(names) if boxes.size else {}
    for box in boxes.ravel():
        x1, y1, x2, y2 = (float(box[key]) for key in ("x_min", "y_min", "x_max", "y_max"))
        hidden = "occlusionRatio" in box.dtype.names and box["occlusionRatio"] >= 1
        if x1 <= x2 and y1 <= y2 and not hidden:  # what is out of sight has an inverted box
            if (semantics := classes.get(str(box["semanticId"]))) is None:
                raise ValueError(f"{names.name} does not name the id {box['semanticId']}")
            if isinstance(semantics, dict):
                semantics = semantics.get("class") or ",".join(semantics.values())
            listing.add_box((x1, y1, x2, y2), listing.label(semantics))
