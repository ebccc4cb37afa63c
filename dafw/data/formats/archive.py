"""Data sets that are still in their .zip."""

import lzma
import os
import shutil
import zlib
from pathlib import Path, PureWindowsPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from dafw.cache import Cache
from dafw.code import module_digest
from dafw.data.formats.tree import is_litter
from dafw.errors import UserError
from dafw.files import MEGABYTE, digest, file_stamp

MAX_ENTRIES = 1_000_000
MAX_BYTES = 64 * 1024 * MEGABYTE
MAX_GROWTH = 200  # times the archive's size, once that is over SMALL_BYTES
SMALL_BYTES = 256 * MEGABYTE
_ENCRYPTED, _UTF8 = 0x1, 0x800
_DAMAGE = BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, ValueError


def unpack(archive: Path) -> Path:
    """A cached folder of the archive's files, because training reads them in random order."""

    def write(folder: Path) -> None:
        shutil.rmtree(folder / "files", ignore_errors=True)
        (folder / "files").mkdir()
        with ZipFile(archive) as source:
            for name, entry in _members(archive, source.infolist(), folder).items():
                (file := folder / "files" / name).parent.mkdir(parents=True, exist_ok=True)
                # A link becomes a plain file, and zipfile reads no more than the declared size.
                with source.open(entry) as packed, file.open("xb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)

    identity = str(archive.resolve()), file_stamp(archive.stat()), module_digest(__name__)
    try:
        root = Cache().produce(f"unpacked-{digest(identity)}", write) / "files"
    except (*_DAMAGE, OSError) as error:
        raise UserError(f"{archive}: cannot be unpacked: {error}.") from None
    inside = list(root.iterdir())
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else root


def _members(archive: Path, entries: list[ZipInfo], folder: Path) -> dict[str, ZipInfo]:
    size = sum(entry.file_size for entry in entries)
    limit = min(MAX_BYTES, max(SMALL_BYTES, MAX_GROWTH * archive.stat().st_size))
    if len(entries) > MAX_ENTRIES or size > limit:
        raise UserError(
            f"{archive}: holds {len(entries):,} files of {size // MEGABYTE:,} MB, over the limit "
            f"of {MAX_ENTRIES:,} files and {limit // MEGABYTE:,} MB. Unpack it yourself."
        )
    if size > shutil.disk_usage(folder).free:
        raise UserError(f"{archive}: needs {size // MEGABYTE:,} MB in the cache, which lacks them.")
    members: dict[str, ZipInfo] = {}
    for entry in entries:
        # Without the flag, the name is in the bytes of the system that wrote it.
        raw = entry.filename.encode("utf-8" if entry.flag_bits & _UTF8 else "cp437", "replace")
        path = PureWindowsPath(os.fsdecode(raw))
        if path.anchor or ".." in path.parts:
            raise UserError(f"{archive}: {entry.filename!r} would lie outside it. Pack it again.")
        if entry.flag_bits & _ENCRYPTED:
            raise UserError(f"{archive}: needs a password. Unpack it yourself.")
        if entry.filename.endswith(("/", "\\")) or any(map(is_litter, path.parts)):
            continue
        if members.setdefault(path.as_posix(), entry) is not entry:
            raise UserError(f"{archive}: holds {entry.filename!r} twice. Pack it again.")
    return members
