"""Checks a listing against its images, repairs what is safe to repair, and notes the rest."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatch

import numpy as np

from dafw.data.boxes import Boxes
from dafw.data.classes import rename
from dafw.data.clips import find_clips
from dafw.data.listing import Listing, Problem
from dafw.data.repair import ordered, repair, turn_upright
from dafw.data.sets import Category, ImageSet, LabelledSet, text_array
from dafw.data.survey import MISSING, Survey, survey
from dafw.errors import abridge
from dafw.files import digest


def verify(
    listing: Listing,
    classes: Mapping[str, str | None] | None,
    pattern: str | None = None,
    need_pixels: bool = True,
    regions: bool = True,
) -> tuple[LabelledSet, list[Problem]]:
    """The set, with its images in the order of their paths, and what is wrong with it.

    With `classes` of None, the classes stay as the files list them, unmerged and unsorted.
    Without `need_pixels`, images are not decoded, and may even be missing.
    Without `regions`, the crowds of every class are left out.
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
    unlearned = _only_crowds(categories, boxes, listing)
    if regions:
        boxes = Boxes.join([boxes, _regions(listing, len(categories))])
    boxes = replace(boxes, image=position[boxes.image])
    boxes = boxes[boxes.image >= 0].sorted()

    found = survey(paths, headers_only=not need_pixels)
    problems = listing.problems + _repeats(listing, paths) + _omissions(listing)
    if need_pixels or listing.relative:
        problems += _faulty_images(listing, paths, found)
    declared = np.array(listing.sizes, np.int64).reshape(-1, 2)[order]
    sizes = np.where(found.upright_sizes > 0, found.upright_sizes, declared)
    boxes, flipped = ordered(boxes, sizes, str(listing.origin))
    problems += flipped
    if listing.relative:
        boxes = replace(boxes, xyxy=boxes.xyxy * np.tile(sizes[boxes.image][:, ::-1], 2))
    elif listing.has_labels:
        differs = (declared != sizes).any(axis=1) & (declared > 0).all(axis=1)
        as_stored = differs & (declared == found.stored_sizes).all(axis=1)
        boxes, doubts = turn_upright(boxes, found, declared, as_stored, paths)
        problems += doubts
        problems += [
            Problem(files[i], _size_message(paths[i], declared[i], sizes[i]))
            for i in np.flatnonzero(differs & ~as_stored)
        ]
    if listing.relative:
        boxes = boxes[sizes[boxes.image].all(axis=1)]  # the rest are on images already reported
    boxes, box_problems = repair(boxes, sizes, files, str(listing.origin))

    names, ids = text_array([listing.names[i] for i in order]), [listing.ids[i] for i in order]
    contents, thumbnails = found.digests, found.records["thumbnail"][:, : 64 * need_pixels]
    clips, times = find_clips(paths, [listing.frames.get(i) for i in order], thumbnails)
    # What learns from neighbouring frames must run again when they change.
    key = digest(found.digest, clips.tolist(), times.tolist()) if clips.max(initial=-1) >= 0 else ""
    images = ImageSet(
        text_array(paths),
        sizes,
        key or found.digest,
        names,
        ids,
        contents,
        clips,
        times,
        thumbnails,
    )
    unlabelled = np.isin(order, listing.unlabelled)
    given = [category.name for category in listing.classes]
    data = LabelledSet(images, categories, boxes, unlabelled, listing.crowds_are_single, given)
    return data, problems + box_problems + unlearned


def _repeats(listing: Listing, paths: list[str]) -> list[Problem]:
    twice = [path for path, count in Counter(paths).items() if count > 1]
    message = f"lists these images more than once: {abridge(twice)}. Keep one entry for each."
    return [Problem(str(listing.origin), message)] if twice else []


def _faulty_images(listing: Listing, paths: list[str], found: Survey) -> list[Problem]:
    if listing.searched and paths and [*found.faults.values()] == [MISSING] * len(paths):
        folders = ", ".join(map(str, listing.searched))
        message = (
            f"its images, such as {listing.names[0]}, are missing. Looked in {folders}. "
            "Name their folder: {path: ..., images: FOLDER}."
        )
        return [Problem(str(listing.origin), message)]
    return [Problem(paths[index], fault) for index, fault in found.faults.items()]


def _size_message(path: str, declared: np.ndarray, actual: np.ndarray) -> str:
    return (
        f"declares {declared[1]}×{declared[0]} pixels for {path}, which has "
        f"{actual[1]}×{actual[0]}. Correct that, and scale the boxes if the image was resized."
    )


def _regions(listing: Listing, classes: int) -> Boxes:
    rows = np.array(listing.regions).reshape(-1, 5).repeat(classes, axis=0)
    return Boxes.of(
        rows[:, 0], rows[:, 1:], np.tile(np.arange(classes), len(listing.regions)), True
    )


def _omissions(listing: Listing) -> list[Problem]:
    messages = []
    if names := [listing.names[row] for row in listing.unlabelled if listing.has_labels]:
        messages.append(
            f"{len(names)} of the images have no labels, so are left out of training and scoring, "
            f"and not taken as empty: {abridge(names)}."
        )
    if shapes := [f"{count} {kind}" for kind, count in listing.left_out.items()]:
        messages.append(f"these annotations give no box, and are left out: {abridge(shapes)}.")
    return [Problem(str(listing.origin), message, "warning") for message in messages]


def _only_crowds(classes: Sequence[Category], boxes: Boxes, listing: Listing) -> list[Problem]:
    labels = np.setdiff1d(boxes.label, boxes.label[~boxes.crowd])
    message = (
        f"every box of {abridge(classes[label].name for label in labels)} is marked as a crowd or "
        "as difficult, so is neither learned nor scored. Clear that mark to use them as objects."
    )
    return [Problem(str(listing.origin), message, "warning")] if len(labels) else []
