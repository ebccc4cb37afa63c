"""Sets of images. An `ImageSet` has no labels, so code that gets one cannot reach any."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self
from unicodedata import normalize

import numpy as np

from dafw.data.boxes import Boxes
from dafw.files import digest


def _unknown() -> np.ndarray:
    return np.zeros(0, bool)


@dataclass(frozen=True)
class ImageSet:
    # Arrays and not lists: loader processes would copy a list's pages as they count references.
    paths: np.ndarray  # [N] str
    sizes: np.ndarray  # [N, 2] upright height and width
    digest: str  # of the images' content, in order
    names: np.ndarray  # [N] str, as the user's files call them
    ids: Sequence[int | str]  # the user's ids, kept in exports
    contents: np.ndarray = field(default_factory=_unknown)  # [N] bytes: a digest of each file
    clips: np.ndarray = field(default_factory=_unknown)  # [N] its video or sequence, or -1
    times: np.ndarray = field(default_factory=_unknown)  # [N] frame number in the clip, or NaN
    thumbnails: np.ndarray = field(default_factory=_unknown)  # [N, 64] grey; [N, 0] if unknown

    def __post_init__(self) -> None:
        defaults: dict[str, Any] = {
            "contents": b"",
            "clips": -1,
            "times": np.nan,
            "thumbnails": np.zeros(0, "u1"),
        }
        for name, value in defaults.items():
            if not len(getattr(self, name)):
                object.__setattr__(self, name, np.full((len(self), *np.shape(value)), value))

    def __len__(self) -> int:
        return len(self.paths)

    def take(self, rows: np.ndarray | Sequence[int]) -> Self:
        """The images with these indices, or under this mask."""
        rows = np.arange(len(self))[rows] if len(rows) else np.zeros(0, np.int64)
        parts = {k: v[rows] for k, v in vars(self).items() if k not in ("ids", "digest")}
        ids = [self.ids[row] for row in rows.tolist()]
        return replace(self, ids=ids, digest=digest(self.digest, rows.tolist()), **parts)

    def sample(self, count: int | None) -> Self:
        """At most `count` of the images: the same ones each time, from all over the set."""
        if count is None or count >= len(self):
            return self
        return self.take(np.sort(np.random.default_rng(0).permutation(len(self))[:count]))


@dataclass(frozen=True)
class Category:
    id: int | str
    name: str

    @property
    def key(self) -> str:
        return class_key(self.name)


def class_key(name: str) -> str:
    """Classes are the same if their names are, apart from case, spacing and Unicode form."""
    return normalize("NFC", " ".join(name.split()).casefold())


@dataclass(frozen=True)
class LabelledSet:
    images: ImageSet
    classes: Sequence[Category]
    boxes: Boxes  # sorted by image
    #: [N] images whose objects are unknown, which is not the same as having none.
    unlabelled: np.ndarray = field(default_factory=_unknown)
    #: Each crowd is one object that need not be found, as in VOC, and not a region of many.
    crowds_are_single: bool = False
    given_names: Sequence[str] = ()  # of the classes in the user's files, before any renaming

    def __post_init__(self) -> None:
        if not len(self.unlabelled):
            object.__setattr__(self, "unlabelled", np.zeros(len(self.images), bool))

    @property
    def difficult(self) -> np.ndarray:
        """[boxes] the crowds that are single objects, which a detection must overlap as usual."""
        return self.boxes.crowd & self.crowds_are_single

    @cached_property
    def digest(self) -> str:
        arrays = (*vars(self.boxes).values(), self.unlabelled, self.difficult)
        classes = [(category.id, category.name) for category in self.classes]
        return digest(self.images.digest, classes, [array.tobytes().hex() for array in arrays])

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.boxes.label, minlength=len(self.classes))
        return {category.name: int(count) for category, count in zip(self.classes, counts)}


def text_array(texts: Sequence[str]) -> np.ndarray:
    try:
        return np.array(texts, dtype=np.dtypes.StringDType())
    except UnicodeEncodeError:  # a path that is not UTF-8 fits only the wider type
        return np.array(texts, dtype=str)
