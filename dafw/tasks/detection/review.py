"""The stages that read detections: to make pseudo-labels of them, or to choose a model."""

import shutil
from statistics import mean
from typing import TYPE_CHECKING, Any

from dafw.cache import SUMMARY
from dafw.files import read_json
from dafw.metrics.agreement import calibrated, consistency, merge_views
from dafw.pipeline.artifacts import MODEL, read_boxes, write_boxes
from dafw.pipeline.stage import Workshop
from dafw.plugin import PseudoLabelerSpec
from dafw.tasks.detection.overview import describe

if TYPE_CHECKING:
    from dafw.tasks.detection.kinds import Choose, Estimate, Label


def label(stage: Label, shop: Workshop) -> dict[str, Any]:
    images, views = stage.images.load(), (stage.detections, *stage.other_views)
    detections = merge_views([read_boxes(shop.cache.folder(key)) for key in views])
    if stage.plain_view:
        plain = read_boxes(shop.cache.folder(stage.plain_view))
        detections = calibrated(detections, plain).clipped(images.sizes)
        detections = detections[(detections.sides > 0).all(axis=1)]
    assert isinstance(stage.labeler, PseudoLabelerSpec)
    labels = stage.labeler.build().select(detections).sorted()
    write_boxes(shop.folder, labels)
    summary = describe(images, stage.classes, labels[~labels.crowd], shop)
    return summary | {"best_score": float(detections.score.max(initial=0))}


def estimate(stage: Estimate, shop: Workshop) -> dict[str, Any]:
    pairs = [[read_boxes(shop.cache.folder(key)) for key in pair] for pair in stage.pairs]
    return {"label_free": round(mean(consistency(*pair) for pair in pairs), 6)}


def choose(stage: Choose, shop: Workshop) -> dict[str, Any]:
    scores = {
        model: read_json(shop.cache.folder(key) / SUMMARY)["label_free"]
        for model, key in stage.estimates.items()
    }
    best = max(scores, key=scores.__getitem__)
    shutil.copyfile(shop.cache.folder(best) / MODEL, shop.folder / MODEL)
    return {"label_free": scores[best]}
