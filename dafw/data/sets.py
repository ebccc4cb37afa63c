"""Sets of images. An `ImageSet` has no labels, so code that gets one cannot reach any."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from pycocotools import mask

from dafw.files import digest


@dataclass(frozen=True)
class Boxes:
    """The boxes of a whole set, one row each, in pixels of the upright image."""

    image: np.ndarray  # [N] index of the image
    xyxy: np.ndarray  # [N, 4]
    label: np.ndarray  # [N] index of the class
    crowd: np.ndarray  # [N] regions that are neither objects nor background
    score: np.ndarray  # [N] 1 for ground truth

    @classmethod
    def of(cls, image: Any, xyxy: Any, label: Any, crowd: Any = False, score: Any = 1) -> Self:
        count = len(image)
        return cls(
            np.asarray(image, np.int64),
            np.asarray(xyxy, np.float64).reshape(count, 4),
            np.asarray(label, np.int64),
            np.full(count, crowd, bool),
            np.full(count, score, np.float64),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        parts = [cls.of([], [], []), *parts]
        return cls(
            *(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls))
        )

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, rows: np.ndarray | np.bool | slice) -> Self:
        return type(self)(*(getattr(self, f.name)[rows] for f in fields(self)))

    def in_image(self, index: int) -> Self:
        """The boxes of one image. The rows must be sorted by image."""
        return self[slice(*self.image.searchsorted([index, index + 1]))]

    def ranked(self) -> Self:
        """Sorted by image, and best first in each."""
        return self[np.lexsort((-self.score, self.image))]

    def sorted(self) -> Self:
        return self[np.argsort(self.image, kind="stable")]

    @property
    def sides(self) -> np.ndarray:
        """[N, 2] widths and heights."""
        return self.xyxy[:, 2:] - self.xyxy[:, :2]

    def overlaps(self, other: Self) -> np.ndarray:
        """[N, M] IoUs of boxes of one class, else 0. With a crowd, the share inside it."""
        ours, theirs = (np.hstack([boxes.xyxy[:, :2], boxes.sides]) for boxes in (self, other))
        ious = np.reshape(
            mask.iou(ours, theirs, other.crowd.astype(np.uint8)), (len(self), len(other))
        )
        return ious * (self.label[:, None] == other.label)

    def mirrored(self, widths: np.ndarray | int) -> Self:
        """Left to right, in an image of that width for each box."""
        x1, y1, x2, y2 = self.xyxy.T
        return replace(self, xyxy=np.stack([widths - x2, y1, widths - x1, y2], axis=1))

    def clipped(self, sizes: np.ndarray) -> Self:
        """Cut to the images' `sizes` [images, 2], which are heights and widths; 0 is unknown."""
        limits = np.tile(sizes[self.image][:, ::-1], 2)
        return replace(self, xyxy=np.where(limits > 0, self.xyxy.clip(0, limits), self.xyxy))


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
        return replace(self, ids=[self.ids[row] for row in rows], **parts)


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
