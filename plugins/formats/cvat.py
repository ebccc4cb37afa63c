"""CVAT's XML, for images and for video."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any, Literal

from dafw.formats import (
    VIDEO_SUFFIXES,
    Listing,
    Pictures,
    Reader,
    Source,
    abridge,
    around,
    frames,
    head,
    read_xml,
    turned,
)
from dafw.plugin import FormatSpec

MAX_BYTES = 512 * 2**20
_ROOT = re.compile(rb"<annotations[\s>/]")


class Cvat(FormatSpec):
    """CVAT's XML for images and for video tracks: boxes, polygons, ellipses and masks."""

    type: Literal["cvat_reader"] = "cvat_reader"
    title, order = "CVAT XML", 70

    def splits(self, source: Source) -> dict[str, Reader]:
        subsets: dict[str, list[tuple[Path, Any]]] = defaultdict(list)
        for file in (Path(f) for f in source.matching(r"\.xml$") if _ROOT.search(head(f))):
            root = read_xml(file, MAX_BYTES)
            root.set("subset", _default_subset(source, file, root))
            items = root.xpath("image | track") or [root]
            for name in dict.fromkeys(_subset(item, root) for item in items):
                subsets[name].append((file, root))
        return {name: partial(_read, source, name, found) for name, found in subsets.items()}


def _default_subset(source: Source, file: Path, root: Any) -> str:
    given = (root.findtext("meta/task/subset") or root.findtext("meta/job/subset") or "").strip()
    names = [*file.parent.relative_to(source.root).parts, file.stem]
    hints = [name for name in names if re.search("train|val|test", name, re.IGNORECASE)]
    return hints[-1] if hints and given in ("", "default") else given or "default"


def _subset(item: Any, root: Any) -> str:
    return item.get("subset") or root.get("subset")


def _read(source: Source, subset: str, files: list[tuple[Path, Any]], labels: bool) -> Listing:
    pictures = source.pictures()
    listing = Listing(source.root, searched=pictures.searched)
    for file, root in files:
        listing.use(file)
        with listing.reading(file, "a label"):
            for name in root.xpath("meta/*/labels/label/name/text()") if labels else ():
                listing.label(str(name))
        for image in (item for item in root.iterfind("image") if _subset(item, root) == subset):
            with listing.reading(file, f"line {image.sourceline}"):
                name = image.attrib["name"]
                listing.add_image(_find(pictures, file, subset, name), name, str(file))
                listing.declare_size(image.get("width"), image.get("height"))
                for shape in image if labels else ():
                    _add(listing, file, shape, shape.get("label"))
        if root.find("image") is None:
            with listing.reading(file, "its tracks"):
                _read_video(listing, source, pictures, file, root, subset, labels)
    return listing


def _find(pictures: Pictures, file: Path, subset: str, name: str) -> str:
    folder = file.parent / "images" / subset
    return pictures.find(name, folder if folder.is_dir() else file.parent)


def _read_video(
    listing: Listing,
    source: Source,
    pictures: Pictures,
    file: Path,
    root: Any,
    subset: str,
    labels: bool,
) -> None:
    if len(root.findall("meta/project/tasks/task")) > 1:
        raise ValueError("it joins the videos of several tasks. Export each task on its own")
    shapes: dict[int, list[tuple[Any, str]]] = defaultdict(list)
    for track in root.iterfind("track"):
        for shape in track.iterfind("*[@frame]"):
            if shape.get("outside") != "1":
                shapes[int(shape.attrib["frame"])].append((shape, track.get("label")))
    start = int(root.findtext("meta//start_frame") or 0)
    step = int((root.findtext("meta//frame_filter") or "").removeprefix("step=") or 1)
    numbers = range(start, int(root.findtext("meta//stop_frame") or 2**31) + 1, step)
    images, video = _frames(listing, source, pictures, file, numbers)
    if absent := sorted(shapes.keys() - images.keys()):
        message = (
            f"the images of these frames are missing: {abridge(absent)}. Export with the images, "
            "or put the video beside this file, or name their folder: {path: ..., images: FOLDER}."
        )
        listing.complain(file, message)
    size = [root.findtext(f"meta//original_size/{side}") for side in ("width", "height")]
    for number, image in images.items():
        name = f"{Path(video).name}/{number:07d}.jpg" if video else None
        listing.add_image(image, name, str(file), frame=(video, number) if video else None)
        listing.declare_size(*size)
        for shape, label in shapes.get(number, ()) if labels else ():
            _add(listing, file, shape, label)


def _frames(
    listing: Listing, source: Source, pictures: Pictures, file: Path, numbers: range
) -> tuple[dict[int, str], str]:
    """The images by frame number, and the video if they are taken from one."""

    def own(paths: list[str]) -> list[str]:
        return [path for path in paths if path.startswith(f"{file.parent}/")] or paths

    paths = own(pictures.paths)
    named = {int(m[1]): p for p in paths if (m := re.search(r"/frame_(\d+)\.\w+$", p))}
    if named and len(named) == len(paths):
        return {number: path for number, path in named.items() if number in numbers}, ""
    if paths:  # a task of images, which CVAT numbers in the order of their names
        return dict(zip(numbers, paths)) if len(paths) == len(numbers) else {}, ""
    if len(videos := own(source.pictures(suffixes=VIDEO_SUFFIXES).paths)) != 1:
        return {}, ""
    return {n: path for n, path in frames(listing, videos[0]).items() if n in numbers}, videos[0]


def _add(listing: Listing, file: Path, shape: Any, label: str) -> None:
    def values(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    with listing.reading(file, f"the {shape.tag} on line {shape.sourceline}"):
        match shape.tag:
            case "box":
                x1, y1, x2, y2 = values("xtl", "ytl", "xbr", "ybr")
            case "ellipse":
                x, y, across, down = values("cx", "cy", "rx", "ry")
                x1, y1, x2, y2 = x - across, y - down, x + across, y + down
            case "mask":
                x1, y1, width, height = values("left", "top", "width", "height")
                x2, y2 = x1 + width, y1 + height
            case "polygon":
                x1, y1, x2, y2 = around(p.split(",") for p in shape.attrib["points"].split(";"))
            case kind:
                listing.left_out[str(kind)] += 1
                return
        box = turned((x1, y1, x2, y2), float(shape.get("rotation") or 0), shape.tag == "ellipse")
        listing.add_box(box, listing.label(label))
