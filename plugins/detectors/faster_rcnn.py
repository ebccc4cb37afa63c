"""Faster R-CNN (Ren et al. 2015) on a feature pyramid.

A proposal network scores anchors; a region head classifies and refines the best of them. Both
add a classification loss and a smooth L1 box loss over a balanced sample.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.rpn import RPNHead
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from dafw.nn import Batch, Detections, once, suppress_by_class

from ..ops.cells import cells, neighbours
from ..ops.pooling import POOLED_SIDE, pool
from ..ops.sparse import convolve_rows
from ..ops.winograd import accelerate
from .boxes import Match, decode, encode, match
from .pyramid import PyramidDetector, PyramidPass
from .regions import propose, sample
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
        super().__init__(spec, LastLevelMaxPool, octaves=(0,))
        self.spec = spec
        self.rpn = RPNHead(spec.width, self.anchors_per_cell)
        accelerate(self.rpn)
        self.region_head = TwoMLPHead(spec.width * POOLED_SIDE**2, spec.head_width)
        # Class 0 is the background.
        self.predictor = FastRCNNPredictor(spec.head_width + context_size, num_classes + 1)
        self.register_buffer("delta_scale", torch.tensor(DELTA_SCALE), persistent=False)

    def open(self, batch: Batch) -> FasterRcnnPass:
        return FasterRcnnPass(self, batch)


class FasterRcnnPass(PyramidPass[FasterRcnn]):
    def compute(self, tap: str) -> dict[str, Tensor]:
        if tap != "roi":
            return super().compute(tap)
        return {tap: self._vectors(self._regions.boxes).transpose(1, 2)[..., None]}

    def mask(self, tap: str) -> Tensor:
        return self._regions.valid[:, None, :, None] if tap == "roi" else super().mask(tap)

    def losses(self) -> dict[str, Tensor]:
        return self._proposal_losses(None) | self._region_losses(None)

    def distil(self, teacher: Self) -> dict[str, Tensor]:
        """As in ALDI++: the same losses on the same samples, against the teacher's outputs."""
        return self._proposal_losses(teacher) | self._region_losses(teacher)

    def detections(self) -> list[Detections]:
        spec, (regions, valid, _) = self.detector.spec, self._regions
        logits, deltas = self._own_predictions()
        scores = logits.softmax(2)[..., 1:] * valid[..., None]
        found = []
        for row in range(len(regions)):
            region, label = (scores[row] > spec.score_threshold).nonzero().unbind(1)
            shifts = deltas[row, region, label + 1] / self.detector.delta_scale
            boxes = decode(shifts, regions[row, region], self.batch.sizes[row])
            keep = (boxes[:, 2:] - boxes[:, :2]).amin(1) >= MIN_SIDE
            own = Detections(boxes[keep], scores[row, region, label][keep], label[keep])
            found.append(suppress_by_class(own, self.detector.suppression))
        return found

    def _proposal_losses(self, teacher: Self | None) -> dict[str, Tensor]:
        assert self.batch.targets is not None
        anchors = self.anchors().expand(len(self.batch.images), -1, -1)
        matched = match(anchors, self.batch.targets, low=0.3, high=0.7, claim_best=True)
        count = self.detector.spec.sampled_anchors
        chosen, valid = sample(matched.positive, matched.negative, count, positive_share=0.5)
        at = torch.arange(len(chosen), device=chosen.device)[:, None], chosen
        logits, deltas = self._outputs_at(chosen)
        positive = matched.positive[at] & valid
        if teacher is None:
            truth, wanted = positive.float(), encode(matched.boxes[at], anchors[at])
        else:
            truth, wanted = teacher._outputs_at(chosen)
            truth = truth.sigmoid()
        objectness = F.binary_cross_entropy_with_logits(logits, truth, reduction="none")
        losses = {"objectness": _mean(objectness * valid, valid)}
        if self.batch.regress:
            losses["proposal_box"] = _mean(_box_error(deltas, wanted) * positive, valid)
        return losses

    def _region_losses(self, teacher: Self | None) -> dict[str, Tensor]:
        regions, valid, matched = self._regions
        assert matched is not None
        logits, deltas = self._own_predictions()
        counted = valid & (matched.positive | matched.negative)
        if teacher is None:
            truth = classes = (matched.labels + 1) * matched.positive
            wanted = encode(matched.boxes, regions) * self.detector.delta_scale
        else:
            their_logits, their_deltas = teacher._predictions(teacher._vectors(regions))
            truth, classes = their_logits.softmax(2).transpose(1, 2), their_logits.argmax(2)
            wanted = _of_class(their_deltas, classes)
        entropy = F.cross_entropy(logits.transpose(1, 2), truth, reduction="none")
        if teacher is None and (allowed := self._allowed(classes, logits.shape[2])) is not None:
            entropy = logits.logsumexp(2) - logits.masked_fill(~allowed, -torch.inf).logsumexp(2)
        losses = {"class": _mean(entropy * counted, counted)}
        if self.batch.regress:
            error = _box_error(_of_class(deltas, classes), wanted)
            losses["box"] = _mean(error * (counted & (classes > 0)), counted)
        return losses

    def _allowed(self, classes: Tensor, count: int) -> Tensor | None:
        """[B, R, 1 + classes] the right answers, where the notes leave more than one."""
        known, unsure = (self.batch.notes.get(key) for key in ("known_classes", "unsure_classes"))
        if known is None and not unsure:
            return None
        answers, background = torch.arange(count, device=classes.device), classes[..., None] == 0
        allowed = classes[..., None] == answers
        if known is not None:
            allowed |= background & F.pad(~known, (1, 0))[:, None]
        return allowed | (~background & (answers > 0)) if unsure else allowed

    def _outputs_at(self, chosen: Tensor) -> tuple[Tensor, Tensor]:
        """Objectness logits [B, S] and deltas [B, S, 4] of the `chosen` anchors [B, S].

        The loss reads only these, so only their cells are run with gradients.
        """
        rpn, pyramid, shapes = self.detector.rpn, self.pyramid(), self.detector.anchors_per_cell
        around = neighbours(pyramid).view(len(chosen), -1, 9)
        rows = around.take_along_dim(chosen[..., None] // shapes, dim=1).flatten(0, 1)
        hidden = convolve_rows(rpn.conv[0][0], cells(pyramid).flatten(0, 1), rows).relu()
        logits, deltas = (
            F.linear(hidden, conv.weight.flatten(1), conv.bias)
            .view(*chosen.shape, shapes, -1)
            .take_along_dim(chosen[..., None, None] % shapes, dim=2)[:, :, 0]
            for conv in (rpn.cls_logits, rpn.bbox_pred)
        )
        return logits[..., 0].float(), deltas.float()

    def _all_outputs(self) -> tuple[list[Tensor], list[Tensor]]:
        """Each level's objectness logits [B, A] and deltas [B, A, 4]."""
        pyramid = self.pyramid()
        with torch.no_grad():
            logits, deltas = self.detector.rpn(pyramid)
        return (
            [cells([level]).flatten(1).float() for level in logits],
            [cells([level]).reshape(len(level), -1, 4).float() for level in deltas],
        )

    @once
    def _regions(self) -> Regions:
        """All proposals at inference. In training a sample, so that domains have equally many."""
        spec, targets = self.detector.spec, self.batch.targets
        boxes, valid = propose(*self._all_outputs(), self.anchors(), self.batch.sizes, spec)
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

    def _vectors(self, boxes: Tensor) -> Tensor:
        """[B, R, C] features of `boxes` [B, R, 4]."""
        vectors = self.detector.region_head(pool(self.pyramid()[:-1], boxes))
        return vectors.view(*boxes.shape[:2], -1)

    def _own_predictions(self) -> tuple[Tensor, Tensor]:
        return self._predictions(self.features("roi")[..., 0].transpose(1, 2))

    def _predictions(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Logits [B, R, 1 + classes] and deltas [B, R, 1 + classes, 4]."""
        images, regions = vectors.shape[:2]
        if self.context is not None:
            context = self.context()[:, None].expand(-1, regions, -1)
            vectors = torch.cat([vectors, context.to(vectors.dtype)], dim=2)
        logits, deltas = self.detector.predictor(vectors.flatten(0, 1))
        return logits.view(images, regions, -1).float(), deltas.view(images, regions, -1, 4).float()


def _of_class(deltas: Tensor, classes: Tensor) -> Tensor:
    return deltas.gather(2, classes[..., None, None].expand(-1, -1, 1, 4))[:, :, 0]


def _box_error(deltas: Tensor, wanted: Tensor) -> Tensor:
    return F.smooth_l1_loss(deltas, wanted, reduction="none", beta=1 / 9).sum(-1)


def _mean(losses: Tensor, counted: Tensor) -> Tensor:
    return losses.sum() / counted.sum().clamp(min=1)
