"""Finished work, stored by key. An entry is either complete or absent."""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from dafw.files import file_digest, file_stamp, write_json

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Entry:
    key: str
    folder: Path
    finished: bool
    size: int
    last_used: float


class Cache:
    def __init__(self, root: Path | str | None = None) -> None:
        chosen = root or os.environ.get("DAFW_CACHE") or user_cache_path("dafw")
        self.root = Path(chosen).expanduser().resolve()

    def folder(self, key: str) -> Path:
        return self.root / "finished" / key

    def workspace(self, key: str) -> Path:
        return self.root / "unfinished" / key

    def has(self, key: str) -> bool:
        """Whether the entry exists and every file in it is as it was published."""
        folder = self.folder(key)
        try:
            return all(
                list(file_stamp((folder / name).stat())) == stamp
                or file_digest(folder / name) == content
                for name, stamp, content in json.loads((folder / MANIFEST).read_bytes())
            ) and any(file.name != MANIFEST for file in folder.iterdir())
        except (OSError, ValueError, TypeError):
            return False

    def produce(self, key: str, work: Callable[[Path], None]) -> Path:
        """The entry's folder, after calling `work` to fill it if nobody has yet.

        `work` gets a private folder, which holds whatever an interrupted attempt left there.
        """
        folder = self.folder(key)
        with self._lock(key):
            if not self.has(key):
                workspace = self.workspace(key)
                workspace.mkdir(parents=True, exist_ok=True)
                work(workspace)
                self._publish(workspace, folder)
            os.utime(folder)
        return folder

    def entries(self) -> Iterator[Entry]:
        for state in ("finished", "unfinished", "surveys"):
            for folder in sorted(self.root.glob(f"{state}/*/")):
                size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
                finished = state != "unfinished"
                yield Entry(folder.name, folder, finished, size, folder.stat().st_mtime)

    def prune(self, unused_days: float) -> list[Entry]:
        """Delete the entries unused for that long, except those that a run is writing."""
        removed = []
        for entry in self.entries():
            if entry.last_used <= time.time() - unused_days * 86400:
                try:
                    with self._lock(entry.key).acquire(blocking=False):
                        shutil.rmtree(entry.folder)
                except Timeout:
                    continue
                removed.append(entry)
        return removed

    def _lock(self, key: str) -> FileLock:
        (self.root / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / "locks" / key)

    def _publish(self, workspace: Path, folder: Path) -> None:
        manifest = [
            (file.relative_to(workspace).as_posix(), file_stamp(file.stat()), file_digest(file))
            for file in sorted(workspace.rglob("*"))
            if file.is_file() and file.name != MANIFEST and not _is_scratch(file, workspace)
        ]
        write_json(workspace / MANIFEST, manifest)
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(exist_ok=True)
        workspace.rename(folder)
        # Only now: a kill before the rename must still find the last checkpoint.
        for scratch in folder.glob(".*"):
            scratch.unlink()


def _is_scratch(file: Path, workspace: Path) -> bool:
    """Hidden files at the top of a workspace, such as checkpoints, are not published."""
    return file.parent == workspace and file.name.startswith(".")
