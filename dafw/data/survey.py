"""Opens every image once to learn its size, its content's digest and whether it is intact."""

import hashlib
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from zipfile import BadZipFile

import numpy as np
from PIL import ExifTags

from dafw.cache import Cache
from dafw.data.images import open_image
from dafw.files import MEGABYTE, file_digest, file_stamp, replacing

MAX_IMAGE_BYTES = 1024 * MEGABYTE
MISSING = "the image is missing."
_RECORD = np.dtype([("height", "i4"), ("width", "i4"), ("orientation", "i4"), ("digest", "S24")])
_CHUNK = 256
# A file may change again without its stamp changing until the clock of its file system moves on.
_SETTLING_NS = 2 * 10**9


@dataclass(frozen=True)
class Survey:
    records: np.ndarray  # [N] of _RECORD; zeros for a faulty file
    faults: dict[int, str]

    @property
    def stored_sizes(self) -> np.ndarray:
        return np.stack([self.records["height"], self.records["width"]], axis=1)

    @property
    def upright_sizes(self) -> np.ndarray:
        turned = self.records["orientation"][:, None] >= 5
        return np.where(turned, self.stored_sizes[:, ::-1], self.stored_sizes)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.records["digest"].tobytes()).hexdigest()[:24]


def survey(paths: Sequence[str], *, headers_only: bool = False) -> Survey:
    """The answer for an intact set is remembered until any of its files is written again."""
    stamps = np.zeros((len(paths), 5), np.uint64)  # device, inode, size, two times
    for index, path in enumerate(paths):
        with suppress(OSError, ValueError, OverflowError):
            status = os.stat(path)  # noqa: PTH116
            stamps[index] = (status.st_dev, status.st_ino, *map(abs, file_stamp(status)))
    key = hashlib.sha256(stamps.tobytes() + "\0".join(paths).encode(errors="replace")).hexdigest()
    memo = Cache().root / "surveys" / f"survey-{key[:24]}" / "records.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(memo) as stored:
        os.utime(memo.parent)
        return Survey(stored["records"], {})

    started = time.time_ns()
    found = _inspect_all(paths, stamps, headers_only)
    if (
        not (headers_only or found.faults)
        and int(stamps[:, 4].max(initial=0)) < started - _SETTLING_NS
    ):
        with replacing(memo) as temporary:
            np.savez(temporary, records=found.records)
    return found


def _inspect_all(paths: Sequence[str], stamps: np.ndarray, headers_only: bool) -> Survey:
    # Links to one file are inspected once, if the file system numbers its files.
    identities = stamps[:, :3].copy()
    unnumbered = (identities[:, 1] == 0) & stamps.any(axis=1)
    identities[unnumbered, 0] = np.flatnonzero(unnumbered)
    _, firsts, copies = np.unique(identities, axis=0, return_index=True, return_inverse=True)

    def inspect(chunk: np.ndarray) -> list[tuple[int, int, int, str] | str]:
        return [
            _inspect(paths[i], int(stamps[i, 2]), headers_only) if stamps[i].any() else MISSING
            for i in chunk
        ]

    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, 16)) as pool:
        chunks = np.array_split(firsts, len(firsts) // _CHUNK + 1)
        results = list(chain.from_iterable(pool.map(inspect, chunks)))
    records = np.array([(0, 0, 0, "") if isinstance(r, str) else r for r in results], _RECORD)
    faulty = np.flatnonzero(records["height"][copies] == 0)
    return Survey(records[copies], {int(i): str(results[copies[i]]) for i in faulty})


def _inspect(path: str, size: int, headers_only: bool) -> tuple[int, int, int, str] | str:
    if size > MAX_IMAGE_BYTES:
        return f"is over the limit of {MAX_IMAGE_BYTES // MEGABYTE} MB for an image."
    try:
        with open_image(path) as image:
            width, height = image.size
            if not headers_only or image.format == "TIFF":  # Pillow turns a TIFF as it loads
                image.draft("L", (1, 1))  # reads all of a JPEG, but skips most of the decoding
                image.load()
            orientation = image.getexif().get(ExifTags.Base.Orientation)
    except (OSError, ValueError, SyntaxError) as error:
        return f"cannot be read as an image: {error}"
    turn = orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1
    return height, width, turn, "" if headers_only else file_digest(path)
