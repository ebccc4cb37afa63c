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
from PIL import Image

from dafw.cache import Cache
from dafw.code import module_digest
from dafw.data.images import DAMAGE, TURNS, decoded, open_image, orientation, upright_rgb
from dafw.errors import UserError
from dafw.files import MEGABYTE, file_digest, file_stamp, replacing

MAX_IMAGE_BYTES = 1024 * MEGABYTE
MISSING = "the image is missing."
_THUMBNAIL = (8, 8)  # upright and grey: it finds copies that were saved again, and sequences
_RECORD = np.dtype(
    [
        ("height", "i4"),
        ("width", "i4"),
        ("orientation", "i4"),
        ("digest", "S24"),
        ("thumbnail", "u1", (64,)),
    ]
)
type _Record = tuple[int, int, int, str, np.ndarray | int]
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
    def digests(self) -> np.ndarray:
        """[N] of each file's content; empty where only the header was read."""
        return self.records["digest"]

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.records["digest"].tobytes()).hexdigest()[:24]


def survey(paths: Sequence[str], *, headers_only: bool = False) -> Survey:
    """The answer for an intact set is remembered until any of its files is written again."""
    stamps = np.zeros((len(paths), 5), np.uint64)  # device, inode, size, two times
    for index, path in enumerate(paths):
        try:
            status = os.stat(path)  # noqa: PTH116
            stamps[index] = (status.st_dev, status.st_ino, *map(abs, file_stamp(status)))
        except PermissionError:
            raise UserError(f"{path}: may not be read. Check its folder's permissions.") from None
        except OSError, ValueError, OverflowError:
            continue  # reported as missing
    names = "\0".join([module_digest(__name__), *paths]).encode(errors="replace")
    key = hashlib.sha256(stamps.tobytes() + names).hexdigest()
    memo = Cache().root / "surveys" / f"survey-{key[:24]}" / "records.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(memo) as stored:
        with suppress(OSError):
            os.utime(memo.parent)
        return Survey(stored["records"], {})

    started = time.time_ns()
    found = _inspect_all(paths, stamps, headers_only)
    if (
        not (headers_only or found.faults)
        and int(stamps[:, 4].max(initial=0)) < started - _SETTLING_NS
    ):
        with suppress(OSError), replacing(memo) as temporary:  # the cache may be read-only
            np.savez(temporary, records=found.records)
    return found


def _inspect_all(paths: Sequence[str], stamps: np.ndarray, headers_only: bool) -> Survey:
    # Links to one file are inspected once, if the file system numbers its files.
    identities = stamps[:, :3].copy()
    unnumbered = (identities[:, 1] == 0) & stamps.any(axis=1)
    identities[unnumbered, 0] = np.flatnonzero(unnumbered)
    _, firsts, copies = np.unique(identities, axis=0, return_index=True, return_inverse=True)

    def inspect(chunk: np.ndarray) -> list[_Record | str]:
        return [
            _inspect(paths[i], int(stamps[i, 2]), headers_only) if stamps[i].any() else MISSING
            for i in chunk
        ]

    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, 16)) as pool:
        chunks = np.array_split(firsts, len(firsts) // _CHUNK + 1)
        results = list(chain.from_iterable(pool.map(inspect, chunks)))
    records = np.array([(0, 0, 0, "", 0) if isinstance(r, str) else r for r in results], _RECORD)
    faulty = np.flatnonzero(records["height"][copies] == 0)
    return Survey(records[copies], {int(i): str(results[copies[i]]) for i in faulty})


def _inspect(path: str, size: int, headers_only: bool) -> _Record | str:
    if size > MAX_IMAGE_BYTES:
        return f"is over the limit of {MAX_IMAGE_BYTES // MEGABYTE} MB for an image."
    try:
        with open_image(path) as image:
            width, height = image.size
            thumbnail = 0 if headers_only else _thumbnail(image)
            if image.format == "TIFF":  # Pillow turns a TIFF as it loads
                image.load()
            turn = orientation(image)
    except DAMAGE as error:
        return f"cannot be read as an image: {error}"
    return height, width, turn, "" if headers_only else file_digest(path), thumbnail


def _thumbnail(image: Image.Image) -> np.ndarray:
    # A draft reads all of a JPEG, but skips most of the decoding.
    if image.format == "JPEG" and (draft := image.draft("L", (64, 64))):
        pixels = decoded(image)
        box = draft[1] if pixels is image else None
        small = pixels.convert("L").resize(_THUMBNAIL, Image.Resampling.BILINEAR, box)
        turn = TURNS.get(orientation(image))
        return np.asarray(small if turn is None else small.transpose(turn)).ravel()
    small = upright_rgb(image).convert("L").resize(_THUMBNAIL, Image.Resampling.BILINEAR)
    return np.asarray(small).ravel()
