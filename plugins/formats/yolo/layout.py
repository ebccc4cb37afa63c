"""Where a data.yaml or obj.data says that the images are, and where their labels are then."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import Any, NoReturn

from dafw.formats import (
    IMAGE_SUFFIXES,
    Listing,
    Pairs,
    Pictures,
    Source,
    check_access,
    find_files,
    head,
    read_text,
    read_yaml,
    role,
)
from dafw.plugin import UserError

from .rows import Rows, is_label, label_files, listed_classes

_DESCRIPTION = r"\.(ya?ml|data)$"
_NO_SPLITS = ("path", "names", "download", "backup", "results")


@dataclass
class Layout:
    root: Path
    rows: Rows
    parts: dict[str, list[Path]]  # each split's image folders, or files that list images
    files: list[Path] = field(default_factory=list)  # the description, and those lists

    @cached_property
    def images(self) -> dict[str, list[str]]:
        def inside(entry: Path) -> list[str]:
            check_access(entry)
            if entry.is_dir():
                return find_files(entry, IMAGE_SUFFIXES)
            return _listed_images(entry, self.root) if entry.exists() else []

        return {name: [f for e in part for f in inside(e)] for name, part in self.parts.items()}

    @cached_property
    def pairs(self) -> Pairs:
        folders = {Path(f.rpartition("/")[0]) for part in self.images.values() for f in part}
        folders |= {entry for part in self.parts.values() for entry in part}
        tops = [f for f in folders if f.is_dir() and not folders.intersection(f.parents)]
        mirrors = {mirror for top in tops for mirror in label_folders(top)}
        images = {file for top in tops for file in find_files(top, IMAGE_SUFFIXES)}
        texts = {file for folder in (*tops, *mirrors) for file in find_files(folder, (".txt",))}
        texts -= set(map(str, self.files))
        return Pairs(label_files(sorted(texts)), Pictures(sorted(images)), is_label=is_label)

    def report_absent(self, listing: Listing, split: str) -> None:
        """Exports name splits that they did not write, so only a part of one is an error."""
        for entry in self.parts[split]:
            if not entry.exists():
                message = (
                    f"the split {split} is {entry}, which is absent. Mend or delete that line, or "
                    "name another split: {path: ..., split: NAME}."
                )
                listing.complain(self.files[0], message, fatal=bool(self.images[split]))

    def refuse(self) -> NoReturn:
        raise UserError(f"{self.files[0]}: names no images. Add 'train: images/train' or the like.")


def descriptions(source: Source) -> list[Path]:
    """The description in each of the highest folders that have one."""
    files = list(map(Path, source.matching(_DESCRIPTION)))
    files = files if source.path.is_file() else list(filter(_describes, files))
    files.sort(key=lambda file: (len(file.parts), file.suffix == ".data", file.stem != "data"))
    highest = [file for file in files if len(file.parts) == len(files[0].parts)]
    return sorted({file.parent: file for file in reversed(highest)}.values())


def around(folder: Path) -> Layout | None:
    """`folder` may hold some splits of a data set whose description lies above it."""
    for parent in folder.parents[:2]:
        for file in (
            parent / name for name in ("data.yaml", "dataset.yaml", "data.yml", "obj.data")
        ):
            with suppress(UserError):
                if _describes(file):
                    found = read(file)
                    parts = {
                        name: part
                        for name, part in found.parts.items()
                        if all(path.resolve().is_relative_to(folder.resolve()) for path in part)
                    }
                    if parts:
                        return replace(found, parts=parts)
    return None


def read(file: Path) -> Layout:
    if file.suffix.lower() == ".data":
        pairs = (line.partition("=") for line in read_text(file).splitlines())
        given: dict[str, Any] = {"names": "obj.names"} | {k.strip(): v.strip() for k, _, v in pairs}
    else:
        given = read_yaml(file)
    settings = {key.lower(): value for key, value in given.items()}
    bases = [file.parent / str(settings.get("path") or "").replace("\\", "/"), file.parent]
    entries = {
        key: [
            str(entry).strip().replace("\\", "/") for entry in (v if isinstance(v, list) else [v])
        ]
        for key, v in given.items()
        if v and isinstance(v, str | list) and key.lower() not in _NO_SPLITS
    }
    # A wrong `../train` is Roboflow's habit, and must not find a neighbouring data set.
    ups = [entry[3:] for part in entries.values() for entry in part if entry.startswith("../")]
    if any(_find(entry, bases).exists() for entry in ups):
        entries = {
            key: [entry.removeprefix("../") for entry in part] for key, part in entries.items()
        }
    parts = {
        key: [_find(e, bases, role(key) == "train") for e in part] for key, part in entries.items()
    }
    # CVAT names a split as its user did.
    parts = {k: part for k, part in parts.items() if role(k) or all(map(_is_list_or_folder, part))}
    lists = [entry for part in parts.values() for entry in part if entry.is_file()]
    rows = Rows(_classes(file, settings.get("names")), "kpt_shape" in settings)
    return Layout(file.parent, rows, parts, [file, *lists])


def label_folders(folder: Path) -> list[Path]:
    """`labels` beside the nearest `images` at or above `folder`, and the same way down from it."""
    tops = (f for f in (folder, *folder.parents) if re.search("image|^imgs?$", f.name, re.I))
    for top in dict.fromkeys([next(tops, folder), folder]):
        names = "labels", re.sub("(jpeg)?image|img", "label", top.name, flags=re.IGNORECASE)
        for labels in (_in_any_case(top.parent, [name]) for name in names):
            if labels.is_dir() and labels != top:
                below = _in_any_case(labels, folder.relative_to(top).parts)
                flat = not any(labels.glob("[!.]*/"))
                return [below] if below.is_dir() else [labels] if flat else []
    return []


def _describes(file: Path) -> bool:
    keys = rb"names|nc|train" if file.stem.lower() in ("data", "dataset") else rb"names"
    pattern = rb"(?i)(^|[\r\n])['\"]?(" + keys + rb")['\" ]*[:=]"
    return bool(re.search(pattern, head(str(file), 100_000)))


def _is_list_or_folder(path: Path) -> bool:
    return path.is_dir() or (path.suffix.lower() == ".txt" and path.is_file())


def _classes(file: Path, names: Any) -> dict[Path, dict[int, str]]:
    if isinstance(names, str):
        listed = _find(names.replace("\\", "/"), [file.parent])
        return {listed: listed_classes(listed)}
    if not names:
        return Rows.near(map(str, Rows.named_in(file.parent))).classes
    if isinstance(names, list):
        names = dict(enumerate(names))
    if not isinstance(names, dict) or not all(str(key).isdecimal() for key in names):
        raise UserError(f"{file}: expected the classes as 'names: [first, second, ...]'.")
    return {file: {int(index): str(name) for index, name in names.items()}}


def _find(entry: str, bases: Sequence[Path], whole: bool = False) -> Path:
    """Exports hold paths from another folder or machine: drop leading parts until one exists.

    A split never loses the part that names it. Only the `whole` may end up as plain `images`.
    """
    parts = PurePosixPath(entry).parts
    named = [index for index, part in enumerate(parts) if role(part)][-1:]
    bare = parts[-1:] and parts[-1].lower() == "images" and not whole
    last = named[0] if named and named[0] >= len(parts) - 2 else len(parts) - 1 - bool(bare)
    tails = [parts[start:] for start in range(max(last, 0) + 1)]
    options = [_in_any_case(base, tail) for tail in tails for base in bases]
    return next(filter(Path.exists, options), options[0])


def _in_any_case(path: Path, parts: Sequence[str]) -> Path:
    for part in parts:
        inside = [] if (path / part).exists() else path.glob("*")
        path = next((f for f in inside if f.name.casefold() == part.casefold()), path / part)
    return Path(os.path.normpath(path))


def _listed_images(file: Path, root: Path) -> list[str]:
    folder_of = cache(lambda folder: _find(folder, [file.parent, root], whole=True))
    pictures = cache(lambda: Pictures(find_files(root, IMAGE_SUFFIXES)))
    images = []
    for line in filter(None, map(str.strip, read_text(file).splitlines())):
        folder, _, name = line.replace("\\", "/").rpartition("/")
        image = f"{folder_of(folder)}/{name}"
        try:
            images.append(image if os.path.lexists(image) else pictures().find(line, root))
        except ValueError as error:
            raise UserError(f"{file}: {error}.") from None
    return images
