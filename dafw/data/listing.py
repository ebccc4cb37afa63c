"""What a format's reader found, before any image is opened or any box is checked."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from dafw.data.boxes import Boxes
from dafw.data.sets import Category


@dataclass(frozen=True)
class Problem:
    file: str
    message: str
    fatal: bool = True  # otherwise it was repaired, and is only reported

    def __str__(self) -> str:
        return f"{self.file}: {self.message}"


@dataclass
class Listing:
    origin: Path
    paths: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    ids: list[int | str] = field(default_factory=list)
    sizes: list[tuple[int, int]] = field(default_factory=list)  # declared height, width; or 0, 0
    label_files: list[str] = field(default_factory=list)
    classes: list[Category] = field(default_factory=list)
    rows: list[tuple[int, float, float, float, float, int, bool]] = field(default_factory=list)
    unlabelled: list[int] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    searched: list[str] = field(default_factory=list)  # where images were sought in vain
    has_labels: bool = True
    relative: bool = False  # boxes are fractions of the image's sides
    crowds_are_single: bool = False  # as VOC's difficult objects are
    _labels: dict[str, int] = field(default_factory=dict)

    def add_image(
        self,
        path: str,
        name: str | None = None,
        size: tuple[int, int] = (0, 0),
        label_file: str = "",
        identity: int | str | None = None,
    ) -> None:
        self.paths.append(path)
        self.names.append(name or path.removeprefix(f"{self.origin}/"))
        self.ids.append(len(self.paths) if identity is None else identity)
        self.sizes.append(size)
        self.label_files.append(label_file or path)

    def add_box(self, xyxy: tuple[float, ...], label: int, crowd: bool = False) -> None:
        """A box on the image added last."""
        x1, y1, x2, y2 = xyxy
        self.rows.append((len(self.paths) - 1, x1, y1, x2, y2, label, crowd))

    def label(self, name: str, identity: int | str | None = None) -> int:
        """The index of the class with this name, which is added if it is new."""
        if name not in self._labels:
            self._labels[name] = len(self.classes)
            # Control characters would reach the terminal, and tell equal names apart unseen.
            clean = re.sub(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f]", "", name)
            self.classes.append(
                Category(len(self.classes) + 1 if identity is None else identity, clean)
            )
        return self._labels[name]

    def complain(self, file: object, message: str, fatal: bool = True) -> None:
        self.problems.append(Problem(str(file), message, fatal))

    def boxes(self) -> Boxes:
        image, *corners, label, crowd = zip(*self.rows) if self.rows else [()] * 7
        return Boxes.of(image, list(zip(*corners)), label, crowd)


#: Reads one split. Its argument says whether to read the labels too.
Reader = Callable[[bool], Listing]
