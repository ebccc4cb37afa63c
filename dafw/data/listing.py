"""What a format's reader found, before any image is opened or any box is checked."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from unicodedata import normalize

from dafw.data.boxes import Boxes
from dafw.data.sets import Category
from dafw.errors import UserError
from dafw.files import readable

#: An error stops the work, a warning was repaired or left out, and a note is as it should be.
type Severity = Literal["error", "warning", "note"]
#: What picking apart a malformed file raises.
FAULTS = UserError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError


@dataclass(frozen=True)
class Problem:
    file: str
    message: str
    severity: Severity = "error"

    @property
    def fatal(self) -> bool:
        return self.severity == "error"

    def __str__(self) -> str:
        return readable(f"{self.file}: {self.message}")


@dataclass
class Listing:
    origin: Path  # the file or folder that was read; images are named from here
    relative: bool = False  # boxes are fractions of the image's sides
    crowds_are_single: bool = False  # as VOC's difficult objects are
    has_labels: bool = True
    paths: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    ids: list[int | str] = field(default_factory=list)
    sizes: list[tuple[int, int]] = field(default_factory=list)  # declared height, width; or 0, 0
    label_files: list[str] = field(default_factory=list)
    frames: dict[int, tuple[str, int]] = field(default_factory=dict)  # by row: video, number
    classes: list[Category] = field(default_factory=list)
    rows: list[tuple[int, float, float, float, float, int, bool]] = field(default_factory=list)
    regions: list[tuple[int, float, float, float, float]] = field(default_factory=list)
    unlabelled: list[int] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # shapes that give no box, by kind
    problems: list[Problem] = field(default_factory=list)
    searched: Sequence[object] = ()  # where the images were sought
    used: set[str] = field(default_factory=set)
    _labels: dict[str, int] = field(default_factory=dict)

    def add_image(
        self,
        path: str,
        name: str | None = None,
        label_file: str = "",
        identity: int | str | None = None,
        frame: tuple[str, int] | None = None,
    ) -> None:
        """What is added next belongs to this image. `frame` is its video, and its number there."""
        self.names.append(readable(name or path.removeprefix(f"{self.origin}/")))
        if frame:
            self.frames[len(self.paths)] = frame
        self.paths.append(path)
        self.ids.append(len(self.paths) if identity is None else identity)
        self.sizes.append((0, 0))
        self.label_files.append(label_file or path)
        if label_file:
            self.used.add(label_file)

    def declare_size(self, width: Any, height: Any) -> None:
        """The size that the labels were drawn at, which is checked against the image's."""
        size = int(float(height or 0)), int(float(width or 0))
        if max(map(abs, size)) >= 2**31:
            raise ValueError(f"{width}×{height} is no image's size")
        self.sizes[-1] = size

    def add_box(self, xyxy: Sequence[Any], label: int, crowd: bool = False) -> None:
        x1, y1, x2, y2 = map(float, xyxy)
        self.rows.append((len(self.paths) - 1, x1, y1, x2, y2, label, crowd))

    def add_region(self, xyxy: Sequence[Any]) -> None:
        """A crowd of every class."""
        x1, y1, x2, y2 = map(float, xyxy)
        self.regions.append((len(self.paths) - 1, x1, y1, x2, y2))

    def mark_unlabelled(self) -> None:
        """The image's objects are unknown, which is not the same as having none."""
        self.unlabelled.append(len(self.paths) - 1)

    def label(self, name: str, identity: int | str | None = None) -> int:
        """The index of the class with this name, which is added if it is new."""
        if name not in self._labels:
            if not isinstance(name, str) or not isinstance(identity, int | float | str | None):
                raise TypeError(f"the class {name!r:.60} needs a name, and a plain id if any")
            # Control characters would reach the terminal, and tell equal names apart unseen.
            clean = re.sub(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f]", "", readable(name))
            if not clean.strip():
                raise ValueError("a class has no name")
            self._labels[name] = len(self.classes)
            identity = len(self.classes) + 1 if identity is None else identity
            self.classes.append(Category(identity, normalize("NFC", clean.strip())))
        return self._labels[name]

    def use(self, *files: str | Path) -> None:
        """Files that were read but are no image's own, so that they are not reported as unused."""
        self.used.update(map(str, files))

    def complain(self, file: object, message: str, fatal: bool = True) -> None:
        self.problems.append(Problem(str(file), message, "error" if fatal else "warning"))

    @contextmanager
    def reading(self, file: object, what: str = "") -> Iterator[None]:
        """A missing key or a wrong value inside becomes an error that names `file` and `what`."""
        try:
            yield
        except UserError as error:
            where, _, message = str(error).partition(": ")
            self.complain(where, message)
        except FAULTS as error:
            self.complain(file, f"{what} {describe_fault(error)}".strip())

    def boxes(self) -> Boxes:
        image, *corners, label, crowd = zip(*self.rows) if self.rows else [()] * 7
        return Boxes.of(image, list(zip(*corners)), label, crowd)


def describe_fault(error: Exception) -> str:
    return f"has no {error}." if isinstance(error, KeyError) else f"is malformed: {error}."


#: Reads one split. Its argument says whether to read the labels too.
Reader = Callable[[bool], Listing]
