"""A detector for a frozen transformer, whose tokens already know what things are.

One small head finds objects of any class, so every class's boxes teach it. A linear probe then
names each box from the mean of its tokens. Little is learnt, so little is learnt of the source.

score = p(an object is here) · p(class | box)
"""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import generalized_box_iou, nms

from dafw.nn import Batch, Detections, Detector, Encoded, Pass, Targets, once

from ..ops.cells import cells
from .assignment import assign, overlaps, real_objects
from .boxes import clip, suppress
from .foundation import STRIDE, Foundation, TokenPyramid, conv_block
from .losses import quality_focal_loss
from .specs import BoxProbeSpec

PRIOR_LOGIT = -4.0
BOX_WEIGHT = 2
DETAIL_WIDTH = 32
#: A cell's box starts as a square of this many strides.
FIRST_SIDE = 3
#: The length to which the probe's inputs are scaled, which sets how fast it learns.
PROBE_LENGTH = 10
PROBED_GUESSES = 32  # of each image in training, beside its true boxes
CANDIDATES, CANDIDATE_IOU, MIN_OBJECTNESS = 1000, 0.6, 0.02


class BoxProbe(Detector):
    class_layers = ("probe",)

    def __init__(self, spec: BoxProbeSpec, num_classes: int, context_size: int) -> None:
        super().__init__()
        self.spec = spec
        self.backbone = Foundation(spec.backbone)
        self.pyramid = TokenPyramid(2 * self.backbone.width, spec.width, spec.levels)
        if spec.fine:
            # Tokens are too coarse to say just where an edge is.
            patches = nn.Conv2d(3, DETAIL_WIDTH, 4, 4), nn.GroupNorm(1, DETAIL_WIDTH), nn.ReLU(True)
            self.detail = nn.Sequential(*patches, conv_block(DETAIL_WIDTH, spec.width, 2))
        output = nn.Conv2d(spec.width, 5, 3, padding=1)  # objectness, shift and log size
        self.finder = nn.Sequential(conv_block(spec.width, spec.width), output)
        self.probe = nn.Linear(2 * self.backbone.width + context_size, num_classes)
        with torch.no_grad():
            output.weight.normal_(std=0.01)
            output.get_parameter("bias").copy_(torch.tensor([PRIOR_LOGIT, 0, 0, 0, 0]))
            for parameter in self.probe.parameters():
                parameter.zero_()

    def open(self, batch: Batch) -> BoxProbePass:
        return BoxProbePass(self, batch)

    def frozen_encoder(self) -> nn.Module:
        return self.backbone

    def load_pretrained(self, weights: str | Path) -> None:
        self.backbone.load(weights)


class BoxProbePass(Pass):
    def __init__(self, detector: BoxProbe, batch: Batch) -> None:
        super().__init__(batch)
        self.detector = detector

    def compute(self, tap: str) -> dict[str, Tensor]:
        detector = self.detector
        levels = detector.pyramid(self._encoded.grid)
        if detector.spec.fine:
            pixels = (self.batch.images - detector.backbone.mean) / detector.backbone.std
            levels[0] = levels[0] + detector.detail(pixels)
        return dict(zip(detector.spec.taps(), levels))

    def losses(self) -> dict[str, Tensor]:
        targets = self.batch.targets
        assert targets is not None
        logits, boxes, points = self._found
        quality, wanted, counted = assign(points, boxes, logits.sigmoid(), targets)
        total = quality.sum().clamp(min=1)
        losses = {"object": (quality_focal_loss(logits, quality) * counted).sum() / total}
        if self.batch.regress:
            # torchvision's loss of this name would make the host wait for a GPU.
            giou = generalized_box_iou(boxes[:, :, None], wanted[:, :, None])[:, :, 0, 0]
            losses["box"] = BOX_WEIGHT * ((1 - giou) * quality).sum() / total
        if self.batch.classify:
            losses["class"] = self._class_loss(targets)
        return losses

    def _class_loss(self, targets: Targets) -> Tensor:
        logits, boxes, _ = self._found
        best = logits.topk(min(PROBED_GUESSES, logits.shape[1])).indices[..., None]
        probed = torch.cat([targets.boxes, boxes.detach().take_along_dim(best, dim=1)], dim=1)
        real = real_objects(targets)
        fit, nearest = (overlaps(targets.boxes, probed) * real[..., None]).max(1)
        labels = targets.labels.gather(1, nearest).masked_fill(fit < 0.5, -1)
        entropy = F.cross_entropy(
            self._name(probed).transpose(1, 2), labels, ignore_index=-1, reduction="sum"
        )
        return entropy / (labels >= 0).sum().clamp(min=1)

    def detections(self) -> list[Detections]:
        logits, boxes, _ = self._found
        objectness, best = logits.sigmoid().topk(min(CANDIDATES, int(logits.shape[1])))
        found = []
        for row, size in enumerate(self.batch.sizes):
            likely = objectness[row] > MIN_OBJECTNESS
            own = clip(boxes[row, best[row][likely]], size)
            kept = nms(own, objectness[row][likely], CANDIDATE_IOU)
            own, sure = own[kept], objectness[row][likely][kept]
            scores = self._name(own[None], slice(row, row + 1))[0].softmax(1) * sure[:, None]
            box, label = (scores > self.detector.spec.score_threshold).nonzero().unbind(1)
            found.append(suppress(own[box], scores[box, label], label, self.detector.spec))
        return found

    @once
    def _encoded(self) -> Encoded:
        return self.detector.backbone.encode(self.batch)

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

    def _name(self, boxes: Tensor, images: slice = slice(None)) -> Tensor:
        """Class logits [B, R, classes] of `boxes` [B, R, 4], from their tokens and the image's."""
        grid, summary = (part[images] for part in self._encoded)
        x1, y1, x2, y2 = (boxes / STRIDE)[..., None].unbind(2)
        y, x = (torch.arange(int(n), device=grid.device).float() for n in grid.shape[2:])
        rows = (y2.minimum(y + 1) - y1.maximum(y)).relu()
        columns = (x2.minimum(x + 1) - x1.maximum(x)).relu()
        covered = (rows[..., None] * columns[:, :, None]).flatten(2)  # [B, R, cells]
        last_block = slice(self.detector.backbone.width, None)
        pooled = covered @ grid[:, last_block].flatten(2).transpose(1, 2)
        if shift := self.batch.naming_shift:
            pooled = pooled + covered.sum(2, True) * shift.grid[images, None, last_block, 0, 0]
            summary = summary + shift.summary[images]
        inputs = [PROBE_LENGTH * F.normalize(part, dim=2) for part in (pooled, summary[:, None])]
        if self.context is not None:
            inputs.append(self.context()[images, None])
        for_each_box = [part.expand(-1, boxes.shape[1], -1) for part in inputs]
        return self.detector.probe(torch.cat(for_each_box, dim=2)).float()
