"""MOTChallenge, also as CVAT writes it."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Literal

from dafw.formats import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    Listing,
    Reader,
    Source,
    abridge,
    by_split,
    corners,
    find_files,
    frames,
    head,
    read_text,
)
from dafw.plugin import FormatSpec

MAX_BYTES = 512 * 2**20
# The benchmark's classes. It scores pedestrians, and forgives finding their like.
PEDESTRIAN, LIKE_PEDESTRIANS, CROWD = 1, (2, 7, 8, 12), 13
_ROW = re.compile(rb"\s*\d+(\.0*)?([, ]+-?[\d.]+){5}")
type _Box = tuple[tuple[float, ...], int, bool]  # corners, label, crowd


class Mot(FormatSpec):
    """MOTChallenge sequences: `gt/gt.txt`, with the frames in `img1`."""

    type: Literal["mot_reader"] = "mot_reader"
    title, order = "MOT", 70
    companions = r"/det/|/seqinfo\.ini$|/seqmaps?/"

    def splits(self, source: Source) -> dict[str, Reader]:
        truths = [file for file in source.matching(r"/gt\.txt$") if _ROW.match(head(file))]
        if not truths:
            return {}
        folders = (Path(file).parent for file in truths)
        sequences = {f.parent if f.name.lower() == "gt" else f: t for f, t in zip(folders, truths)}
        # The benchmark's test sequences come without labels.
        bare = {Path(file).parent: file for file in source.matching(r"/seqinfo\.ini$")}
        marks = {file: folder for folder, file in (bare | sequences).items()}
        return {
            name: partial(_read, source, part.folder, {marks[file]: file for file in part.files})
            for name, part in by_split(marks, source.root).items()
        }


def _read(source: Source, root: Path, sequences: dict[Path, str], labels: bool) -> Listing:
    listing = Listing(root, crowds_are_single=True)
    for folder, file in sequences.items():
        has_truth = file.lower().endswith(".txt")
        listing.use(file, Path(file).with_name("labels.txt"))
        images, video = _frames(listing, source, folder)
        boxes = _boxes(listing, Path(file)) if labels and has_truth else {}
        if absent := sorted(boxes.keys() - images.keys()):
            message = (
                f"the images of these frames are missing: {abridge(absent)}. If they are "
                "elsewhere, name their folder: {path: ..., images: FOLDER}."
            )
            listing.complain(file, message)
        for number, image in images.items():
            name = f"{Path(video).name}/{number - 1:07d}.jpg" if video else None
            listing.add_image(image, name, file, frame=(video, number - 1) if video else None)
            if not has_truth:
                listing.mark_unlabelled()
            for box in boxes.get(number, ()):
                listing.add_box(*box)
    return listing


def _frames(listing: Listing, source: Source, folder: Path) -> tuple[dict[int, str], str]:
    """The images by frame number, from 1, and the video if they are taken from one."""
    stated = re.search(rb"(?im)^imDir\s*=\s*([^\r\n]+)", head(str(folder / "seqinfo.ini")))
    inner = folder / (stated[1].decode(errors="replace").strip() if stated else "img1")
    holder = source.ref.images or (inner if inner.is_dir() else folder)
    paths = find_files(holder, IMAGE_SUFFIXES)
    if not paths and len(videos := find_files(holder, VIDEO_SUFFIXES)) == 1:
        return {n + 1: path for n, path in frames(listing, videos[0]).items()}, videos[0]
    stems = [Path(path).stem for path in paths]
    if all(re.fullmatch(r"\d{1,8}", stem) and int(stem) for stem in stems):
        return {int(stem): path for stem, path in zip(stems, paths)}, ""
    paths.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path))
    return dict(enumerate(paths, start=1)), ""


def _boxes(listing: Listing, file: Path) -> dict[int, list[_Box]]:
    names = file.with_name("labels.txt")
    classes = [*filter(str.strip, read_text(names).splitlines())] if names.exists() else []
    boxes: dict[int, list[_Box]] = defaultdict(list)
    for number, line in enumerate(read_text(file, MAX_BYTES).splitlines(), start=1):
        with listing.reading(f"{file}, line {number}"):
            if not (values := [float(value) for value in line.replace(",", " ").split()]):
                continue
            frame, box, ignored = int(values[0]), corners(values[2:6]), values[6:7] == [0]
            # Ten values are MOT15's, which end in a position and have no class.
            kind = int(values[7]) if len(values) in (8, 9) and values[7] >= 0 else PEDESTRIAN
            if classes and not 0 < kind <= len(classes):
                raise ValueError(f"class {kind} is not among those of {names.name}, from 1")
            if classes:
                boxes[frame].append((box, listing.label(classes[kind - 1], kind), ignored))
            elif kind == PEDESTRIAN or (ignored and kind in (*LIKE_PEDESTRIANS, CROWD)):
                boxes[frame].append((box, listing.label("pedestrian", PEDESTRIAN), ignored))
            elif ignored:
                listing.left_out[f"of class {kind}, flagged as not to be scored"] += 1
            else:
                boxes[frame].append((box, listing.label(str(kind), kind), False))
    return boxes
