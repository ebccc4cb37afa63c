"""Faster R-CNN (Ren et al. 2015) on a feature pyramid.

A proposal network scores anchors; a region head classifies and refines the best of them. Both
add a classification loss and a smooth L1 box loss over a balanced sample.
"""

from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.rpn import RPNHead
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from dafw.nn import Batch, Detections

from .boxes import Match, decode, encode, match, suppress
from .cells import cells
from .pyramid import PyramidDetector, PyramidPass
from .regions import POOLED_SIDE, pool, propose, sample
from .specs import FasterRcnnSpec

# The region head's deltas are in these units, so that they vary by about one.
DELTA_SCALE = (10.0, 10.0, 5.0, 5.0)
MIN_SIDE = 0.01


class Regions(NamedTuple):
    boxes: Tensor  # [B, R, 4]
    valid: Tensor  # [B, R] false for padding
    matched: Match | None = None


class FasterRcnn(PyramidDetector):
    class_layers = ("predictor",)
    stock_model = "fasterrcnn_resnet50_fpn"
    stock_names = {
        **PyramidDetector.stock_names,
        "rpn.head.": "rpn.",
        "roi_heads.box_head.": "region_head.",
        "roi_heads.box_predictor.": "predictor.",
    }
    delta_scale: Tensor

    def __init__(self, spec: FasterRcnnSpec, num_classes: int, context_size: int) -> None:
        super().__init__(spec, LastLevelMaxPool(), octaves=(0,))
        self.spec = spec
        self.rpn = RPNHead(spec.width, self.anchors_per_cell)
        self.region_head = TwoMLPHead(spec.width * POOLED_SIDE**2, spec.head_width)
        # Class 0 is the background.
        self.predictor = FastRCNNPredictor(spec.head_width + context_size, num_classes + 1)
        self.register_buffer("delta_scale", torch.tensor(DELTA_SCALE), persistent=False)

    def open(self, batch: Batch) -> "FasterRcnnPass":
        return FasterRcnnPass(self, batch)


class FasterRcnnPass(PyramidPass[FasterRcnn]):
    def compute(self, tap: str) -> dict[str, Tensor]:
        if tap != "roi":
            return super().compute(tap)
        boxes = self._regions.boxes
        vectors = self.detector.region_head(pool(self.pyramid()[:-1], boxes))  # [B * R, C]
        return {tap: vectors.view(*boxes.shape[:2], 1, -1).permute(0, 3, 1, 2)}

    def mask(self, tap: str) -> Tensor:
        return self._regions.valid[:, None, :, None] if tap == "roi" else super().mask(tap)

    def losses(self) -> dict[str, Tensor]:
        return self._proposal_losses() | self._region_losses()

    def detections(self) -> list[Detections]:
        spec, (regions, valid, _) = self.detector.spec, self._regions
        logits, deltas = self._predictions()
        scores = logits.softmax(2)[..., 1:] * valid[..., None]
        found = []
        for row in range(len(regions)):
            region, label = (scores[row] > spec.score_threshold).nonzero().unbind(1)
            shifts = deltas[row, region, label + 1] / self.detector.delta_scale
            boxes = decode(shifts, regions[row, region], self.batch.sizes[row])
            keep = (boxes[:, 2:] - boxes[:, :2]).amin(1) >= MIN_SIDE
            found.append(suppress(boxes[keep], scores[row, region, label][keep], label[keep], spec))
        return found

    def _proposal_losses(self) -> dict[str, Tensor]:
        assert self.batch.targets is not None
        logits, deltas = (torch.cat(levels, dim=1) for levels in self._anchor_outputs)
        anchors = self.anchors().expand_as(deltas)
        matched = match(anchors, self.batch.targets, low=0.3, high=0.7, claim_best=True)
        count = self.detector.spec.sampled_anchors
        chosen, valid = sample(matched.positive, matched.negative, count, positive_share=0.5)
        rows = torch.arange(len(chosen), device=chosen.device)[:, None]
        positive = matched.positive[rows, chosen] & valid
        wanted = encode(matched.boxes[rows, chosen], anchors[rows, chosen])
        objectness = F.binary_cross_entropy_with_logits(
            logits[rows, chosen], positive.float(), reduction="none"
        )
        return {
            "objectness": _mean(objectness * valid, valid),
            "proposal_box": _mean(_box_error(deltas[rows, chosen], wanted) * positive, valid),
        }

    def _region_losses(self) -> dict[str, Tensor]:
        regions, valid, matched = self._regions
        assert matched is not None
        logits, deltas = self._predictions()
        counted = valid & (matched.positive | matched.negative)
        truth = (matched.labels + 1) * matched.positive
        own_deltas = deltas.gather(2, truth[..., None, None].expand(-1, -1, 1, 4))[:, :, 0]
        wanted = encode(matched.boxes, regions) * self.detector.delta_scale
        entropy = F.cross_entropy(logits.transpose(1, 2), truth, reduction="none")
        return {
            "class": _mean(entropy * counted, counted),
            "box": _mean(_box_error(own_deltas, wanted) * (counted & matched.positive), counted),
        }

    @cached_property
    def _anchor_outputs(self) -> tuple[list[Tensor], list[Tensor]]:
        """Each level's objectness logits [B, A] and deltas [B, A, 4]."""
        logits, deltas = self.detector.rpn(self.pyramid())
        return (
            [cells([level]).flatten(1).float() for level in logits],
            [cells([level]).reshape(len(level), -1, 4).float() for level in deltas],
        )

    @cached_property
    def _regions(self) -> Regions:
        """All proposals at inference. In training a sample, so that domains have equally many."""
        spec, targets = self.detector.spec, self.batch.targets
        boxes, valid = propose(*self._anchor_outputs, self.anchors(), self.batch.sizes, spec)
        if targets is None:
            count = spec.sampled_regions if self.detector.training else spec.proposals
            return Regions(boxes[:, :count], valid[:, :count])
        boxes = torch.cat([boxes, targets.boxes], dim=1)
        valid = torch.cat([valid, (targets.labels >= 0) & ~targets.crowd], dim=1)
        matched = match(boxes, targets, low=0.5, high=0.5, claim_best=False)
        # An unlabelled image adds no loss, but aligners still need its regions.
        others = matched.negative | ~targets.labelled[:, None]
        chosen, valid = sample(matched.positive & valid, others & valid, spec.sampled_regions, 0.25)
        rows = torch.arange(len(chosen), device=chosen.device)[:, None]
        return Regions(boxes[rows, chosen], valid, Match(*(part[rows, chosen] for part in matched)))

    def _predictions(self) -> tuple[Tensor, Tensor]:
        """Logits [B, R, 1 + classes] and deltas [B, R, 1 + classes, 4]."""
        vectors = self.features("roi")[..., 0].transpose(1, 2)  # [B, R, C]
        images, regions = vectors.shape[:2]
        if self.context is not None:
            context = self.context()[:, None].expand(-1, regions, -1)
            vectors = torch.cat([vectors, context.to(vectors.dtype)], dim=2)
        logits, deltas = self.detector.predictor(vectors.flatten(0, 1))
        return logits.view(images, regions, -1).float(), deltas.view(images, regions, -1, 4).float()


def _box_error(deltas: Tensor, wanted: Tensor) -> Tensor:
    return F.smooth_l1_loss(deltas, wanted, reduction="none", beta=1 / 9).sum(-1)


def _mean(losses: Tensor, counted: Tensor) -> Tensor:
    return losses.sum() / counted.sum().clamp(min=1)
