"""Checks a listing against its images, repairs what is safe to repair, and notes the rest."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatch

import numpy as np

from dafw.data.boxes import Boxes
from dafw.data.classes import rename
from dafw.data.clips import find_clips
from dafw.data.listing import Listing, Problem
from dafw.data.sets import ImageSet, LabelledSet, text_array
from dafw.data.survey import MISSING, Survey, survey
from dafw.errors import abridge

# A box with more of its area than this outside the image hints at a wrong convention.
FAR_OUTSIDE = 0.1
ROUNDING = 0.5  # pixels


def verify(
    listing: Listing,
    classes: Mapping[str, str | None] | None,
    pattern: str | None = None,
    need_pixels: bool = True,
) -> tuple[LabelledSet, list[Problem]]:
    """The set, with its images in the order of their paths, and what is wrong with it.

    With `classes` of None, the classes stay as the files list them, unmerged and unsorted.
    Without `need_pixels`, images are not decoded, and may even be missing.
    """
    order = sorted(range(len(listing.paths)), key=listing.paths.__getitem__)
    if pattern:
        order = [i for i in order if fnmatch(listing.names[i].rpartition("/")[2], pattern)]
    paths, files = [listing.paths[i] for i in order], [listing.label_files[i] for i in order]
    position = np.full(len(listing.paths), -1)
    position[order] = np.arange(len(order))
    categories, boxes = listing.classes, listing.boxes()
    if classes is not None:
        categories, boxes = rename(categories, boxes, classes)
    boxes = replace(boxes, image=position[boxes.image])
    boxes = boxes[boxes.image >= 0].sorted()

    found = survey(paths, headers_only=not need_pixels)
    problems = listing.problems + _repeats(listing, paths)
    if need_pixels or listing.relative:
        problems += _faulty_images(listing, paths, found)
    declared = np.array(listing.sizes, np.int64).reshape(-1, 2)[order]
    sizes = np.where(found.upright_sizes > 0, found.upright_sizes, declared)
    if listing.relative:
        boxes = replace(boxes, xyxy=boxes.xyxy * np.tile(sizes[boxes.image][:, ::-1], 2))
    elif listing.has_labels:
        differs = (declared != sizes).any(axis=1) & (declared > 0).all(axis=1)
        as_stored = differs & (declared == found.stored_sizes).all(axis=1)
        boxes = _turn_upright(boxes, found, as_stored)
        problems += [
            Problem(files[i], _size_message(paths[i], declared[i], sizes[i]))
            for i in np.flatnonzero(differs & ~as_stored)
        ]
    if listing.relative:
        boxes = boxes[sizes[boxes.image].all(axis=1)]  # the rest are on images already reported
    boxes, box_problems = _repair(boxes, sizes, files, str(listing.origin))

    names, ids = text_array([listing.names[i] for i in order]), [listing.ids[i] for i in order]
    clips, times = find_clips(names.tolist(), np.zeros((len(paths), 0)))
    images = ImageSet(
        text_array(paths), sizes, found.digest, names, ids, found.records["digest"], clips, times
    )
    unlabelled = np.isin(order, listing.unlabelled)
    data = LabelledSet(images, categories, boxes, unlabelled, listing.crowds_are_single)
    return data, problems + box_problems


def _repeats(listing: Listing, paths: list[str]) -> list[Problem]:
    twice = [path for path, count in Counter(paths).items() if count > 1]
    message = f"lists these images more than once: {abridge(twice)}. Keep one entry for each."
    return [Problem(str(listing.origin), message)] if twice else []


def _faulty_images(listing: Listing, paths: list[str], found: Survey) -> list[Problem]:
    if listing.searched and set(found.faults.values()) == {MISSING}:
        message = (
            f"its images, such as {listing.names[0]}, are missing. Looked in "
            f"{', '.join(listing.searched)}. Name their folder: {{path: ..., images: FOLDER}}."
        )
        return [Problem(str(listing.origin), message)]
    return [Problem(paths[index], fault) for index, fault in found.faults.items()]


def _size_message(path: str, declared: np.ndarray, actual: np.ndarray) -> str:
    return (
        f"declares {declared[1]}×{declared[0]} pixels for {path}, which has "
        f"{actual[1]}×{actual[0]}. Correct that, and scale the boxes if the image was resized."
    )


def _turn_upright(boxes: Boxes, found: Survey, as_stored: np.ndarray) -> Boxes:
    """Move the boxes of the images `as_stored` as their EXIF orientation, 5 to 8, moves pixels."""
    rows = np.flatnonzero(as_stored[boxes.image])
    orientation = found.records["orientation"][boxes.image[rows]]
    height, width = found.upright_sizes[boxes.image[rows]].T
    y1, x1, y2, x2 = boxes.xyxy[rows].T  # all four orientations swap the axes
    x1, x2 = np.where(np.isin(orientation, (6, 7)), (width - x2, width - x1), (x1, x2))
    y1, y2 = np.where(np.isin(orientation, (7, 8)), (height - y2, height - y1), (y1, y2))
    xyxy = boxes.xyxy.copy()
    xyxy[rows] = np.stack([x1, y1, x2, y2], axis=1)
    return replace(boxes, xyxy=xyxy)


def _repair(
    boxes: Boxes, sizes: np.ndarray, files: list[str], origin: str
) -> tuple[Boxes, list[Problem]]:
    finite = np.isfinite(boxes.xyxy).all(axis=1, keepdims=True)
    boxes = replace(boxes, xyxy=np.where(finite, boxes.xyxy, 0))
    clipped = boxes.clipped(sizes)
    empty = (clipped.sides <= 0).any(axis=1)
    cut = ~empty & (np.abs(clipped.xyxy - boxes.xyxy) > ROUNDING).any(axis=1)
    problems = [
        Problem(file, f"{count} {'box' if count == 1 else 'boxes'} {what}.", fatal=False)
        for rows, what in ((empty, "dropped for having no area"), (cut, "clipped to the image"))
        for file, count in Counter(files[image] for image in boxes.image[rows]).items()
    ]
    far = clipped.sides.prod(axis=1) < (1 - FAR_OUTSIDE) * boxes.sides.prod(axis=1)
    invalid = int((empty | far).sum())
    if invalid > max(len(boxes) / 2, 2):
        message = (
            f"{invalid} of {len(boxes)} boxes are empty or reach far outside their image. Are "
            "corners given where sizes belong, or the reverse? COCO has [x, y, width, height], VOC "
            "has two corners, and YOLO has the centre and the size."
        )
        problems.append(Problem(origin, message))
    elif len(boxes) > 2 and (boxes.xyxy <= 1.001).all() and (sizes[boxes.image] > 16).all():
        problems.append(Problem(origin, "all boxes lie within one pixel. Give them in pixels."))
    return clipped[~empty], problems
