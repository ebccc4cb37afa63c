"""Where the images of a COCO file are."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from dafw.formats import IMAGE_SUFFIXES, Listing, Pictures, Source, check_access, find_files
from dafw.plugin import UserError

_NAME_FORMS: tuple[Callable[[str], str], ...] = (
    lambda name: name,
    lambda name: name.partition("images/")[2] or name,
    lambda name: name.rpartition("/")[2],
)
_SAMPLED_NAMES = 200


def locate(listing: Listing, source: Source, split: str) -> list[str]:
    """The images' paths: in the likely folder, and form of name, that finds the most of them."""
    file, given = listing.origin, source.ref.images
    names = [name.replace("\\", "/") for name in listing.paths]
    sample = names[:: len(names) // _SAMPLED_NAMES + 1]
    folders = [str(folder) for folder in ([given] if given else _likely_folders(file, split))]
    listing.searched = folders
    for form in _NAME_FORMS:
        for folder in folders:
            if all(_found(folder, [form], name) for name in sample):
                return _mended([_join(folder, form(name)) for name in names], names, folder)
    hits = {f: sum(bool(_found(f, _NAME_FORMS, name)) for name in sample) for f in folders}
    best = max(hits, key=hits.__getitem__)
    if hits[best]:
        # A bare name may belong to another image, so it is tried only if its folder is absent.
        forms = (_NAME_FORMS[: 2 if Path(best, name).parent.is_dir() else 3] for name in names)
        paths = [_found(best, f, name) or _join(best, name) for f, name in zip(forms, names)]
        return _mended(paths, names, best)
    for folder in folders:
        check_access(Path(folder, names[0]))
    return _elsewhere(listing, source, names, split) or [_join(best, name) for name in names]


def _mended(paths: list[str], names: list[str], folder: str) -> list[str]:
    """`paths`, with those that are missing found in `folder` under another spelling."""
    missing = [row for row, path in enumerate(paths) if not os.path.lexists(path)]
    taken, files = set(paths), []
    with suppress(UserError, OSError):
        files = find_files(folder, IMAGE_SUFFIXES) if missing else []
    spare = Pictures([file for file in files if file not in taken])
    depth = {path.count("/") for path in paths}
    for row in missing:
        found = spare.find(names[row], Path(folder))
        # One in a subfolder is another image.
        if os.path.lexists(found) and found.count("/") in depth:
            paths[row] = found
    return paths


def _elsewhere(listing: Listing, source: Source, names: list[str], split: str) -> list[str]:
    """All of the images near the file, perhaps renamed by an upload; or none."""
    file, pictures = listing.origin, source.pictures()
    # A folder named like another COCO file holds that one's images.
    theirs = tuple(f"{f.with_suffix('')}/" for f in file.parent.glob("*.json") if f != file)
    pictures = Pictures([path for path in pictures.paths if not path.startswith(theirs)])
    paths = [pictures.find(name, file.parent / split) for name in names]
    enough = any if source.ref.images else all
    return paths if enough(map(os.path.lexists, paths)) else []


def _join(folder: str, name: str) -> str:
    return name if name.startswith("/") else f"{folder}/{name}"


def _found(folder: str, forms: Sequence[Callable[[str], str]], name: str) -> str | None:
    return next(filter(os.path.isfile, (_join(folder, form(name)) for form in forms)), None)


def _likely_folders(file: Path, split: str) -> list[Path]:
    here, above = file.parent, file.resolve().parent.parent
    named = dict.fromkeys([file.stem, split])
    folders = [
        *(base / name for base in (here, here / "images") for name in named),
        here,
        here / "images",
        here / "data",
        *(base / name for base in (above / "images", above) for name in named),
        above / "images",
        above,
    ]
    return list(dict.fromkeys(folders))
