"""The kinds of stage. A stage holds exactly what its work reads, and its key follows from that.

A `Key` field names the cached result of an earlier stage.
"""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from dafw.config.base import Settings
from dafw.config.schema import (
    AnyAligner,
    AnyDetector,
    AnyPseudoLabeler,
    AnyTranslator,
    ClassMap,
    DataRef,
    Train,
)
from dafw.data.formats import Purpose
from dafw.data.loading import load_images, load_labelled
from dafw.data.sets import Category, ImageSet, LabelledSet
from dafw.errors import UserError
from dafw.files import code_digest, digest, file_digest
from dafw.plugin import Spec

Key = str
# The parts of dafw that cannot change a stage's result.
_PRESENTATION = ("cli", "cluster", "reporting", "verbs", "testing.py")


class Input(Settings):
    """Data on disk. Only its digest goes into a key, so moving it keeps what is cached."""

    ref: DataRef
    purpose: Purpose
    digest: str

    def _confirm(self, found: str) -> None:
        if found != self.digest:
            raise UserError(f"{self.ref.path}: changed while dafw was running. Run it again.")


class Images(Input):
    #: Set when these are exactly the images of a labelled set, to be scored or translated.
    of_labelled: bool = False

    def load(self) -> ImageSet:
        images = load_images(self.ref, self.purpose, self.of_labelled)
        self._confirm(images.digest)
        return images


class Labelled(Input):
    classes: ClassMap

    def load(self) -> LabelledSet:
        data = load_labelled(self.ref, self.purpose, self.classes)
        self._confirm(data.digest)
        return data


class Stage(Settings):
    kind: str

    @cached_property
    def key(self) -> Key:
        return f"{self.kind}-{digest(_identity(self), code_digest('dafw', _PRESENTATION))}"

    def parents(self) -> Iterator[Key]:
        return iter(())


class FitTranslator(Stage):
    kind: Literal["fit_translator"] = "fit_translator"
    translator: AnyTranslator
    source: Images
    targets: list[Images]
    seed: int


class Translate(Stage):
    kind: Literal["translate"] = "translate"
    translator: AnyTranslator
    fitted: Key
    source: Images
    targets: list[Images]  # shown beside the translations

    def parents(self) -> Iterator[Key]:
        yield self.fitted


class Round(Settings):
    """What makes a training stage a round of self-training."""

    number: int
    labels: list[Key]  # for each target
    start: Key | None
    source_weight: float
    target_weight: float
    empty_is_background: bool


class TrainDetector(Stage):
    kind: Literal["train"] = "train"
    detector: AnyDetector
    aligners: list[AnyAligner]
    train: Train
    image_size: tuple[int, int]
    classes: list[Category]
    labelled: list[Labelled]
    targets: list[Images]
    seed: int
    translated: Key | None = None
    keep_source: bool = True
    round: Round | None = None

    def parents(self) -> Iterator[Key]:
        earlier = [*self.round.labels, self.round.start] if self.round else []
        return filter(None, [self.translated, *earlier])


class Predict(Stage):
    kind: Literal["predict"] = "predict"
    model: Key
    images: Images

    def parents(self) -> Iterator[Key]:
        yield self.model


class Review(Stage):
    """A stage that reads the detections of a `Predict`."""

    detections: Key
    classes: list[Category]

    def parents(self) -> Iterator[Key]:
        yield self.detections


class Label(Review):
    kind: Literal["label"] = "label"
    labeler: AnyPseudoLabeler
    images: Images


class Score(Review):
    kind: Literal["score"] = "score"
    truth: Labelled


class Preview(Review):
    """Counts and pictures for a domain that has no labels to score against."""

    kind: Literal["preview"] = "preview"
    images: Images


AnyStage = FitTranslator | Translate | TrainDetector | Predict | Label | Score | Preview


def _identity(value: Any) -> Any:
    if isinstance(value, Input):
        return value.digest
    if isinstance(value, Path):
        files = sorted(value.rglob("*")) if value.is_dir() else [value]
        return [file_digest(file) for file in files if file.is_file()]
    if isinstance(value, BaseModel):
        fields = {name: _identity(getattr(value, name)) for name in type(value).model_fields}
        return [fields, _plugin_code(type(value)) if isinstance(value, Spec) else None]
    if isinstance(value, dict):
        return {str(key): _identity(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_identity(item) for item in value]
    return sorted(map(repr, value)) if isinstance(value, set | frozenset) else repr(value)


def _plugin_code(spec: type[Spec]) -> list[str]:
    """Digests of the whole packages that define a spec and its bases."""
    packages = {
        base.__module__.partition(".")[0] for base in spec.__mro__ if issubclass(base, Spec)
    }
    return [code_digest(package) for package in sorted(packages - {"dafw"})]
