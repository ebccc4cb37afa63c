"""Outputs, among which dafw replaces its own files and no others."""

import json
import shutil
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from dafw.errors import UserError, abridge
from dafw.files import read_text, replacing

LEDGER = ".dafw-files"


class OutputFolder:
    def __init__(self, root: Path | str) -> None:
        self.root = Path(root)
        if self.root.exists() and not self.root.is_dir():
            raise UserError(f"{self.root}: is a file. Give a folder for the output.")
        ledger = self.root / LEDGER
        self._own = set(read_text(ledger).splitlines()) if ledger.exists() else set()

    def check(self, names: Iterable[str]) -> None:
        """Refuse if any of these is a file that dafw did not write."""
        if foreign := [n for n in names if n not in self._own and (self.root / n).exists()]:
            raise UserError(
                f"{self.root}: holds files that dafw did not write and will not replace: "
                f"{abridge(foreign)}. Move them, or choose another folder."
            )

    def writing(self, name: str) -> AbstractContextManager[Path]:
        """A temporary path that becomes the file `name` once it is completely written."""
        self.check([name])
        if name not in self._own:
            self.root.mkdir(parents=True, exist_ok=True)
            with (self.root / LEDGER).open("a", encoding="utf-8") as ledger:
                ledger.write(f"\n{name}")  # the line break comes first, in case the last was cut
            self._own.add(name)
        return replacing(self.root / name)

    def write_text(self, name: str, text: str) -> None:
        with self.writing(name) as temporary:
            temporary.write_text(text, encoding="utf-8")

    def write_json(self, name: str, value: Any, indent: int | None = None) -> None:
        self.write_text(name, json.dumps(value, indent=indent))

    def copy(self, name: str, source: Path) -> None:
        with self.writing(name) as temporary:
            shutil.copyfile(source, temporary)


def check_replaceable(file: Path, signature: bytes) -> None:
    """Refuse an existing `file`, unless `signature` near its start shows that dafw wrote it."""
    if file.exists() and not file.is_file():
        raise UserError(f"{file}: is not a file. Give the name of one to write.")
    if file.exists() and file.stat().st_size:
        with file.open("rb") as stream:
            if signature not in stream.read(100):
                raise UserError(f"{file}: is not an earlier output, so it is not replaced.")
