"""Sets of images. An `ImageSet` has no labels, so code that gets one cannot reach any."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from dafw.data.boxes import Boxes
from dafw.files import digest


@dataclass(frozen=True)
class ImageSet:
    # Arrays and not lists: loader processes would copy a list's pages as they count references.
    paths: np.ndarray  # [N] str
    sizes: np.ndarray  # [N, 2] upright height and width
    digest: str  # of the images' content, in order
    names: np.ndarray  # [N] str, as the user's files call them
    ids: Sequence[int | str]  # the user's ids, kept in exports

    def __len__(self) -> int:
        return len(self.paths)

    def sample(self, count: int | None) -> Self:
        """At most `count` of the images: the same ones each time, from all over the set."""
        if count is None or count >= len(self):
            return self
        rows = np.sort(np.random.default_rng(0).permutation(len(self))[:count])
        parts = {name: getattr(self, name)[rows] for name in ("paths", "sizes", "names")}
        return replace(self, ids=[self.ids[row] for row in rows.tolist()], **parts)


@dataclass(frozen=True)
class Category:
    id: int | str
    name: str

    @property
    def key(self) -> str:
        return class_key(self.name)


def class_key(name: str) -> str:
    """Classes are the same if their names are, apart from case and spacing."""
    return " ".join(name.split()).casefold()


@dataclass(frozen=True)
class LabelledSet:
    images: ImageSet
    classes: Sequence[Category]
    boxes: Boxes  # sorted by image
    #: [N] images whose objects are unknown, which is not the same as having none.
    unlabelled: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))

    def __post_init__(self) -> None:
        if not len(self.unlabelled):
            object.__setattr__(self, "unlabelled", np.zeros(len(self.images), bool))

    @cached_property
    def digest(self) -> str:
        arrays = (*vars(self.boxes).values(), self.unlabelled)
        classes = [(category.id, category.name) for category in self.classes]
        return digest(self.images.digest, classes, [array.tobytes().hex() for array in arrays])

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.boxes.label, minlength=len(self.classes))
        return {category.name: int(count) for category, count in zip(self.classes, counts)}


def text_array(texts: Sequence[str]) -> np.ndarray:
    return np.array(texts, dtype=np.dtypes.StringDType())
