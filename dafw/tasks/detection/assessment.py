"""The stages that judge a model's detections on one domain."""

from typing import Any

from dafw.data.classes import with_classes
from dafw.data.sets import Category
from dafw.metrics import scoring
from dafw.pipeline.artifacts import read_boxes
from dafw.pipeline.stage import Images, Key, Labelled, Stage, Workshop
from dafw.reporting.drawing import SHOWN_SCORE
from dafw.tasks.detection.overview import describe, picture


class Assessment(Stage):
    detections: Key
    classes: list[Category]
    model: Key | None = None  # whose file holds the working threshold


class Score(Assessment):
    kind = "score"

    truth: Labelled

    def run(self, shop: Workshop) -> dict[str, Any]:
        truth = with_classes(self.truth.load(), self.classes, self.truth.ref.path)
        detections = read_boxes(shop.cache.folder(self.detections))
        confident = detections[detections.score >= SHOWN_SCORE]
        picture(truth.images, self.classes, confident, shop, truth.boxes)
        return {"scores": scoring.score(truth, detections)}


class Preview(Assessment):
    """Counts and pictures for a domain that has no labels to score against."""

    kind = "preview"

    images: Images

    def run(self, shop: Workshop) -> dict[str, Any]:
        detections = read_boxes(shop.cache.folder(self.detections))
        confident = detections[detections.score >= SHOWN_SCORE]
        return describe(self.images.load(), self.classes, confident, shop)
