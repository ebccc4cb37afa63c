"""The files at the path that the user gave."""

import mmap
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from dafw.config.data import DataRef
from dafw.data import images, video
from dafw.data.formats import tree
from dafw.data.formats.archive import unpack
from dafw.data.formats.coco import DESCRIPTION
from dafw.data.formats.pictures import Pictures
from dafw.errors import UserError
from dafw.files import check_access, open_file

MEDIA = images.SUFFIXES + video.SUFFIXES
_SAMPLED_FILES = 50
_NEARBY_DEPTH = 2


@dataclass(frozen=True)
class Source:
    #: The settings that the user gave: `images`, `split`, `seed` and `stride`.
    ref: DataRef
    #: A file or a folder. For a .zip, the folder that it is unpacked in.
    path: Path
    #: All files at or under `path`, in order, but for hidden ones and dafw's own outputs.
    files: list[str]
    outputs: list[str] = field(default_factory=list)
    is_output: bool = False  # as the folder of a review is

    @classmethod
    def of(cls, ref: DataRef) -> Self:
        for given in filter(None, (ref.path, ref.images)):
            check_access(given)
            if not given.exists():
                raise UserError(f"{given}: there is no such file or folder.")
        path = ref.path.resolve() if ".." in ref.path.parts else ref.path
        source = cls(ref, path, [str(path)])
        source = source.at(path) if path.is_dir() else source
        archives = source.matching(r"\.zip$")
        if len(archives) == 1 and not source.matching(r"\.(json|xml|ya?ml)$") + source.media():
            return source.at(unpack(Path(archives[0])))
        return source

    def at(self, folder: Path) -> Self:
        """The same request, for another folder."""
        files, written = tree.walk(folder)
        media = {file for file in files if file.lower().endswith(MEDIA)}
        above = set().union(*map(tree.outputs, folder.parents))
        is_output = bool(media & above) or media <= written
        written = (written | above) - media if is_output else written | above
        if len(jsons := [file for file in files if file.endswith(".json")]) <= _SAMPLED_FILES:
            written.update(file for file in jsons if DESCRIPTION.encode() in head(file, 200))
        own, outputs = ([f for f in files if (f in written) == side] for side in (False, True))
        return replace(self, path=folder, files=own, outputs=outputs, is_output=is_output)

    @property
    def root(self) -> Path:
        """The folder that was given, or that of the file."""
        return self.path if self.path.is_dir() else self.path.parent

    def matching(self, pattern: str) -> list[str]:
        """The files in whose path below `root`, such as `/day/a.txt`, `pattern` is found."""
        search, start = re.compile(pattern, re.IGNORECASE).search, len(str(self.root))
        return [file for file in self.files if search(file[start:])]

    def media(self, unless: str = "") -> list[str]:
        """The images and videos, without those that match the pattern `unless`."""
        others = set(self.matching(unless)) if unless else ()
        return [f for f in self.files if f.lower().endswith(MEDIA) and f not in others]

    def pictures(self, unless: str = "", suffixes: tuple[str, ...] = images.SUFFIXES) -> Pictures:
        """The images in `ref.images`, or else under the path, or else near it."""

        def among(files: Sequence[str], folder: Path) -> Pictures:
            return Pictures([f for f in files if f.lower().endswith(suffixes)], [folder])

        if self.ref.images:
            return among(self.at(self.ref.images).media(unless), self.ref.images)
        found, nearby = among(self.media(unless), self.root), self._nearby()
        while not found.paths and nearby:
            folder, depth = nearby.pop(0)
            with suppress(UserError, OSError):  # the user did not name these folders
                files, written = tree.walk(folder, depth)
                # A review's frames lie beside its labels. Other pictures of dafw's are drawn on.
                reviews = {Path(file).parent for file in written if file.endswith(".json")}
                files = [f for f in files if f not in written or Path(f).parent in reviews]
                found = among(files, folder)
        return found

    def _nearby(self) -> list[tuple[Path, int]]:
        """Where the images of labels that came alone may be, and how deep to look."""
        alone = self.ref.path.is_file()
        here = self.ref.path.parent if alone else self.ref.path
        beside = [(here.parent / name, 100) for name in ("images", "JPEGImages")]
        above = [(here.parent, 0)] if not alone or here.name.lower() == "annotations" else []
        return [(here / "images", 100), (here, _NEARBY_DEPTH), *beside, *above]


def head(file: str, size: int = 4096) -> bytes:
    """The start of a file. Zero bytes are left out, so that UTF-16 reads as ASCII does."""
    if not Path(file).is_file():
        return b""
    with open_file(Path(file)) as stream:
        return stream.read(size).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")


def holds(file: str, *words: str) -> bool:
    """Whether all the words are in a text file, which is not parsed for that."""
    if not head(file):
        return False
    with Path(file).open("rb") as raw, mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ) as text:
        encoding = "utf-16-le" if b"\0" in text[:8] else "utf-8"
        return all(text.find(word.encode(encoding)) >= 0 for word in words)


def some(files: Sequence[str]) -> Sequence[str]:
    """A few of the files, from all over them, to tell a format by."""
    return files[:: len(files) // _SAMPLED_FILES + 1]
