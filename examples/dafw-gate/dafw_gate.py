"""A mean teacher that learns on the source which of its detections to trust.

p(right | detection) = σ(w · [score, log width, log height] + b)
"""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import box_iou

from dafw.nn import Batch, Detections, Detector, MovingAverage, OnlineLabeler, Pass, Targets
from dafw.plugin import OnlineLabelerSpec, hookimpl


class GateSpec(OnlineLabelerSpec):
    """A mean teacher whose threshold is learnt on the source, and depends on a box's size."""

    type: Literal["gate"] = "gate"
    momentum: float = 0.98

    def build(self, student: Detector, steps: int) -> OnlineLabeler:
        return Gate(student, self.momentum)


class Gate(OnlineLabeler):
    def __init__(self, student: Detector, momentum: float) -> None:
        super().__init__()
        self.teacher = MovingAverage(student, momentum)
        # It starts as a threshold of 0.5. dafw trains it, and leaves it out of the model's file.
        self.weights = nn.Parameter(torch.tensor([8.0, 0, 0, -4]))

    def label(self, student: Detector, batch: Batch) -> Batch:
        images = []
        for found in self.teacher.open(batch).detections():
            odds = self._log_odds(found).detach()
            kept = odds > -1  # those in doubt are ignored, as crowds
            images.append((found.boxes[kept], found.labels[kept], odds[kept] < 0))
        return batch._replace(targets=Targets.of(images))

    def losses(self, student: Detector, plain: Pass) -> dict[str, Tensor]:
        batch, losses = plain.batch, super().losses(student, plain)
        if batch.role == "target" or batch.targets is None:
            return losses
        odds, right = [], []
        for row, found in enumerate(self.teacher.open(batch._replace(targets=None)).detections()):
            boxes, labels, _ = batch.targets.of_image(row)
            hits = (box_iou(found.boxes, boxes) > 0.5) & (found.labels[:, None] == labels)
            odds.append(self._log_odds(found))
            right.append(hits.any(1).float())
        entropy = F.binary_cross_entropy_with_logits(
            torch.cat(odds), torch.cat(right), reduction="none"
        )
        return losses | {"gate": entropy.sum() / max(len(entropy), 1)}

    def update(self, student: Detector) -> None:
        self.teacher.update(student)

    def finish(self, student: Detector) -> None:
        self.teacher.copy_to(student)

    def _log_odds(self, found: Detections) -> Tensor:
        sides = (found.boxes[:, 2:] - found.boxes[:, :2]).clamp(min=1) / 32
        return (
            torch.cat([found.scores[:, None], sides.log()], dim=1) @ self.weights[:3]
            + self.weights[3]
        )


@hookimpl
def dafw_pseudo_labelers() -> list[type[OnlineLabelerSpec]]:
    return [GateSpec]
