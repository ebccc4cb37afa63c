"""The stages that judge a model's detections on one domain."""

from typing import Any

import numpy as np

from dafw.data.classes import with_classes
from dafw.data.sets import Category
from dafw.engine import blueprint
from dafw.metrics import scoring
from dafw.metrics.findings import examine
from dafw.metrics.matching import Method, match
from dafw.pipeline.artifacts import MODEL, read_boxes
from dafw.pipeline.stage import Images, Key, Labelled, Stage, Workshop
from dafw.reporting.drawing import SHOWN_SCORE
from dafw.reporting.mistakes import mistake_sheets
from dafw.tasks.detection.overview import describe, picture


class Assessment(Stage):
    detections: Key
    classes: list[Category]
    model: Key | None = None  # whose file holds the working threshold

    def threshold(self, shop: Workshop) -> float | None:
        header = self.model and blueprint.describe(shop.cache.folder(self.model) / MODEL)
        return header.get("threshold") if header else None


class Score(Assessment):
    kind = "score"

    truth: Labelled
    ap_method: Method = "coco"

    def run(self, shop: Workshop) -> dict[str, Any]:
        given = self.truth.load()
        truth = with_classes(given, self.classes, self.truth.ref.path)
        # A box of a class that the test set does not label is not known to be wrong.
        listed = np.isin([c.key for c in self.classes], [c.key for c in given.classes])
        detections = read_boxes(shop.cache.folder(self.detections))
        detections = detections[listed[detections.label]]
        threshold = self.threshold(shop)
        shown = SHOWN_SCORE if threshold is None else threshold
        picture(
            truth.images, self.classes, detections[detections.score >= shown], shop, truth.boxes
        )

        matches = match(truth, detections, self.ap_method)
        for name, sheet in mistake_sheets(truth, matches.above(shown)).items():
            sheet.save(shop.folder / f"{name}.jpg", quality=85)
        findings = examine(truth, detections, matches, shown, self.ap_method)
        scores = scoring.score(truth, detections, self.ap_method)
        if self.ap_method != "coco":
            scores["ap_method"] = self.ap_method
        if threshold is not None:
            scores |= {"threshold": threshold, **findings.rates, "best_f1": findings.best_f1}
        return {"scores": scores, "threshold": threshold, "findings": findings.model_dump()}


class Preview(Assessment):
    """Counts and pictures for a domain that has no labels to score against."""

    kind = "preview"

    images: Images

    def run(self, shop: Workshop) -> dict[str, Any]:
        detections, threshold = read_boxes(shop.cache.folder(self.detections)), self.threshold(shop)
        kept = detections[detections.score >= (SHOWN_SCORE if threshold is None else threshold)]
        return describe(self.images.load(), self.classes, kept, shop) | {"threshold": threshold}
