"""Pascal VOC."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any, Literal

from dafw.formats import (
    Listing,
    Pairs,
    Reader,
    Source,
    around,
    head,
    per_image,
    read_text,
    read_xml,
    some,
    turned,
)
from dafw.plugin import FormatSpec

_ROOT = re.compile(rb"<(\w+:)?annotation[\s>/]", re.IGNORECASE)
_FLAG = re.compile(r"\s+-?[01]$")  # ends each line in the list of one class
_start = partial(Listing, crowds_are_single=True)


class Voc(FormatSpec):
    """Pascal VOC: an XML file for each image, also as LabelImg, VoTT and CVAT write it."""

    type: Literal["voc_reader"] = "voc_reader"
    title, order = "Pascal VOC", 60
    companions = (
        r"/(Segmentation(Class|Object)\w*|Masks|ImageSets)/|label_?map[^/]*$|/classes\.txt$"
    )

    def splits(self, source: Source) -> dict[str, Reader]:
        files = source.matching(r"\.xml$")
        if not any(_ROOT.search(head(file)) for file in some(files)):
            return {}
        # A file that is cut before its root is kept, to be named as faulty.
        files = [file for file in files if _ROOT.search(text := head(file)) or len(text) < 60]
        pairs = Pairs(files, source.pictures(self.companions), _stated_image)
        if lists := _lists(source):
            return {name: partial(_read_listed, source, pairs, name, lists[name]) for name in lists}
        return per_image(source, pairs, _parse, _start)


def _lists(source: Source) -> dict[str, list[Path]]:
    """The files that list each split. VoTT writes only those for each class, as `car_train.txt`."""
    plain: dict[str, list[Path]] = defaultdict(list)
    by_class: dict[str, list[Path]] = defaultdict(list)
    files = source.matching(r"/ImageSets/Main/[^/]+\.txt$") or source.matching(
        r"/ImageSets/[^/]+\.txt$"
    )
    for file in map(Path, files):
        lines = head(str(file)).decode("latin-1").strip().splitlines()[:1]
        if "_" in file.stem and all(_FLAG.search(line.strip()) for line in lines):
            by_class[file.stem.rpartition("_")[2]].append(file)
        else:
            plain[file.stem].append(file)
    spellings = {name.casefold() for name in plain}
    return plain | {n: found for n, found in by_class.items() if n.casefold() not in spellings}


def _read_listed(
    source: Source, pairs: Pairs, split: str, lists: list[Path], labels: bool
) -> Listing:
    listing = _start(source.root)
    images: dict[str, None] = {}  # a set that keeps its order
    listing.use(*lists)
    listing.searched = pairs.pictures.searched
    image_of = {file.rpartition(".")[0]: image for image, file in pairs.label_of.items()}
    for file in lists:
        base = next(p.parent for p in file.parents if p.name.lower() == "imagesets")
        flagged = "_" in file.stem and file.stem != split
        with listing.reading(file):
            for line in filter(None, map(str.strip, read_text(file).splitlines())):
                name = (_FLAG.sub("", line) if flagged else line).strip('"')
                image = image_of.get(f"{base}/Annotations/{name}")
                images[image or pairs.pictures.find(name, base / "JPEGImages")] = None
    return pairs.read(listing, split, list(images), _parse if labels else None)


def _stated_image(file: str) -> str:
    root = read_xml(Path(file))
    return root.findtext("filename") or root.findtext("path") or ""


def _parse(listing: Listing, file: str) -> None:
    root = read_xml(Path(file))
    listing.declare_size(*(_number(root, f"size/{side}", "0") for side in ("width", "height")))
    for item in root.iterfind("object"):
        if not (name := (item.findtext("name") or "").strip()):
            raise ValueError("an <object> has no <name>")
        if not _is_set(item, "deleted"):
            listing.add_box(_box(item), listing.label(name), _is_set(item, "difficult"))


def _box(item: Any) -> tuple[float, float, float, float]:
    if item.find("bndbox") is None and (points := item.findall("polygon/pt")):  # LabelMe's XML
        box = around((_number(point, "x"), _number(point, "y")) for point in points)
    else:
        x1, y1, x2, y2 = (_number(item, f"bndbox/{t}") for t in ("xmin", "ymin", "xmax", "ymax"))
        box = x1, y1, x2, y2
    return turned(box, _number(item, "attributes/attribute[name='rotation']/value", "0"))  # CVAT's


def _is_set(item: Any, tag: str) -> bool:
    return (item.findtext(tag) or "").strip().lower() in ("1", "1.0", "true")


def _number(parent: Any, path: str, default: str = "") -> float:
    text = (parent.findtext(path) or "").strip() or default
    try:
        return float(text)
    except ValueError:
        raise ValueError(
            f"<{path}> is {text or 'missing'!r:.60}; expected a number like 12.5"
        ) from None
