"""Finished work, stored by key. An entry is either complete or absent."""

import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from dafw.errors import UserError
from dafw.files import digest, file_digest, file_stamp, write_json

MANIFEST = "manifest.json"
#: A file about the work, such as how long it took, and not part of its result.
SUMMARY = "summary.json"
#: Where the entries lie that grow as they are used, and so have no manifest.
STORES = {"features": "features", "survey": "surveys"}
_KEY = re.compile(r"(\w+)-[0-9a-f]{24}")

#: The running command's lease on each cache, and what ends them.
_leases: ContextVar[tuple[dict[Path, Path], ExitStack] | None] = ContextVar("leases", default=None)


@contextmanager
def holding() -> Iterator[None]:
    """Until its end, no process prunes an entry that is used inside it. Also a decorator."""
    with ExitStack() as stack:
        if _leases.get() is None:
            stack.callback(_leases.reset, _leases.set(({}, stack)))
        yield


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
        self.keep([key, *parents])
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

    def hold(self, kind: str, digest: str) -> Path:
        """The folder of an entry in one of the `STORES`, made if need be, and kept."""
        folder = self.root / STORES[kind] / f"{kind}-{digest}"
        self.keep([folder.name])
        with self._lock(folder.name):
            folder.mkdir(parents=True, exist_ok=True)
            os.utime(folder)
        return folder

    def keep(self, keys: Iterable[str]) -> None:
        """Keep these from being pruned until `holding` ends, whether they exist yet or not."""
        if (current := _leases.get()) is None:
            return
        leases, stack = current
        if self.root not in leases:
            # A folder of the keys' names, which counts for as long as its lock is held.
            lease = self.root / "locks" / f"lease-{uuid.uuid4().hex[:24]}"
            stack.callback(_end_lease, lease)
            stack.enter_context(self._lock(f"{lease.name}.lock"))
            lease.mkdir()
            leases[self.root] = lease
        for key in keys:
            (leases[self.root] / key).touch()

    def entries(self) -> Iterator[Entry]:
        """Only dafw's own: the root may be a folder that holds other things too."""
        for state in ("finished", "unfinished", *STORES.values()):
            for folder in filter(_is_entry, sorted(self.root.glob(f"{state}/*/"))):
                with suppress(FileNotFoundError):  # a run has moved it meanwhile
                    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
                    finished = state != "unfinished"
                    yield Entry(folder.name, folder, finished, size, folder.stat().st_mtime)

    def prune(self, unused_days: float) -> list[Entry]:
        """Delete the entries unused for that long, except those that a live run needs."""
        for lease in self.root.glob("locks/lease-*/"):
            if _KEY.fullmatch(lease.name):
                with suppress(Timeout), self._lock(f"{lease.name}.lock").acquire(blocking=False):
                    _end_lease(lease)  # its process was killed
        removed = []
        for entry in self.entries():
            if entry.last_used <= time.time() - unused_days * 86400:
                with suppress(Timeout), self._lock(entry.key).acquire(blocking=False):
                    leases = self.root.glob("locks/lease-*/")
                    if entry.folder.exists() and not any((d / entry.key).exists() for d in leases):
                        shutil.rmtree(entry.folder)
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


def _end_lease(lease: Path) -> None:
    shutil.rmtree(lease, ignore_errors=True)
    with suppress(OSError):
        lease.with_suffix(".lock").unlink()


def _is_entry(folder: Path) -> bool:
    if folder.is_symlink():
        return False
    state, named = folder.parent.name, _KEY.fullmatch(folder.name)
    if state == "unfinished":
        return any(folder.glob(".from-*"))
    if state != "finished":
        return named is not None and STORES.get(named[1]) == state
    try:
        return json.loads((folder / MANIFEST).read_bytes()).keys() == {"files", "parents"}
    except ValueError:
        return named is not None  # damaged
    except OSError, AttributeError:
        return False


def _is_scratch(file: Path, workspace: Path) -> bool:
    """Hidden files at the top of a workspace, such as checkpoints, are not published."""
    return file.parent == workspace and file.name.startswith(".")
