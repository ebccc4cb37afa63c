"""From a path to a checked set of images, or to an error that names what is wrong."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from dafw.config.data import DataRef
from dafw.data import formats, video
from dafw.data.formats.folder import with_frames
from dafw.data.listing import Listing, Problem
from dafw.data.sets import Category, ImageSet, LabelledSet
from dafw.data.verify import verify
from dafw.errors import UserError

log = logging.getLogger("dafw")
SHOWN_PROBLEMS = 5


def load_images(
    ref: DataRef, purpose: formats.Purpose, of_labelled: bool = False, *, warn: bool = False
) -> ImageSet:
    """The images alone; no labels are read. `of_labelled` gives just those of `load_labelled`."""
    found = formats.recognise(ref, labels=of_labelled)
    if of_labelled:
        return _images(found, found.reader(purpose)(False), warn=False)
    return _images(found, with_frames(found.footage(purpose), ref.stride), warn)


def load_footage(ref: DataRef) -> tuple[ImageSet, dict[str, Path]]:
    """What to predict on: the still images, and by name the videos, which stay undecoded."""
    found = formats.recognise(ref, labels=False)
    files = found.footage("test")
    stills = Listing(files.origin, problems=files.problems, searched=files.searched)
    stills.use(*files.used, *files.paths)
    videos = {}
    for path, name, identity in zip(files.paths, files.names, files.ids):
        if video.is_video(path):
            videos[name] = Path(path)
        else:
            stills.add_image(path, name, identity=identity)
    return _images(found, stills, warn=True, may_be_empty=bool(videos)), videos


def load_labelled(
    ref: DataRef,
    purpose: formats.Purpose,
    classes: Mapping[str, str | None] | None,
    *,
    need_pixels: bool = True,
    warn: bool = False,
) -> LabelledSet:
    found = formats.recognise(ref)
    if found.spec is None:
        media = Listing(ref.path, has_labels=False, used=set(found.source.media()))
        raise _no_objects(found, "none was found", found.unused(media))
    listing = found.reader(purpose)(True)
    data, problems = verify(listing, classes, ref.pattern, need_pixels)
    _refuse(found, data, problems)
    if data.boxes.crowd.all():
        cause = "data.classes drops them, or all are crowds" if listing.rows else "none was found"
        raise _no_objects(found, cause, problems + found.unused_besides(listing, purpose))
    if warn:
        problems += found.unused_besides(listing, purpose)
        _warn(found, [problem for problem in problems if problem.severity != "note"])
    return data


def given_classes(ref: DataRef) -> Sequence[Category]:
    """The classes of the labels at `ref`, if it has any that can be read."""
    with suppress(UserError):
        found = formats.recognise(ref)
        return found.reader("test")(True).classes if found.spec else ()
    return ()


def _images(
    found: formats.DataSet, listing: Listing, warn: bool, may_be_empty: bool = False
) -> ImageSet:
    listing.has_labels = False
    data, problems = verify(listing, {}, found.source.ref.pattern)
    if warn or not (len(data.images) or may_be_empty):
        problems += found.unused_footage(listing)
    _refuse(found, data, problems, may_be_empty)
    if warn:
        _warn(found, problems)
    return data.images


def _refuse(
    found: formats.DataSet,
    data: LabelledSet,
    problems: Sequence[Problem],
    may_be_empty: bool = False,
) -> None:
    ref = found.source.ref
    if fatal := [problem for problem in problems if problem.fatal]:
        raise UserError(_summarise(found, fatal))
    if not (len(data.images) or may_be_empty):
        matching = f" that match {ref.pattern}" if ref.pattern else ""
        causes = _summarise(found, problems)
        raise UserError(f"{ref.path}: holds no images or videos{matching}.\n{causes}".strip())


def _no_objects(found: formats.DataSet, cause: str, problems: Sequence[Problem]) -> UserError:
    where = f"dafw looked there and in the subfolders for: {formats.format_names()}"
    where = f"It was read as {found.spec.title}; {where}" if found.spec else where
    causes = _summarise(found, sorted(problems, key=lambda problem: not problem.fatal))
    path = found.source.ref.path
    return UserError(f"{path}: has no labelled objects: {cause}. {where}.\n{causes}".strip())


def _warn(found: formats.DataSet, problems: Sequence[Problem]) -> None:
    if problems:
        log.warning(_summarise(found, problems))


def _summarise(found: formats.DataSet, problems: Sequence[Problem]) -> str:
    lines = list(dict.fromkeys(map(str, problems)))
    if (more := len(lines) - SHOWN_PROBLEMS) > 0:
        path = found.source.ref.path
        lines[SHOWN_PROBLEMS:] = [f"...and {more} more; `dafw check {path}` lists them all."]
    return found.shown("\n".join(lines))
