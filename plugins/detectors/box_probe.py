"""A detector for a transformer, whose tokens already know what things are.

One small head localises objects of any class, so every class's boxes teach it. A linear probe
classifies each box by the mean of its tokens. Little is learnt, so little is learnt of the source.

score = p(an object is here) · p(class | box)
"""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import generalized_box_iou

from dafw.nn import (
    TOKEN_STRIDE,
    Batch,
    Detections,
    Detector,
    Encoded,
    Pass,
    Suppression,
    Targets,
    once,
    suppress,
)

from ..backbones.specs import backbone_spec
from ..ops.cells import cells
from .assignment import assign, overlaps, real_objects
from .boxes import clip
from .losses import quality_focal_loss
from .refiner import Refiner
from .specs import BoxProbeSpec
from .token_pyramid import TokenPyramid, conv_block

PRIOR_LOGIT = -4.0
BOX_WEIGHT = 2
DETAIL_WIDTH = 32
#: A cell's box starts as a square of this many strides.
FIRST_SIDE = 3
#: The length to which the probe's inputs are scaled, which sets how fast it learns.
PROBE_LENGTH = 10
PROBED_GUESSES = 32  # of each image in training, beside its true boxes
REFINED_GUESSES = 48  # likewise, each moved at random by this share of its sides:
JITTER = 0.08
CANDIDATES, CANDIDATE_IOU, MIN_OBJECTNESS = 1000, 0.6, 0.02
#: In an image whose set leaves out a class, so many cells are checked for objects of that class.
SUSPECTS = 128


class BoxProbe(Detector):
    class_layers = ("probe",)

    def __init__(self, spec: BoxProbeSpec, num_classes: int, context_size: int) -> None:
        super().__init__()
        self.spec = spec
        self.backbone = backbone_spec(spec.backbone).build()
        widths, voting = self.backbone.token_widths, CANDIDATE_IOU if spec.box_voting else None
        self.suppression = Suppression(
            spec.score_threshold, spec.nms_iou, spec.max_detections, CANDIDATE_IOU, voting
        )
        self.pyramid = TokenPyramid(sum(widths), spec.width, spec.levels)
        if spec.fine:
            # Tokens are too coarse to say just where an edge is.
            patches = nn.Conv2d(3, DETAIL_WIDTH, 4, 4), nn.GroupNorm(1, DETAIL_WIDTH), nn.ReLU(True)
            self.detail = nn.Sequential(*patches, conv_block(DETAIL_WIDTH, spec.width, 2))
        output = nn.Conv2d(spec.width, 5, 3, padding=1)  # objectness, shift and log size
        self.finder = nn.Sequential(conv_block(spec.width, spec.width), output)
        if spec.refine:
            self.refiner = Refiner(spec.width)
        self.probe = nn.Linear((1 + spec.whole_image) * widths[-1] + context_size, num_classes)
        with torch.no_grad():
            output.weight.normal_(std=0.01)
            output.get_parameter("bias").copy_(torch.tensor([PRIOR_LOGIT, 0, 0, 0, 0]))
            for parameter in self.probe.parameters():
                parameter.zero_()

    def open(self, batch: Batch) -> BoxProbePass:
        return BoxProbePass(self, batch)

    def frozen_encoder(self) -> nn.Module | None:
        return self.backbone if self.backbone.frozen else None

    def rate_factors(self, backbone_factor: float) -> dict[nn.Parameter, float]:
        return {
            parameter: backbone_factor * share for parameter, share in self.backbone.rate_shares()
        }

    def load_pretrained(self, weights: str | Path) -> None:
        self.backbone.load_pretrained(weights)


