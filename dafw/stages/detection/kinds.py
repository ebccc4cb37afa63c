"""What each stage of the detection task reads."""

from collections.abc import Iterator
from itertools import chain
from typing import Literal

from dafw.config.base import Settings, UserPath
from dafw.config.schema import (
    AnyAligner,
    AnyDetector,
    AnyPseudoLabeler,
    AnyTranslator,
    ClassMap,
    Train,
)
from dafw.data.sets import Category
from dafw.plugin import View
from dafw.stages.stage import Images, Key, Labelled, Stage


class FitTranslator(Stage):
    module = "detection.translation"

    kind: Literal["fit_translator"] = "fit_translator"
    translator: AnyTranslator
    source: Images
    targets: list[Images]
    seed: int


class Translate(Stage):
    module = "detection.translation"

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
    labels: list[Key] = []  # for each target, unless they are made `online`
    online: AnyPseudoLabeler | None = None
    start: Key | None
    source_weight: float
    target_weight: float
    regress: bool
    classify: bool
    empty_is_background: bool = False


class TrainDetector(Stage):
    module = "detection.training"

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
    module = "detection.inference"

    kind: Literal["predict"] = "predict"
    model: Key
    images: Images
    view: View = View()

    def parents(self) -> Iterator[Key]:
        yield self.model


class Consult(Stage):
    """Detections from outside the experiment, in its classes: a model's, or those in a file."""

    module = "detection.inference"

    kind: Literal["consult"] = "consult"
    file: UserPath
    is_model: bool
    images: Images
    view: View
    classes: list[Category]
    names: ClassMap


class Estimate(Stage):
    """A model's label-free score, from each target's detections in two views."""

    module = "detection.review"

    kind: Literal["estimate"] = "estimate"
    pairs: list[tuple[Key, Key]]

    def parents(self) -> Iterator[Key]:
        return chain.from_iterable(self.pairs)


class Choose(Stage):
    """The model with the best estimate."""

    module = "detection.review"

    kind: Literal["choose"] = "choose"
    estimates: dict[Key, Key]  # by model

    def parents(self) -> Iterator[Key]:
        return chain.from_iterable(self.estimates.items())


class Review(Stage):
    """A stage that reads the detections of a `Predict`."""

    module = "detection.review"

    detections: Key
    classes: list[Category]

    def parents(self) -> Iterator[Key]:
        yield self.detections


class Label(Review):
    kind: Literal["label"] = "label"
    labeler: AnyPseudoLabeler
    images: Images
    other_views: list[Key] = []
    plain_view: Key | None = None  # to calibrate by

    def parents(self) -> Iterator[Key]:
        return filter(None, [self.detections, *self.other_views, self.plain_view])


class Score(Review):
    kind: Literal["score"] = "score"
    truth: Labelled


class Preview(Review):
    """Counts and pictures for a domain that has no labels to score against."""

    kind: Literal["preview"] = "preview"
    images: Images


class Compare(Stage):
    """How far apart the domains lie in a model's features at one tap."""

    module = "detection.inference"

    kind: Literal["compare"] = "compare"
    model: Key
    tap: str
    domains: list[Images]

    def parents(self) -> Iterator[Key]:
        yield self.model


DetectionStage = (
    FitTranslator
    | Translate
    | TrainDetector
    | Predict
    | Consult
    | Estimate
    | Choose
    | Label
    | Score
    | Preview
    | Compare
)
