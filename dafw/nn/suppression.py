"""From an image's many scored boxes to one detection for each object."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_area, nms

from dafw.nn.batch import Detections


class Suppression(NamedTuple):
    score_threshold: float = 0.05
    nms_iou: float = 0.5
    max_detections: int = 500
    #: If set, a first NMS at this IoU ignores classes, and ranks boxes by the sum of their scores.
    shared_iou: float | None = None
    #: If set, each box that this first NMS keeps becomes the mean of all that overlap it by as
    #: much, weighted by their squared scores (Gidaris and Komodakis 2015).
    voting_iou: float | None = None


def suppress(boxes: Tensor, scores: Tensor, rule: Suppression) -> Detections:
    """`boxes` is [K, 4], and `scores` [K, classes]."""
    if rule.shared_iou is not None:
        sums = scores.sum(1)
        likely = (sums > 0).nonzero()[:, 0]
        voters, scores, sums = boxes[likely], scores[likely], sums[likely]
        kept = nms(voters, sums, rule.shared_iou)
        boxes, scores = voters[kept], scores[kept]
        if rule.voting_iou is not None:
            boxes = voted(boxes, voters, sums, rule.voting_iou)
    box, label = (scores > rule.score_threshold).nonzero().unbind(1)
    return suppress_by_class(Detections(boxes[box], scores[box, label], label), rule)


def suppress_by_class(found: Detections, rule: Suppression) -> Detections:
    """NMS within each class."""
    boxes, scores, labels = found
    # Shifted apart by class, in double precision so that no corner moves.
    spacing = torch.cat([boxes.flatten(), boxes.new_zeros(1)]).max().double() + 1
    apart = boxes + labels[:, None] * spacing[None, None]
    apart = apart.float() if torch.compiler.is_exporting() else apart
    kept = nms(apart, scores.to(apart.dtype), rule.nms_iou)[: rule.max_detections]
    return Detections(boxes[kept], scores[kept], labels[kept])


def voted(boxes: Tensor, voters: Tensor, scores: Tensor, iou: float) -> Tensor:
    """`boxes` [N, 4] moved to the mean of the `voters` [K, 4] around each, by `scores` [K]."""
    weights = overlapping(boxes, voters, iou) * scores.square()
    # A box without area has no voter. Not a tiny addend, which the ONNX optimiser takes for 0.
    total = weights.sum(1, keepdim=True)
    return torch.where(total > 0, weights @ voters / total.clamp(min=1e-30), boxes)


def overlapping(rows: Tensor, columns: Tensor, iou: float) -> Tensor:
    """[N, K]: which pairs of boxes have an IoU above `iou`."""
    common = intersections(rows, columns)
    return common > iou * (box_area(rows)[:, None] + box_area(columns) - common)


def intersections(first: Tensor, second: Tensor) -> Tensor:
    """[..., M, N] the areas that boxes [..., M, 4] and [..., N, 4] share."""
    ax1, ay1, ax2, ay2 = first[..., :, None, :].unbind(-1)
    bx1, by1, bx2, by2 = second[..., None, :, :].unbind(-1)
    width = (ax2.minimum(bx2) - ax1.maximum(bx1)).clamp_(min=0)
    return width * (ay2.minimum(by2) - ay1.maximum(by1)).clamp_(min=0)


def greedy(clashes: np.ndarray) -> np.ndarray:
    """[N] which of N ranked boxes stay, if one that stays removes the later ones in its row."""
    kept = np.ones(len(clashes), bool)
    for row, removed in enumerate(np.triu(clashes, 1)):
        kept &= ~(removed & kept[row])
    return kept
