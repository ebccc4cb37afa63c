"""The boxes of a set of images, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from pycocotools import mask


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
            np.full(count, np.asarray(score), np.float64),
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
