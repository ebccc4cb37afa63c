"""Average precision: COCO's, by pycocotools, or VOC 2007's."""

from typing import Any

import numpy as np

from dafw.data.boxes import Boxes
from dafw.data.sets import LabelledSet
from dafw.metrics.matching import IOU, Matches, Method, evaluate, match

#: The recalls at which precision is read.
RECALLS = {"coco": np.linspace(0, 1, 101), "voc07": np.arange(11) / 10}
#: COCO's ranges of a box's area, in pixels.
SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}


def score(truth: LabelledSet, detections: Boxes, method: Method = "coco") -> dict[str, Any]:
    """AP50 and AP, in all and by class. `detections` use the images and classes of `truth`.

    The means run over the classes that have an object in `truth`. `method` is that of AP50.
    """
    labels = _scored_labels(truth)
    found = detections[~truth.unlabelled[detections.image]]
    precision = evaluate(truth, found, labels).eval["precision"][..., 0, 0]
    by_iou = precision.mean(axis=1)  # [IoU threshold, class]
    at_50 = by_iou[0] if method == "coco" else class_aps(match(truth, found, method), method)[0]

    def summary(columns: int | slice) -> dict[str, float]:
        means = at_50[columns].mean(), by_iou[:, columns].mean()
        return {name: round(float(mean), 6) for name, mean in zip(("ap50", "ap"), means)}

    classes = {truth.classes[label].name: summary(i) for i, label in enumerate(labels)}
    return {**summary(slice(None)), "classes": classes}


def ap50(truth: LabelledSet, detections: Boxes, method: Method = "coco") -> float:
    """The `ap50` of `score` alone, in a fraction of the time."""
    return round(float(class_aps(match(truth, detections, method), method).mean()), 6)


def ap50_by_size(truth: LabelledSet, detections: Boxes) -> dict[str, float]:
    """For each of COCO's `SIZES` that has an object."""
    found = detections[~truth.unlabelled[detections.image]]
    evaluation = evaluate(truth, found, _scored_labels(truth), [IOU], list(SIZES.values()))
    by_size = np.moveaxis(evaluation.eval["precision"], 3, 0)  # -1 where a class has no object
    return {
        size: round(float(precision[precision >= 0].mean()), 6)
        for size, precision in zip(SIZES, by_size)
        if (precision >= 0).any()
    }


def class_aps(
    matches: Matches,
    method: Method,
    groups: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """[B, classes with objects] AP50 when each image counts `weights[b, groups[image]]` times.

    NaN for a class that is then left without an object. By default each image counts once.
    """
    found, objects = matches.found, matches.objects
    weights = np.ones((1, 1)) if weights is None else weights
    ours, theirs = (b.image * 0 if groups is None else groups[b.image] for b in (found, objects))
    recalls, columns = RECALLS[method], []
    for label in np.unique(objects.label):
        own, right = ours[found.label == label], matches.right[found.label == label]
        total = weights @ np.bincount(theirs[objects.label == label], minlength=weights.shape[1])
        # Precision peaks at the right detections, so false alarms are summed up between them.
        alarms = np.zeros((right.sum() + 1, weights.shape[1]))
        np.add.at(alarms, (right.cumsum()[~right], own[~right]), 1)
        hits = weights[:, own[right]].cumsum(axis=1)  # [B, right detections]
        precision = hits / (hits + (weights @ alarms[:-1].T).cumsum(axis=1)).clip(min=1)
        envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        passed = recalls.searchsorted(hits / total.clip(min=1)[:, None], side="right")
        ap = (envelope * np.diff(passed, axis=1, prepend=0)).sum(axis=1) / len(recalls)
        columns.append(np.where(total > 0, ap, np.nan))
    return np.stack(columns, axis=1)


def _scored_labels(truth: LabelledSet) -> list[int]:
    return np.unique(truth.boxes.label[~truth.boxes.crowd]).tolist()
