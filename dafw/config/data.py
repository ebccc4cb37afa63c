"""The keys that say where the data is."""

import re
import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    NonNegativeInt,
    PositiveInt,
    Tag,
    model_validator,
)

from dafw.settings import Settings, UserPath, mistake


def _usable_as_folder(name: str) -> str:
    letters = "".join("a" if unicodedata.category(c).startswith("M") else c for c in name)
    if not re.fullmatch(r"\w([\w .+=,()-]{0,98}[\w+)])?", letters):
        raise ValueError(f"'{name}' names a folder, so use up to 100 letters, digits and _-+=.,()")
    return name


Name = Annotated[str, AfterValidator(_usable_as_folder)]
Side = Annotated[int, Field(ge=32, le=4096)]
ClassMap = dict[str, str | None]


class DataRef(Settings):
    """Where a set of images is. A plain path stands for `{path: ...}`."""

    path: UserPath
    """An annotation file, a data set's folder, a folder of images, or a video."""
    images: UserPath | None = None
    """The folder of the images, if it is not found from the annotations."""
    split: str | None = None
    """Which part of a data set's folder. By default `train` to train on and `test` to score."""
    pattern: str | None = None
    """Keep only the images whose file name matches, such as `*_beta_0.02.png`."""
    stride: PositiveInt | None = None
    """Take every n-th frame of a video. By default two frames a second."""
    seed: NonNegativeInt | None = None
    """Draws the splits of a data set that has no fixed ones. By default the run's seed."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return value if isinstance(value, dict | DataRef) else {"path": value}


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


class Domain(Settings):
    name: Name
    train: DataRef
    """The training images. A target's labels are never read from here, except by an oracle."""
    test: DataRef | None = None
    """Labelled images to score on."""
    oracle_labels: DataRef | None = None
    """Labels of the training images for `oracle` variants, if `train` has none."""
    labels: Annotated[list[DataRef], BeforeValidator(_as_list)] = []
    """A few labelled frames of a target, to train on. Results say so."""


Sources = Annotated[
    Annotated[Domain, Tag("one")] | Annotated[list[Domain], Field(min_length=1), Tag("many")],
    Discriminator(lambda value: "many" if isinstance(value, list) else "one"),
]


class Data(Settings):
    image_size: tuple[Side, Side] = (128, 192)
    """Height and width. Images are scaled to fit, keeping their shape, and padded."""
    tile_scale: Annotated[float, Field(gt=0, le=4)] | None = None
    """An image that would shrink below this scale is searched in tiles, at this scale."""
    source: Sources | None = None
    """The labelled domain, or a list. With no domain at all, the embedded gallery is used."""
    targets: list[Domain] = []
    """The unlabelled domains."""
    gallery: Literal["room", "close_ups"] = "room"
    """`close_ups` is for timing: a few images of `image_size`, whose objects fill 10 to 40%."""
    classes: ClassMap = {}
    """New names for classes, in all domains. Equal names merge, and null drops a class."""
    class_names: list[str] = []
    """The classes to detect, in order. By default those that the sources have objects of."""

    @property
    def sources(self) -> list[Domain]:
        return [*_as_list(self.source)] if self.source else []

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        if self.targets and not (self.source or self.class_names):
            raise mistake("targets", "need a labelled `data.source`, or `data.class_names`.")
        if any(source.labels for source in self.sources):
            raise mistake("source", "takes no `labels`; list more data as further sources.")
        names = [domain.name.casefold() for domain in (*self.sources, *self.targets)]
        if len(set(names)) < len(names):
            raise mistake("targets", f"each domain needs its own name; found {', '.join(names)}.")
        return self
