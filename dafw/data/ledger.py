"""A folder's list of the files that dafw wrote there, and of what it wrote into them.

It keeps outputs from being read back as data, and files that were changed from being replaced.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from dafw.files import replacing

LEDGER = ".dafw-files"


class Written(NamedTuple):
    name: str  # with forward slashes, from the ledger's folder
    digest: str | None  # dafw 0.2.0 kept none
    of_result: bool  # part of a run's result, which is replaced as a whole


def read_ledger(folder: Path) -> list[Written]:
    try:
        lines = (folder / LEDGER).read_text("utf-8", "surrogateescape").split("\n")
    except FileNotFoundError, NotADirectoryError:
        return []
    return [_parse(line) for line in lines if line]


def written_names(folder: Path) -> set[str]:
    return {written.name for written in read_ledger(folder)}


def note(folder: Path, files: Iterable[Written]) -> None:
    with (folder / LEDGER).open("a", encoding="utf-8") as ledger:
        ledger.write(_lines(files))


def rewrite(folder: Path, files: Iterable[Written]) -> None:
    with replacing(folder / LEDGER) as temporary:
        temporary.write_text(_lines(files), encoding="utf-8")


def _lines(files: Iterable[Written]) -> str:
    # The line break comes first, in case the last line was cut.
    return "".join(f"\n{json.dumps(written)}" for written in files)


def _parse(line: str) -> Written:
    try:
        name, digest, of_result = json.loads(line)
    except ValueError, TypeError:
        return Written(line, None, of_result=True)
    return Written(str(name), digest, of_result)
