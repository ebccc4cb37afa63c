"""Finished work, stored by key. An entry is either complete or absent."""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from dafw.errors import UserError
from dafw.files import digest, file_digest, file_stamp, write_json

MANIFEST = "manifest.json"
#: A file about the work, such as how long it took, and not part of its result.
SUMMARY = "summary.json"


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
        """Whether the entry is as it was published, and so are the parents that it came from.

        A parent that is made again may come out differently, as training on a GPU does.
        """
        folder = self.folder(key)
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            return all(
                list(file_stamp((folder / name).stat())) == stamp
                or file_digest(folder / name) == content
                for name, stamp, content in manifest["files"]
            ) and all(self._content(parent) == was for parent, was in manifest["parents"].items())
        except OSError, ValueError, TypeError, KeyError, AttributeError:
            return False

    def produce(self, key: str, work: Callable[[Path], None], parents: Sequence[str] = ()) -> Path:
        """The entry's folder, after calling `work` to fill it if nobody has yet.

        `work` gets a private folder, which holds whatever an interrupted attempt left there.
        """
        folder = self.folder(key)
        with self._lock(key):
            if not self.has(key):
                if lost := [parent for parent in parents if not self.has(parent)]:
                    raise UserError(f"{lost[0]} left the cache during this run. Run it again.")
                origins = {parent: self._content(parent) for parent in parents}
                workspace = self.workspace(key)
                if not (mark := workspace / f".from-{digest(origins)}").exists():
                    shutil.rmtree(workspace, ignore_errors=True)
                    workspace.mkdir(parents=True)
                    mark.touch()
                work(workspace)
                self._publish(workspace, folder, origins)
            os.utime(folder)
        return folder

    def entries(self) -> Iterator[Entry]:
        for state in ("finished", "unfinished", "surveys", "features"):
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

    def _content(self, key: str) -> str:
        files = json.loads((self.folder(key) / MANIFEST).read_bytes())["files"]
        return digest([content for name, _, content in files if name != SUMMARY])

    def _publish(self, workspace: Path, folder: Path, parents: dict[str, str]) -> None:
        files = [
            (file.relative_to(workspace).as_posix(), file_stamp(file.stat()), file_digest(file))
            for file in sorted(workspace.rglob("*"))
            if file.is_file() and file.name != MANIFEST and not _is_scratch(file, workspace)
        ]
        write_json(workspace / MANIFEST, {"files": files, "parents": parents})
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(exist_ok=True)
        workspace.rename(folder)
        # Only now: a kill before the rename must still find the last checkpoint.
        for scratch in folder.glob(".*"):
            scratch.unlink()


def _is_scratch(file: Path, workspace: Path) -> bool:
    """Hidden files at the top of a workspace, such as checkpoints, are not published."""
    return file.parent == workspace and file.name.startswith(".")
