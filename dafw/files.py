"""Reading, writing and fingerprinting files, with the limits on what is read."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dafw.errors import UserError

MEGABYTE = 2**20
MAX_JSON_BYTES = 2048 * MEGABYTE
MAX_TEXT_BYTES = 64 * MEGABYTE


def read_bytes(path: Path, limit: int) -> bytes:
    if not path.is_file():
        raise UserError(f"{path}: there is no such file.")
    if path.stat().st_size > limit:
        raise UserError(f"{path}: is over the limit of {limit // MEGABYTE} MB for such a file.")
    return path.read_bytes()


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_bytes(path, MAX_JSON_BYTES))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: is not valid JSON: {error.msg}.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise UserError(f"{path}: is nested too deeply to be read.") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file that takes the place of `path` once it is completely written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".dafw-{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(value, indent=indent))


def digest(*parts: Any) -> str:
    """A fingerprint of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def file_digest(path: Path | str) -> str:
    with open(path, "rb") as file:  # noqa: PTH123 (a Path for each of a million files is slow)
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def file_stamp(status: os.stat_result) -> tuple[int, int, int]:
    """Changes whenever the file is written, even if its modification time is put back."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
