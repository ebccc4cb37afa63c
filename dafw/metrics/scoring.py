"""Average precision, computed by pycocotools."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from dafw.data.boxes import Boxes
from dafw.data.sets import LabelledSet

COCO_MAX_DETECTIONS = 100


def score(truth: LabelledSet, detections: Boxes) -> dict[str, Any]:
    """AP50 and AP, in all and by class. `detections` use the images and classes of `truth`.

    The means run over the classes that have an object in `truth`.
    """
    detections = detections[~truth.unlabelled[detections.image]]
    objects = truth.boxes[~truth.boxes.crowd]
    scored = np.unique(objects.label).tolist()
    with redirect_stdout(io.StringIO()):
        evaluation = COCOeval(_coco(truth.boxes, scored), _coco(detections, scored), "bbox")
        evaluation.params.imgIds = np.union1d(truth.boxes.image, detections.image).tolist()
        evaluation.params.areaRng, evaluation.params.areaRngLbl = [[0, np.inf]], ["all"]
        crowded = np.bincount(objects.image).max() > COCO_MAX_DETECTIONS
        evaluation.params.maxDets = [len(detections) + 1 if crowded else COCO_MAX_DETECTIONS]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"][..., 0, 0].mean(axis=1)  # [IoU threshold, class]

    def summary(by_iou: np.ndarray) -> dict[str, float]:
        return {"ap50": round(float(by_iou[0].mean()), 6), "ap": round(float(by_iou.mean()), 6)}

    classes = {truth.classes[c].name: summary(precision[:, i]) for i, c in enumerate(scored)}
    return {**summary(precision), "classes": classes}


def _coco(boxes: Boxes, labels: Sequence[int]) -> COCO:
    """With ids of our own, from 1: pycocotools takes a match with id 0 for a miss."""
    columns = (boxes.image, boxes.xyxy[:, :2], boxes.sides, boxes.label, boxes.crowd, boxes.score)
    annotations = [
        {
            "id": number + 1,
            "image_id": image,
            "category_id": label,
            "bbox": corner + sides,
            "area": sides[0] * sides[1],
            "iscrowd": int(crowd),
            "score": confidence,
        }
        for number, (image, corner, sides, label, crowd, confidence) in enumerate(
            zip(*(column.tolist() for column in columns))
        )
    ]
    coco = COCO()
    coco.dataset = {"annotations": annotations, "categories": [{"id": c} for c in labels]}
    coco.createIndex()
    return coco
