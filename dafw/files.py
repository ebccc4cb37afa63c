"""Reading, writing and fingerprinting files, with the limits on what is read."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from dafw.errors import UserError

MEGABYTE = 2**20
MAX_JSON_BYTES = 2048 * MEGABYTE
MAX_TEXT_BYTES = 64 * MEGABYTE
MAX_XML_BYTES = 16 * MEGABYTE


def check_access(path: Path) -> None:
    """`Path.exists` takes a path in a locked folder for absent."""
    try:
        path.stat()
    except PermissionError:
        raise UserError(f"{path}: may not be read. Check its folders' permissions.") from None
    except OSError, ValueError:
        pass


def open_file(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except PermissionError:
        raise UserError(f"{path}: may not be read. Check its permissions.") from None


def readable(text: str) -> str:
    """`text` fit to print or store: bytes of a file name that are not UTF-8 are shown as cp1252."""
    return text if text.isascii() else re.sub(r"[\ud800-\udfff]", _stray_byte, text)


def _stray_byte(surrogate: re.Match[str]) -> str:
    return bytes([ord(surrogate[0]) % 256]).decode("cp1252", "replace")


def read_bytes(path: Path, limit: int) -> bytes:
    if not path.is_file():
        check_access(path)
        raise UserError(f"{path}: there is no such file.")
    if path.stat().st_size > limit:
        raise UserError(f"{path}: is over the limit of {limit // MEGABYTE} MB for such a file.")
    with open_file(path) as stream:
        return stream.read()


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
    except ValueError as error:  # such as a number of thousands of digits
        raise UserError(f"{path}: is not valid JSON: {error}.") from None


def read_xml(path: Path, limit: int = MAX_XML_BYTES) -> Any:
    """The root, as an lxml element. Tags are in lower case, and have no namespace."""
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(read_bytes(path, limit).lstrip(), parser)
        if (doctype := root.getroottree().docinfo.internalDTD) and doctype.entities():
            raise UserError(f"{path}: defines XML entities, which are refused; remove its DOCTYPE.")
        for element in root.iter(etree.Element):
            element.tag = element.tag.rpartition("}")[2].lower()
    except (etree.XMLSyntaxError, ValueError) as error:
        raise UserError(f"{path}: is not valid XML: {error.args[0]}.") from None
    return root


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
