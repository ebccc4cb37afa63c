"""Splits: telling them by their names, and choosing one."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from dafw.config.data import DataRef
from dafw.errors import UserError, abridge, suggest

Purpose = Literal["train", "test"]
_WORDS = {"train": ("train", "trainval"), "test": ("test", "val")}
_FOLDER = re.compile(r"(?:obj_)?(train|val|test)(ing|val|id|idation)?([_ -]?(set|data))?(\d{4})?")


class Part(NamedTuple):
    folder: Path  # which holds all of the files
    files: list[str]


def role(name: str) -> str | None:
    """`train`, `val` or `test`, if the name is just a spelling of that, as `Validation` is."""
    return match[1] if (match := _FOLDER.fullmatch(name.lower())) else None


def folder_role(file: str, root: Path) -> str | None:
    """The role of the first folder between `root` and the file that has one."""
    return _split_folder(file.rpartition("/")[0], str(root))[0]


def by_split(files: Iterable[str], root: Path) -> dict[str, Part]:
    """The files by the folders such as `train` and `test` that they are in. Others are `train`."""
    groups: dict[str, list[str]] = defaultdict(list)
    folders: dict[str, set[str]] = defaultdict(set)
    for file in files:
        found, folder = _split_folder(file.rpartition("/")[0], str(root))
        groups[found or "train"].append(file)
        folders[found or "train"].add(folder)
    parts = {}
    for found, group in groups.items():
        folder = folders[found].pop() if len(folders[found]) == 1 else str(root)
        unnamed = "all" if list(groups) == ["train"] else found
        parts[unnamed if folder == str(root) else Path(folder).name] = Part(Path(folder), group)
    return parts or {"all": Part(root, [])}


def fitting(names: Collection[str], purpose: Purpose) -> list[str]:
    """The splits whose names say that they are for `purpose`."""
    return next(filter(None, (_saying(names, word) for word in _WORDS[purpose])), [])


def held_out(names: Collection[str]) -> set[str]:
    return {*_saying(names, "val"), *_saying(names, "test")} - {*_saying(names, "train")}


def spelt(split: str, names: Collection[str]) -> str | None:
    """The name among `names` that is `split`, in any letter case."""
    return split if split in names else {n.casefold(): n for n in names}.get(split.casefold())


def choose(ref: DataRef, names: Collection[str], purpose: Purpose) -> str:
    """The split that `ref` names, or else the one meant for `purpose`."""
    if ref.split is not None:
        if (name := spelt(ref.split, names)) is None:
            raise UserError(f"{ref.path}: has no split '{ref.split}'. {suggest(ref.split, names)}")
        return name
    if len(options := fitting(names, purpose) or list(names)) == 1:
        return options[0]
    raise UserError(
        f"{ref.path}: holds the splits {abridge(names)}, and it is unclear which to {purpose} on. "
        "Give the path of one, or name it: {path: ..., split: NAME}."
    )


def _saying(names: Collection[str], word: str) -> list[str]:
    pattern = rf"(?<![a-z]){word}(ing|id|idation)?(set)?(?![a-z])"
    return [name for name in names if re.search(pattern, name.lower())]


@lru_cache(4096)
def _split_folder(folder: str, root: str) -> tuple[str | None, str]:
    names = folder.removeprefix(root).split("/") if folder.startswith(f"{root}/") else []
    for depth, name in enumerate(names):
        if found := role(name):
            return found, root + "/".join(names[: depth + 1])
    return None, root
