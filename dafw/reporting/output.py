"""Outputs. dafw replaces only files that it wrote, and that are still as it wrote them."""

import json
import logging
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from dafw.data import ledger
from dafw.data.ledger import Written
from dafw.errors import UserError, abridge
from dafw.files import MEGABYTE, file_digest, file_stamp, replacing

log = logging.getLogger("dafw")
DRAFT, LOCK, EARLIER = ".dafw-draft", ".dafw-lock", ".dafw-earlier"


class OutputFolder:
    def __init__(self, root: Path | str) -> None:
        self.root = Path(root)
        if self.root.exists() and not self.root.is_dir():
            raise UserError(f"{self.root}: is a file. Give a folder for the output.")
        self._read_ledger()
        self._large: dict[tuple[str, tuple[int, ...]], str] = {}

    def check(self, names: Iterable[str]) -> None:
        """Refuse if writing any of these would lose what somebody else put there."""
        taken = [name for name in names if not self._replaceable(name)]
        if foreign := [name for name in taken if name not in self._written]:
            raise UserError(
                f"{self.root}: holds files that dafw did not write and will not replace: "
                f"{abridge(foreign)}. Move them, or choose another output."
            )
        if taken:
            raise UserError(
                f"{self.root}: holds files that were changed since dafw wrote them, and that it "
                f"will not replace: {abridge(taken)}. Move them, or choose another output."
            )

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """A temporary path that becomes the file `name` once it is completely written."""
        self.check([name])
        with replacing(self.root / name) as temporary:
            yield temporary
            self.check([name])  # writing may have taken long
            self._set_aside([name])
            of_result = any(written.of_result for written in self._written.get(name, ()))
            self._note([Written(name, file_digest(temporary), of_result)])

    def write_text(self, name: str, text: str) -> None:
        with self.writing(name) as temporary:
            temporary.write_text(text, encoding="utf-8", errors="backslashreplace")

    def write_json(self, name: str, value: Any, indent: int | None = None) -> None:
        self.write_text(name, json.dumps(value, indent=indent))

    def copy(self, name: str, source: Path) -> None:
        with self.writing(name) as temporary:
            shutil.copyfile(source, temporary)

    def written_digest(self, name: str) -> str | None:
        """Of what dafw last wrote into the file."""
        return self._written[name][-1].digest if name in self._written else None

    def result_names(self) -> list[str]:
        """The files of the run's result that the folder holds."""
        root = self.root.resolve()
        return [
            name
            for name, versions in self._written.items()
            if versions[-1].of_result
            and (self.root / name).is_file()
            and (self.root / name).parent.resolve().is_relative_to(root)
        ]

    @contextmanager
    def publishing(self, keep: Callable[[str], bool]) -> Iterator[OutputFolder]:
        """A draft of a result. Once complete, it takes the earlier result's place, but for `keep`.

        The files at its top are the first to go and the last to come, so even a kill in between
        leaves no report beside another run's files.
        """
        self.root.mkdir(parents=True, exist_ok=True)
        with FileLock(self.root / LOCK):
            shutil.rmtree(self.root / DRAFT, ignore_errors=True)
            try:
                yield (draft := OutputFolder(self.root / DRAFT))
                self._replace_result(draft, keep)
            finally:
                shutil.rmtree(self.root / DRAFT, ignore_errors=True)

    def _replace_result(self, draft: OutputFolder, keep: Callable[[str], bool]) -> None:
        self._read_ledger()
        files = (f for f in draft.root.rglob("*") if f.is_file() and f.name != ledger.LEDGER)
        new = {file.relative_to(draft.root).as_posix(): file for file in files}
        self.check(new)
        old = [name for name in self.result_names() if name in new or not keep(name)]
        if changed := {name for name in old if name not in new and not self._replaceable(name)}:
            log.warning(
                f"{self.root}: {abridge(sorted(changed))}: changed since an earlier run, and so "
                "kept. No part of this result."
            )
        self._set_aside(old)
        for name in sorted({*old} - changed, key=lambda name: "/" in name):
            self._remove(name)
        self._note(
            [
                Written(name, draft.written_digest(name) or file_digest(file), True)
                for name, file in new.items()
            ]
        )
        for name in sorted(new, key=lambda name: "/" not in name):
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            new[name].replace(self.root / name)
        present = (
            own[-1 if name in new else 0 :]
            for name, own in self._written.items()
            if (self.root / name).exists()
        )
        ledger.rewrite(self.root, (written for own in present for written in own))
        self._read_ledger()

    def _read_ledger(self) -> None:
        self._written: dict[str, list[Written]] = {}
        for written in ledger.read_ledger(self.root):
            self._written.setdefault(written.name, []).append(written)

    def _note(self, files: list[Written]) -> None:
        """Before a file takes its place, so that it is never there without being listed."""
        ledger.note(self.root, files)
        for written in files:
            self._written.setdefault(written.name, []).append(written)

    def _digests(self, name: str) -> set[str]:
        return {written.digest for written in self._written.get(name, ()) if written.digest}

    def _replaceable(self, name: str) -> bool:
        file = self.root / name
        if not file.is_file():
            return not file.exists()
        if not file.stat().st_size:
            return True
        if digests := self._digests(name):
            return self._digest_now(name) in digests
        return name in self._written

    def _digest_now(self, name: str) -> str:
        """A model is checked before and after a run, and read again only if it was touched."""
        file = self.root / name
        if (status := file.stat()).st_size < MEGABYTE:
            return file_digest(file)
        if (seen := (name, file_stamp(status))) not in self._large:
            self._large[seen] = file_digest(file)
        return self._large[seen]

    def _set_aside(self, names: Iterable[str]) -> None:
        """Files listed without a digest may have been changed, so they are moved and not lost."""
        for name in names:
            if name in self._written and not self._digests(name) and (self.root / name).is_file():
                if not (earlier := self.root / EARLIER).exists():
                    log.warning(f"{earlier}: now holds the replaced files of an older dafw.")
                (earlier / name).parent.mkdir(parents=True, exist_ok=True)
                (self.root / name).replace(earlier / name)

    def _remove(self, name: str) -> None:
        (self.root / name).unlink(missing_ok=True)
        with suppress(OSError):  # at the first folder that is not empty
            for parent in Path(name).parents[:-1]:
                (self.root / parent).rmdir()


def check_file(file: Path) -> None:
    """Refuse now what `writing_file` would refuse."""
    if file.exists() and not file.is_file():
        raise UserError(f"{file}: is not a file. Give the name of one to write.")
    OutputFolder(file.parent).check([file.name])


def writing_file(file: Path) -> AbstractContextManager[Path]:
    """`OutputFolder.writing` for a file on its own."""
    return OutputFolder(file.parent).writing(file.name)