class BoxProbePass(Pass):
    def __init__(self, detector: BoxProbe, batch: Batch) -> None:
        super().__init__(batch)
        self.detector = detector

    def compute(self, tap: str) -> dict[str, Tensor]:
        detector = self.detector
        levels = detector.pyramid(self._encoded.grid)
        if detector.spec.fine:
            levels[0] = levels[0] + detector.detail(
                detector.backbone.standardised(self.batch.images)
            )
        return dict(zip(detector.spec.taps(), levels))

    def losses(self) -> dict[str, Tensor]:
        targets = self.batch.targets
        assert targets is not None
        logits, boxes, points = self._found
        quality, wanted, counted = assign(points, boxes, logits.sigmoid(), targets)
        total = quality.sum().clamp(min=1)
        if (known := self.batch.notes.get("known_classes")) is not None:
            counted = counted * self._blame(known).maximum(quality.sign())
        losses = {"object": (quality_focal_loss(logits, quality) * counted).sum() / total}
        if self.batch.regress:
            losses["box"] = _box_loss(boxes, wanted, quality)
        if self.batch.regress and self.detector.spec.refine:
            weights, best = quality.topk(min(REFINED_GUESSES, quality.shape[1]))
            guesses, wanted = (
                b.take_along_dim(best[..., None], 1) for b in (boxes.detach(), wanted)
            )
            sides = (guesses[..., 2:] - guesses[..., :2]).repeat(1, 1, 2)
            refined = self._refined(guesses + JITTER * sides * torch.randn_like(guesses))
            losses["refined_box"] = _box_loss(refined, wanted, weights.sqrt())
        if not self.batch.notes.get("unsure_classes"):
            losses["class"] = self._class_loss(targets)
        return losses

    @torch.no_grad()
    def _blame(self, known: Tensor) -> Tensor:
        """[B, A] the chance that what a cell shows would have been labelled, were it an object."""
        logits, boxes, _ = self._found
        best = logits.topk(min(SUSPECTS, logits.shape[1])).indices
        chances = self._classify(boxes.take_along_dim(best[..., None], dim=1)).softmax(2)
        return torch.ones_like(logits).scatter(1, best, (chances * known[:, None]).sum(2))

    def _class_loss(self, targets: Targets) -> Tensor:
        logits, boxes, _ = self._found
        best = logits.topk(min(PROBED_GUESSES, logits.shape[1])).indices[..., None]
        probed = torch.cat([targets.boxes, boxes.detach().take_along_dim(best, dim=1)], dim=1)
        real = real_objects(targets)
        fit, nearest = (overlaps(targets.boxes, probed) * real[..., None]).max(1)
        labels = targets.labels.gather(1, nearest).masked_fill(fit < 0.5, -1)
        entropy = F.cross_entropy(
            self._classify(probed).transpose(1, 2), labels, ignore_index=-1, reduction="sum"
        )
        return entropy / (labels >= 0).sum().clamp(min=1)

    def candidates(self) -> tuple[Tensor, Tensor]:
        logits, boxes, _ = self._found
        objectness, best = logits.sigmoid().topk(min(CANDIDATES, int(logits.shape[1])))
        boxes = boxes.take_along_dim(best[..., None], dim=1)
        boxes = self._refined(boxes) if self.detector.spec.refine else boxes
        boxes = torch.stack([clip(own, size) for own, size in zip(boxes, self.batch.sizes)])
        objectness = objectness * (objectness > MIN_OBJECTNESS)
        return boxes, self._classify(boxes).softmax(2) * objectness[..., None]

    def detections(self) -> list[Detections]:
        return [suppress(*image, self.detector.suppression) for image in zip(*self.candidates())]

    @once
    def _encoded(self) -> Encoded:
        return self.detector.backbone.tokens(self.batch)

    @once
    def _found(self) -> tuple[Tensor, Tensor, Tensor]:
        """Each cell's objectness logit [B, A] and box [B, A, 4], and its x, y and stride [A, 3]."""
        taps = self.detector.spec.taps()
        levels = [self.detector.finder(self.features(name)) for name in taps]
        grids = []
        for level, number in zip(levels, self.detector.spec.levels):
            y, x = (torch.arange(int(n), device=level.device) + 0.5 for n in level.shape[2:])
            centres = torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=2)
            grids.append(F.pad(centres, (0, 1), value=1) * 2**number)
        points, outputs = torch.cat([grid.flatten(0, 1) for grid in grids]), cells(levels).float()
        centres = points[:, :2] + outputs[..., 1:3] * points[:, 2:]
        half = outputs[..., 3:].clamp(max=4).exp() * points[:, 2:] * FIRST_SIDE / 2
        return outputs[..., 0], torch.cat([centres - half, centres + half], dim=2), points

    def _refined(self, boxes: Tensor) -> Tensor:
        finest = self.detector.spec.levels[0]
        return self.detector.refiner(self.features(f"p{finest}"), 2**finest, boxes)

    def _classify(self, boxes: Tensor) -> Tensor:
        """Class logits [B, R, classes] of `boxes` [B, R, 4], from their tokens and the image's."""
        grid, summary = self._encoded
        x1, y1, x2, y2 = (boxes / TOKEN_STRIDE)[..., None].unbind(2)
        y, x = (torch.arange(int(n), device=grid.device).float() for n in grid.shape[2:])
        rows = (y2.minimum(y + 1) - y1.maximum(y)).relu()
        columns = (x2.minimum(x + 1) - x1.maximum(x)).relu()
        covered = (rows[..., None] * columns[:, :, None]).flatten(2)  # [B, R, cells]
        deepest = slice(-self.detector.backbone.token_widths[-1], None)
        pooled = covered @ grid[:, deepest].flatten(2).transpose(1, 2)
        if shift := self.batch.notes.get("class_shift"):
            pooled = pooled + covered.sum(2, True) * shift.grid[:, None, deepest, 0, 0]
            summary = summary + shift.summary
        parts = [pooled, summary[:, None]] if self.detector.spec.whole_image else [pooled]
        inputs = [PROBE_LENGTH * F.normalize(part, dim=2) for part in parts]
        if self.context is not None:
            inputs.append(self.context()[:, None])
        for_each_box = [part.expand(-1, boxes.shape[1], -1) for part in inputs]
        return self.detector.probe(torch.cat(for_each_box, dim=2)).float()


def _box_loss(boxes: Tensor, wanted: Tensor, weights: Tensor) -> Tensor:
    # torchvision's GIoU loss would make the host wait for a GPU.
    giou = generalized_box_iou(boxes[:, :, None], wanted[:, :, None])[:, :, 0, 0]
    return BOX_WEIGHT * ((1 - giou) * weights).sum() / weights.sum().clamp(min=1)
