"""What each stage of the detection task reads."""

from typing import Any

from dafw.config.data import ClassMap
from dafw.config.recipe import Train
from dafw.data.sets import Category
from dafw.pipeline.stage import Images, Key, Labelled, Stage, Workshop
from dafw.plugin import AlignerSpec, DetectorSpec, Installed, SelfTrainingSpec, TranslatorSpec, View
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
    labels: list[Key] = []  # for each target, unless they are made `online`
    online: Installed[SelfTrainingSpec] | None = None
    start: Key | None
    source_weight: float
    target_weight: float
    regress: bool
    classify: bool
    empty_is_background: bool = False


class TrainDetector(Stage):
    kind = "train"
    lengthy = True
    has_curves = True

    detector: Installed[DetectorSpec]
    aligners: list[Installed[AlignerSpec]]
    train: Train
    image_size: tuple[int, int]
    classes: list[Category]
    labelled: list[Labelled]
    targets: list[Images]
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


class Consult(Stage):
    """Detections from outside the experiment, in its classes: a model's, or those in a file."""

    kind = "consult"

    file: UserPath
    is_model: bool
    images: Images
    view: View
    classes: list[Category]
    names: ClassMap

    def run(self, shop: Workshop) -> dict[str, Any]:
        from dafw.tasks.detection.inference import consult

        return consult(self, shop)


class Estimate(Stage):
    """A model's label-free score, from each target's detections in two views."""

    kind = "estimate"

    pairs: list[tuple[Key, Key]]

    def run(self, shop: Workshop) -> dict[str, Any]:
        from dafw.tasks.detection.review import estimate

        return estimate(self, shop)


class Choose(Stage):
    """The model with the best estimate."""

    kind = "choose"

    estimates: dict[Key, Key]  # by model

    def run(self, shop: Workshop) -> dict[str, Any]:
        from dafw.tasks.detection.review import choose

        return choose(self, shop)


class Review(Stage):
    """A stage that reads the detections of a `Predict`."""

    detections: Key
    classes: list[Category]


class Label(Review):
    kind = "label"

    labeler: Installed[SelfTrainingSpec]
    images: Images
    other_views: list[Key] = []
    plain_view: Key | None = None  # to calibrate by

    def run(self, shop: Workshop) -> dict[str, Any]:
        from dafw.tasks.detection.review import label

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
