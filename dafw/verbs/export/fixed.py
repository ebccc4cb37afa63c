"""Suppression in tensors of a fixed shape, for runtimes that take no other."""

import torch
from torch import Tensor

from dafw.nn import Detections, Suppression
from dafw.nn.suppression import overlapping, voted

#: Only this many of the best boxes take part, since all their pairs are compared.
BOXES = 1000
#: The result is that of greedy NMS wherever no longer chain of boxes suppress each other.
ROUNDS = 12


def suppress_fixed(boxes: Tensor, scores: Tensor, rule: Suppression) -> Detections:
    """As `suppress`, but the rows that it would drop stay, with a score of 0."""
    if rule.shared_iou is not None:
        sums, best = scores.sum(1).topk(min(BOXES, len(boxes)))
        boxes = boxes[best]
        scores = scores[best] * _survivors(overlapping(boxes, boxes, rule.shared_iou))[:, None]
        if rule.voting_iou is not None:
            boxes = voted(boxes, boxes, sums, rule.voting_iou)
    classes = scores.shape[1]
    scores, best = scores.flatten().topk(min(max(BOXES, rule.max_detections), scores.numel()))
    boxes, labels = boxes[best // classes], best % classes
    clashes = overlapping(boxes, boxes, rule.nms_iou) & (labels[:, None] == labels)
    return Detections(boxes, scores * (scores > rule.score_threshold) * _survivors(clashes), labels)


def _survivors(clashes: Tensor) -> Tensor:
    """[N], 1 for each box that clashes with no better survivor (Zheng et al. 2020, Cluster-NMS)."""
    rank = torch.arange(len(clashes))
    by_better = (clashes & (rank[:, None] < rank)).float()
    alive = torch.ones(1, len(clashes))
    for _ in range(ROUNDS):
        alive = (1 - alive @ by_better).relu()
    return alive[0]
