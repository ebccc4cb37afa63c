"""Puts boxes right where that is safe, and says where it is not."""

from collections import Counter
from dataclasses import replace

import numpy as np

from dafw.data.boxes import Boxes
from dafw.data.listing import Problem
from dafw.data.survey import Survey
from dafw.errors import abridge

# A box with more of its area than this outside the image hints at a wrong convention.
FAR_OUTSIDE = 0.1
ROUNDING = 0.5  # pixels
OVERHANG = 0.02  # of a side, by which a box that was drawn on the image may still leave it
_MIXED_UP = (
    "Are corners given where sizes belong, or the reverse? COCO has [x, y, width, height], VOC has "
    "two corners, and YOLO has the centre and the size."
)


def ordered(boxes: Boxes, sizes: np.ndarray, origin: str) -> tuple[Boxes, list[Problem]]:
    """A box may be drawn from any corner, unless all make sense as a corner and a size."""
    first, second = boxes.xyxy[:, :2], boxes.xyxy[:, 2:]
    xyxy = np.hstack([np.minimum(first, second), np.maximum(first, second)])
    flipped, problems = int((first > second).any(axis=1).sum()), []
    many = flipped > max(min(len(boxes) / 2, 8), 2) and len(np.unique(xyxy, axis=0)) > 2
    if many and (second > 0).all() and (second <= sizes[boxes.image][:, ::-1] + 1 - first).all():
        message = f"{flipped} of {len(boxes)} boxes end before they start. {_MIXED_UP}"
        problems.append(Problem(origin, message))
    return replace(boxes, xyxy=xyxy), problems


def turn_upright(
    boxes: Boxes, found: Survey, declared: np.ndarray, as_stored: np.ndarray, paths: list[str]
) -> tuple[Boxes, list[Problem]]:
    """Move the boxes that were drawn on the stored pixels as the EXIF orientation moves those.

    That shows only with a quarter turn: by the declared size, or by boxes that fit just one way.
    The other turned images follow these.
    """
    orientations, upright = found.records["orientation"], found.upright_sizes
    reach = np.zeros(upright.shape)  # [N, 2] how far down and across each image's boxes go
    np.fmax.at(reach, boxes.image, boxes.xyxy[:, :1:-1])
    fits, fits_stored = (
        (reach <= s * (1 + OVERHANG) + 1).all(1) for s in (upright, found.stored_sizes)
    )
    has_size = (declared > 0).all(axis=1)
    tells = (upright != found.stored_sizes).any(axis=1) & (has_size | (fits != fits_stored))
    as_stored = as_stored | (tells & ~has_size & fits_stored)
    untold = (orientations > 1) & ~tells & np.isin(np.arange(len(paths)), boxes.image)
    tools = set(as_stored[tells].tolist())
    rows = np.flatnonzero((as_stored | untold if tools == {True} else as_stored)[boxes.image])
    orientation = orientations[boxes.image[rows]]
    height, width = upright[boxes.image[rows]].T
    x1, y1, x2, y2 = np.where(
        orientation >= 5, boxes.xyxy[rows].T[[1, 0, 3, 2]], boxes.xyxy[rows].T
    )
    x1, x2 = np.where(np.isin(orientation, (2, 3, 6, 7)), (width - x2, width - x1), (x1, x2))
    y1, y2 = np.where(np.isin(orientation, (3, 4, 7, 8)), (height - y2, height - y1), (y1, y2))
    xyxy = boxes.xyxy.copy()
    xyxy[rows] = np.stack([x1, y1, x2, y2], axis=1)
    doubtful = [paths[index] for index in np.flatnonzero(untold)] if len(tools) != 1 else []
    message = (
        f"an EXIF tag turns {len(doubtful)} of the images, and nothing shows whether their boxes "
        f"were drawn before or after that. They are taken as after; see `check --draw`: "
        f"{abridge(path.rpartition('/')[2] for path in doubtful)}."
    )
    return replace(boxes, xyxy=xyxy), [Problem(path, message, "warning") for path in doubtful[:1]]


def repair(
    boxes: Boxes, sizes: np.ndarray, files: list[str], origin: str
) -> tuple[Boxes, list[Problem]]:
    finite = np.isfinite(boxes.xyxy).all(axis=1, keepdims=True)
    boxes = replace(boxes, xyxy=np.where(finite, boxes.xyxy, 0).clip(-1e9, 1e9))
    clipped = boxes.clipped(sizes)
    empty = (clipped.sides <= 0).any(axis=1)
    cut = ~empty & (np.abs(clipped.xyxy - boxes.xyxy) > ROUNDING).any(axis=1)
    problems = [
        Problem(file, f"{count} {'box' if count == 1 else 'boxes'} {what}.", "warning")
        for rows, what in ((empty, "dropped for having no area"), (cut, "clipped to the image"))
        for file, count in Counter(files[image] for image in boxes.image[rows]).items()
    ]
    far = clipped.sides.prod(axis=1) < (1 - FAR_OUTSIDE) * boxes.sides.prod(axis=1)
    invalid = int((empty | far).sum())
    if invalid > max(len(boxes) / 2, 2):
        message = f"{invalid} of {len(boxes)} boxes are empty or reach far outside their image."
        problems.append(Problem(origin, f"{message} {_MIXED_UP}"))
    elif len(boxes) > 2 and (boxes.xyxy <= 1.001).all() and (sizes[boxes.image] > 16).all():
        problems.append(Problem(origin, "all boxes lie within one pixel. Give them in pixels."))
    return clipped[~empty], problems
