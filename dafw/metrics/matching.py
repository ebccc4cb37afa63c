"""Which detections are right, by COCO's rules or by VOC's."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from dafw.data.boxes import Boxes
from dafw.data.sets import LabelledSet

Method = Literal["coco", "voc07"]
COCO_MAX_DETECTIONS = 100
IOU = 0.5


@dataclass(frozen=True)
class Matches:
    """A set's detections and objects at an IoU of 0.5, without those that are ignored."""

    found: Boxes  # best first
    partner: np.ndarray  # [found] its row of `objects`, or -1 for a false alarm
    objects: Boxes

    @property
    def right(self) -> np.ndarray:
        return self.partner >= 0

    @property
    def missed(self) -> Boxes:
        return self.objects[~np.isin(np.arange(len(self.objects)), self.partner)]

    def above(self, threshold: float) -> Self:
        """The best are matched first, so a threshold changes no match."""
        kept = self.found.score >= threshold
        return replace(self, found=self.found[kept], partner=self.partner[kept])


def match(truth: LabelledSet, detections: Boxes, method: Method = "coco") -> Matches:
    found = detections[~truth.unlabelled[detections.image]].ranked()
    rows, counted = (_match_coco if method == "coco" else _match_voc)(truth, found)
    order = np.flatnonzero(counted)[np.argsort(-found.score[counted], kind="stable")]
    is_object = ~truth.boxes.crowd
    partner = np.append(is_object.cumsum() - 1, -1)[rows[order]]
    return Matches(found[order], partner, truth.boxes[is_object])


def evaluate(
    truth: LabelledSet,
    found: Boxes,
    labels: Sequence[int],
    ious: Sequence[float] | None = None,
    areas: Sequence[tuple[float, float]] = ((0, np.inf),),
) -> COCOeval:
    """pycocotools' matches and precisions, by default at its ten IoU thresholds."""
    kind = _SingleCrowds if truth.crowds_are_single else COCOeval
    crowded = np.bincount(truth.boxes.image[~truth.boxes.crowd]).max() > COCO_MAX_DETECTIONS
    with redirect_stdout(io.StringIO()):
        evaluation = kind(_coco(truth.boxes, labels), _coco(found, labels), "bbox")
        settings = evaluation.params
        settings.imgIds = np.union1d(truth.boxes.image, found.image).tolist()
        settings.areaRng = [list(bounds) for bounds in areas]
        settings.iouThrs = settings.iouThrs if ious is None else np.array(ious)
        settings.maxDets = [len(found) + 1 if crowded else COCO_MAX_DETECTIONS]
        evaluation.evaluate()
        evaluation.accumulate()
    return evaluation


class _SingleCrowds(COCOeval):
    """A `difficult` object excuses a box by their IoU, and not any box that lies inside it."""

    def computeIoU(self, imgId: int, catId: int) -> Any:
        found = sorted(self._dts[imgId, catId], key=lambda item: -item["score"])
        ours = [item["bbox"] for item in found[: self.params.maxDets[-1]]]
        theirs = [item["bbox"] for item in self._gts[imgId, catId]]
        return mask.iou(ours, theirs, [0] * len(theirs))


def _match_coco(truth: LabelledSet, found: Boxes) -> tuple[np.ndarray, np.ndarray]:
    """For each detection, the row of its true box or -1, and whether it counts."""
    rows, counted = np.full(len(found), -1), np.zeros(len(found), bool)
    labels = np.union1d(truth.boxes.label, found.label).tolist()
    for result in filter(None, evaluate(truth, found, labels, [IOU]).evalImgs):
        own = np.array(result["dtIds"], np.int64) - 1
        rows[own], counted[own] = result["dtMatches"][0] - 1, result["dtIgnore"][0] == 0
    return rows, counted


def _match_voc(truth: LabelledSet, found: Boxes) -> tuple[np.ndarray, np.ndarray]:
    """As VOC's kit does: a box gets the object that it overlaps most, or none if that is taken."""
    inclusive = np.array([0, 0, 1, 1])  # VOC counts the last pixel into a side
    ours = replace(found, xyxy=found.xyxy + inclusive)
    regions = truth.boxes.crowd & ~truth.difficult
    theirs = replace(truth.boxes, xyxy=truth.boxes.xyxy + inclusive, crowd=regions)
    rows = np.full(len(found), -1)
    for image in np.intersect1d(ours.image, theirs.image):
        iou = ours.in_image(image).overlaps(theirs.in_image(image))
        first, offset = ours.image.searchsorted(image), theirs.image.searchsorted(image)
        rows[first : first + len(iou)] = np.where(iou.max(1) >= IOU, offset + iou.argmax(1), -1)
    counted = ~np.append(truth.boxes.crowd, False)[rows]
    _, firsts = np.unique(rows, return_index=True)
    return np.where(np.isin(np.arange(len(rows)), firsts), rows, -1), counted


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
