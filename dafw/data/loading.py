"""From a path to a checked set of images, or to an error that names what is wrong."""

import logging
from collections.abc import Mapping, Sequence

from dafw.config.data import DataRef
from dafw.data import formats
from dafw.data.listing import Problem
from dafw.data.sets import ImageSet, LabelledSet
from dafw.data.verify import verify
from dafw.errors import UserError

log = logging.getLogger("dafw")
SHOWN_PROBLEMS = 5


def load_images(ref: DataRef, purpose: formats.Purpose, of_labelled: bool = False) -> ImageSet:
    """The images alone; no labels are read. `of_labelled` gives just those of `load_labelled`."""
    listing = formats.reader(ref, purpose, labels=of_labelled)(False)
    listing.has_labels = False
    data, problems = verify(listing, {}, ref.pattern)
    _refuse(ref, data, problems)
    return data.images


def load_labelled(
    ref: DataRef,
    purpose: formats.Purpose,
    classes: Mapping[str, str | None] | None,
    *,
    need_pixels: bool = True,
    warn: bool = False,
) -> LabelledSet:
    listing = formats.reader(ref, purpose, labels=True)(True)
    data, problems = verify(listing, classes, ref.pattern, need_pixels)
    _refuse(ref, data, problems)
    if data.boxes.crowd.all():
        cause = "data.classes drops them, or all are crowds" if listing.rows else "none was found"
        raise UserError(
            f"{ref.path}: has no labelled objects: {cause}. dafw looked there and in the subfolders"
            " for COCO .json files, VOC .xml files, YOLO .txt files (beside the images or in"
            " labels/, with a data.yaml, obj.data or classes.txt), SOLO sequences and gtFine."
        )
    if warn and problems:
        log.warning(_summarise(ref, problems))
    return data


def _refuse(ref: DataRef, data: LabelledSet, problems: Sequence[Problem]) -> None:
    if fatal := [problem for problem in problems if problem.fatal]:
        raise UserError(_summarise(ref, fatal))
    if not len(data.images):
        matching = f" that match {ref.pattern}" if ref.pattern else ""
        raise UserError(f"{ref.path}: holds no images or videos{matching}.")


def _summarise(ref: DataRef, problems: Sequence[Problem]) -> str:
    lines = [str(problem) for problem in problems[:SHOWN_PROBLEMS]]
    if (more := len(problems) - SHOWN_PROBLEMS) > 0:
        lines.append(f"...and {more} more; `dafw check {ref.path}` lists them all.")
    return "\n".join(lines)
