"""KITTI's object labels, as TAO and Replicator's KittiWriter write them too."""

import re
from functools import partial
from pathlib import Path
from typing import Literal

from dafw.formats import Listing, Pairs, Reader, Source, head, per_image, read_text
from dafw.plugin import FormatSpec

# A name, which may have spaces; truncation, occlusion and angle; the box; 3D values and a score.
_ROW = re.compile(r"\s*([^\W\d].*?)((?:\s+[-+]?\.?\d\S*){14,15})\s*")


class Kitti(FormatSpec):
    """KITTI: a text file for each image. `DontCare` marks a crowd of every class."""

    type: Literal["kitti_reader"] = "kitti_reader"
    title, order = "KITTI", 80
    companions = (
        r"/(calib|velodyne\w*|planes|image_3|prev_[23]|devkit\w*|\w+_segmentation|semantic\w*"
        r"|instance\w*|depth)/|/(label_colors|metadata)\.txt$"
    )

    def splits(self, source: Source) -> dict[str, Reader]:
        others = set(source.matching(rf"{self.companions}|/ImageSets/|/(readme|licen[cs]e)[^/]*$"))
        files = [file for file in source.matching(r"\.txt$") if file not in others]
        if not any(map(_has_rows, files)):
            return {}
        pairs = Pairs(files, source.pictures(self.companions), is_label=_has_rows)
        readers = per_image(source, pairs, _parse)
        lists = {Path(f).stem: Path(f) for f in source.matching(r"/ImageSets/[^/]+\.txt$")}
        return {
            name: partial(_read_listed, source, pairs, f) for name, f in lists.items()
        } or readers


def _has_rows(file: str) -> bool:
    return bool(_ROW.fullmatch(head(file, 300).decode(errors="replace").strip().partition("\n")[0]))


def _read_listed(source: Source, pairs: Pairs, file: Path, labels: bool) -> Listing:
    """The lists of the usual split of `training`. Only `test` lists the images of `testing`."""
    listing, images = Listing(source.root), []
    listing.use(file)
    near = file.parents[1] / ("testing" if file.stem.lower() == "test" else "training") / "image_2"
    with listing.reading(file):
        images = [pairs.pictures.find(name, near) for name in read_text(file).split()]
    return pairs.read(listing, file.stem, images, _parse if labels else None)


def _parse(listing: Listing, file: str) -> None:
    for number, line in enumerate(read_text(Path(file)).splitlines(), start=1):
        with listing.reading(f"{file}, line {number}"):
            if not line.strip():
                continue
            if len(line) > 1000 or not (row := _ROW.fullmatch(line)):
                raise ValueError(f"expected a class and 14 numbers, not {line!r:.60}")
            name, box = row[1], row[2].split()[3:7]
            if name.lower() == "dontcare":
                listing.add_region(box)
            else:
                listing.add_box(box, listing.label(name))
