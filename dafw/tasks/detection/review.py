"""The stages that read detections: to make pseudo-labels of them, score them or show them."""

import shutil
from collections.abc import Sequence
from statistics import mean
from typing import TYPE_CHECKING, Any

import numpy as np

from dafw.cache import SUMMARY
from dafw.data.boxes import Boxes
from dafw.data.classes import with_classes
from dafw.data.images import read_image
from dafw.data.sets import Category, ImageSet, LabelledSet
from dafw.files import read_json
from dafw.metrics import scoring
from dafw.metrics.agreement import calibrated, consistency, merge_views
from dafw.pipeline.artifacts import MODEL, PICTURE, read_boxes, write_boxes
from dafw.pipeline.stage import Workshop
from dafw.plugin import PseudoLabelerSpec
from dafw.reporting.drawing import SHOWN_SCORE, TILE_WIDTH, contact_sheet, draw, sample_indices

if TYPE_CHECKING:
    from dafw.tasks.detection.kinds import Choose, Estimate, Label, Preview, Score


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
    summary = _describe(images, stage.classes, labels[~labels.crowd], shop)
    return summary | {"best_score": float(detections.score.max(initial=0))}


def preview(stage: Preview, shop: Workshop) -> dict[str, Any]:
    detections = read_boxes(shop.cache.folder(stage.detections))
    confident = detections[detections.score >= SHOWN_SCORE]
    return _describe(stage.images.load(), stage.classes, confident, shop)


def score(stage: Score, shop: Workshop) -> dict[str, Any]:
    truth = with_classes(stage.truth.load(), stage.classes, stage.truth.ref.path)
    detections = read_boxes(shop.cache.folder(stage.detections))
    confident = detections[detections.score >= SHOWN_SCORE]
    _picture(truth.images, stage.classes, confident, shop, truth.boxes)
    return {"scores": scoring.score(truth, detections)}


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


def _describe(
    images: ImageSet, classes: Sequence[Category], boxes: Boxes, shop: Workshop
) -> dict[str, Any]:
    _picture(images, classes, boxes, shop)
    return {
        "counts": LabelledSet(images, classes, boxes).counts(),
        "images": len(images),
        "images_with_boxes": len(np.unique(boxes.image)),
    }


def _picture(
    images: ImageSet,
    classes: Sequence[Category],
    boxes: Boxes,
    shop: Workshop,
    truth: Boxes | None = None,
) -> None:
    tiles = [
        draw(
            read_image(images.paths[index]),
            boxes.in_image(index),
            classes,
            None if truth is None else truth.in_image(index),
            TILE_WIDTH,
        )
        for index in sample_indices(len(images))
    ]
    contact_sheet([tiles]).save(shop.folder / PICTURE, quality=85)
