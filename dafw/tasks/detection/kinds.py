"""What each stage of the detection task reads."""

from typing import Any

from dafw.config.data import ClassMap
from dafw.config.models import ModelRef
from dafw.config.recipe import Train
from dafw.data.sets import Category
from dafw.engine.blueprint import Provenance
from dafw.pipeline.stage import Images, Key, Labelled, Stage, Workshop
from dafw.plugin import (
    AlignerSpec,
    DetectorSpec,
    Installed,
    SelfTrainingSpec,
    TransformSpec,
    TranslatorSpec,
    View,
)
from dafw.settings import Settings, UserPath


class FitTranslator(Stage):
    kind = "fit_translator"
    lengthy = True
    has_curves = True

    translator: Installed[TranslatorSpec]
    source: Images
    targets: list[Images]
    seed: int

    def run(self, shop: Workshop) -> dict[str, Any]:
        from dafw.tasks.detection.translation import fit_translator

        return fit_translator(self, shop)


class Translate(Stage):
    kind = "translate"
    lengthy = True

    translator: Installed[TranslatorSpec]
    fitted: Key
    source: Images
    targets: list[Images]  # shown beside the translations

    def run(self, shop: Workshop) -> dict[str, Any]:
        from dafw.tasks.detection.translation import translate

        return translate(self, shop)


class Round(Settings):
    """What makes a training stage a round of self-training."""

    number: int
    labeler: Installed[SelfTrainingSpec]
    labels: list[Key] = []  # for each target, unless the labeler makes them online
    start: Key | None


class TrainDetector(Stage):
    kind = "train"
    lengthy = True
    has_curves = True

    detector: Installed[DetectorSpec]
    aligners: list[Installed[AlignerSpec]]
    transforms: list[Installed[TransformSpec]] = []
    train: Train
    image_size: tuple[int, int]
    tile_scale: float | None = None
    classes: list[Category]
    labelled: list[Labelled]  # the sources, or an oracle's targets
    oracle: bool = False
    targets: list[Images]
    reviewed: list[Labelled] = []  # the targets' few labelled frames
    tests: dict[str, Labelled] = {}  # only to plot, by the journal's names of their domains
    provenance: Provenance = Provenance()
    seed: int
    translated: Key | None = None
    keep_source: bool = True
    round: Round | None = None

    def run(self, shop: Workshop) -> dict[str, Any]:
        from dafw.tasks.detection.training import train

        return train(self, shop)

    @property
    def distributes(self) -> bool:
        return not self.detector.fits_itself


class Predict(Stage):
    kind = "predict"

    model: Key
    images: Images
    view: View = View()

    def run(self, shop: Workshop) -> dict[str, Any]:
        from dafw.tasks.detection.inference import predict

        return predict(self, shop)


class Stamp(Stage):
    """A model with how it is to be used: its tiles, and a threshold from these detections."""

    kind = "stamp"

    model: Key
    tile_scale: float | None
    detections: list[Key] = []

    def run(self, shop: Workshop) -> dict[str, Any]:
        from dafw.tasks.detection.stamping import stamp

        return stamp(self, shop)


class Estimate(Stage):
    """A model's label-free score, from each target's detections in two views."""

    kind = "estimate"

    pairs: list[tuple[Key, Key]]

    def run(self, shop: Workshop) -> dict[str, Any]:
        from dafw.tasks.detection.choosing import estimate

        return estimate(self, shop)


class Choose(Stage):
    """The model with the best estimate."""

    kind = "choose"

    estimates: dict[Key, Key]  # by model

    def run(self, shop: Workshop) -> dict[str, Any]:
        from dafw.tasks.detection.choosing import choose

        return choose(self, shop)


class Outsider(Settings):
    """A teacher from outside the experiment: a model, or a file of detections."""

    model: ModelRef | None = None
    detector: Installed[DetectorSpec] | None = None  # the model's, so that its code is in the key
    image_size: tuple[int, int] | None = None
    predictions: UserPath | None = None
    names: ClassMap


class Label(Stage):
    """One target's pseudo-labels, from an earlier stage's model, an outsider, or both."""

    kind = "label"
    lengthy = True

    labeler: Installed[SelfTrainingSpec]
    images: Images
    classes: list[Category]
    model: Key | None = None
    outsider: Outsider | None = None

    def run(self, shop: Workshop) -> dict[str, Any]:
        from dafw.tasks.detection.labelling import label

        return label(self, shop)

    def warning(self, summary: dict[str, Any]) -> str | None:
        if summary["images_with_boxes"]:
            return None
        return (
            "there is no pseudo-label, so the round learns nothing from that camera's objects. The "
            f"best score was {summary['best_score']:.2f}. If it shows any, lower the threshold or "
            "train for longer."
        )


class Compare(Stage):
    """How far apart the domains lie in a model's features at one tap."""

    kind = "compare"

    model: Key
    tap: str
    domains: list[Images]

    def run(self, shop: Workshop) -> dict[str, Any]:
        from dafw.tasks.detection.inference import compare

        return compare(self, shop)
