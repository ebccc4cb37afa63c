"""Listing the files under a folder, and which of them dafw wrote."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dafw.data.ledger import LEDGER, written_names
from dafw.errors import UserError

_LITTER = {
    *("__macosx", "@eadir", "lost+found", "system volume information", "$recycle.bin"),
    *("thumbs.db", "desktop.ini"),
}


def walk(folder: Path | str, depth: int = 100) -> tuple[list[str], set[str]]:
    """The files in order, without what desktops and archives leave; and dafw's outputs in it."""
    written: set[str] = set()

    def below(folder: str, above: frozenset[str]) -> Iterator[str]:
        if (real := os.path.realpath(folder)) in above:  # a link that leads back up
            return
        try:
            entries = list(os.scandir(folder))
        except PermissionError:
            raise UserError(f"{folder}: may not be read. Check its permissions.") from None
        for entry in entries:
            if entry.name == LEDGER:
                written.update(outputs(folder))
            elif is_litter(entry.name):
                continue
            elif not (Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()):
                yield entry.path
            elif len(above) < depth:
                yield from below(entry.path, above | {real})

    return sorted(below(str(folder), frozenset())), written


def find_files(folder: Path | str, suffixes: tuple[str, ...] = ("",)) -> list[str]:
    """The user's files at any depth, in order. Suffixes match in any case."""
    files, written = walk(folder)
    return [file for file in files if file.lower().endswith(suffixes) and file not in written]


def outputs(folder: Path | str) -> set[str]:
    with suppress(OSError):
        return {f"{folder}/{name}" for name in written_names(Path(folder))}
    return set()


def is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LITTER
