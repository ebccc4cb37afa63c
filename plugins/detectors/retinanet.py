"""RetinaNet (Lin et al. 2017).

L = (Σ focal(class logits) + Σ over positives |box deltas − their targets|) / positives
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Self

import torch
from torch import Tensor, nn
from torchvision.ops import sigmoid_focal_loss
from torchvision.ops.feature_pyramid_network import LastLevelP6P7

from dafw.nn import Batch, Detections, once, suppress_by_class

from ..ops.cells import cells
from ..ops.sparse import sparse_tower
from ..ops.winograd import MIN_CHANNELS, convolve, runs_on_cpu
from .boxes import Match, decode, encode, match
from .losses import quality_focal_loss
from .pyramid import PyramidDetector, PyramidPass
from .specs import RetinaNetSpec

PRIOR_PROBABILITY = 0.01
CANDIDATES = 1000  # of a static graph
# With more of the cells wanted, their neighbourhoods cover so much that Winograd's way is faster.
SPARSE_SHARE = 0.1


class Tower(nn.Module):
    def __init__(self, spec: RetinaNetSpec, outputs: int, bias: float) -> None:
        super().__init__()
        width = spec.width
        self.conv = nn.Sequential(
            *(
                nn.Sequential(nn.Conv2d(width, width, 3, padding=1), nn.ReLU(inplace=True))
                for _ in range(spec.tower_depth)
            )
        )
        self.output = nn.Conv2d(width, outputs, 3, padding=1)
        inner_std = math.sqrt(2 / (9 * width)) if spec.tower_init == "he" else 0.01
        for conv in self.convs():
            nn.init.normal_(conv.weight, std=0.01 if conv is self.output else inner_std)
            nn.init.constant_(conv.get_parameter("bias"), bias if conv is self.output else 0)

    def convs(self) -> list[nn.Conv2d]:
        return [module for module in self.modules() if isinstance(module, nn.Conv2d)]

    def forward(self, pyramid: Sequence[Tensor], wanted: Tensor | None = None) -> Tensor:
        """[B, cells of all levels, outputs]; meaningful only where `wanted` [B, cells] is true."""
        on_cpu = runs_on_cpu(pyramid[0])
        narrow = self.output.in_channels < MIN_CHANNELS
        if on_cpu and wanted is not None and (narrow or wanted.float().mean() < SPARSE_SHARE):
            values = sparse_tower(self.convs(), pyramid, wanted).float()
            return values.new_zeros(*wanted.shape, values.shape[1]).index_put((wanted,), values)
        *inner, last = ((conv.weight, conv.get_parameter("bias")) for conv in self.convs())
        for layer in inner:
            pyramid = [level.relu() for level in convolve(pyramid, *layer)]
        return cells(convolve(pyramid, *last)).float()


class RetinaNet(PyramidDetector):
    class_layers = ("class_tower.output",)
    stock_model = "retinanet_resnet50_fpn"
    stock_names = {
        **PyramidDetector.stock_names,
        "head.classification_head.cls_logits.": "class_tower.output.",
        "head.classification_head.": "class_tower.",
        "head.regression_head.bbox_reg.": "box_tower.output.",
        "head.regression_head.": "box_tower.",
    }

    def __init__(self, spec: RetinaNetSpec, num_classes: int, context_size: int) -> None:
        super().__init__(spec, partial(_top_levels, spec), octaves=(0, 1 / 3, 2 / 3))
        self.spec, self.num_classes = spec, num_classes
        prior = math.log(PRIOR_PROBABILITY / (1 - PRIOR_PROBABILITY))
        self.class_tower = Tower(spec, self.anchors_per_cell * num_classes, bias=prior)
        self.box_tower = Tower(spec, self.anchors_per_cell * 4, bias=0)
        if context_size:
            self.context = nn.Linear(context_size, spec.width, bias=False)
            nn.init.zeros_(self.context.weight)

    def open(self, batch: Batch) -> RetinaNetPass:
        return RetinaNetPass(self, batch)


class RetinaNetPass(PyramidPass[RetinaNet]):
    def losses(self) -> dict[str, Tensor]:
        matched = self._match()
        positive = matched.positive  # [B, A]
        weight = self._image_weights(positive)  # [B, 1]

        logits = self._logits
        classes = torch.arange(logits.shape[2], device=logits.device)
        truth = (matched.labels[..., None] == classes) & positive[..., None]
        counted = self.batch.notes.get("known_classes")  # [B, classes]
        counted = None if counted is None else counted[:, None] | positive[..., None]
        if self.batch.notes.get("unsure_classes"):
            # Some object is there: the likeliest class is raised, and the others are left alone.
            truth = (logits.argmax(2, keepdim=True) == classes) & positive[..., None]
            counted = truth | ~positive[..., None]
        focal = sigmoid_focal_loss(logits, truth.float(), alpha=0.25, gamma=2)
        focal = (focal if counted is None else focal * counted).sum(2)
        losses = {"class": (focal * (positive | matched.negative) * weight).sum()}
        if self.batch.regress:
            losses["box"] = self._box_loss(positive, encode(matched.boxes, self.anchors()))
        return losses

    def distil(self, teacher: Self) -> dict[str, Tensor]:
        positive = self._match().positive
        focal = quality_focal_loss(self._logits, teacher._logits.sigmoid()).sum(2)
        losses = {"class": (focal * self._image_weights(positive)).sum()}
        if self.batch.regress:
            losses["box"] = self._box_loss(positive, teacher._deltas_at(positive))
        return losses

    def detections(self) -> list[Detections]:
        spec, classes = self.detector.spec, self.detector.num_classes
        scores = self._logits.sigmoid().flatten(1)  # [B, A * classes]
        per_cell = self.detector.anchors_per_cell * classes
        level_sizes = [int(level[0, 0].numel()) * per_cell for level in self.pyramid()]
        found = [_candidates(image, level_sizes, spec) for image in scores]
        wanted = torch.zeros_like(scores, dtype=torch.bool)
        for row, indices in enumerate(found):
            wanted[row, indices] = True
        deltas = self._deltas_at(wanted.view(len(scores), -1, classes).any(2))
        anchors = self.anchors()
        return [
            suppress_by_class(
                Detections(
                    decode(deltas[row, indices // classes], anchors[indices // classes], size),
                    scores[row, indices],
                    indices % classes,
                ),
                self.detector.suppression,
            )
            for row, (indices, size) in enumerate(zip(found, self.batch.sizes))
        ]

    def candidates(self) -> tuple[Tensor, Tensor]:
        scores = self._logits.sigmoid()
        best = scores.amax(2).topk(min(CANDIDATES, scores.shape[1])).indices  # [B, K]
        deltas = self.detector.box_tower(self._tower_inputs).reshape(len(scores), -1, 4)
        boxes = [
            decode(own[rows], self.anchors()[rows], size)
            for own, rows, size in zip(deltas, best, self.batch.sizes)
        ]
        return torch.stack(boxes), scores.take_along_dim(best[..., None], dim=1)

    def _match(self) -> Match:
        assert self.batch.targets is not None
        anchors = self.anchors().expand(len(self.batch.images), -1, -1)
        return match(anchors, self.batch.targets, low=0.4, high=0.5, claim_best=True)

    def _box_loss(self, positive: Tensor, wanted: Tensor) -> Tensor:
        error = (self._deltas_at(positive) - wanted).abs().sum(2)
        return (error * positive * self._image_weights(positive)).sum()

    @once
    def _tower_inputs(self) -> list[Tensor]:
        if self.context is None:
            return self.pyramid()
        shift = self.detector.context(self.context())[:, :, None, None]
        return [level + shift for level in self.pyramid()]

    @once
    def _logits(self) -> Tensor:
        """[B, A, classes]."""
        logits = self.detector.class_tower(self._tower_inputs)
        return logits.reshape(len(logits), -1, self.detector.num_classes)

    def _deltas_at(self, wanted: Tensor) -> Tensor:
        """[B, A, 4] box deltas, which are meaningful only where `wanted` [B, A] is true."""
        places = wanted.view(len(wanted), -1, self.detector.anchors_per_cell).any(2)
        return self.detector.box_tower(self._tower_inputs, places).reshape(len(wanted), -1, 4)

    def _image_weights(self, positive: Tensor) -> Tensor:
        assert self.batch.targets is not None
        if self.detector.spec.normalize == "batch":
            return 1 / positive.sum().clamp(min=1)
        images = self.batch.targets.labelled.sum().clamp(min=1)
        return 1 / (positive.sum(1, keepdim=True).clamp(min=1) * images)


def _top_levels(spec: RetinaNetSpec) -> LastLevelP6P7:
    top = LastLevelP6P7(spec.taps()[spec.p6_input].channels, spec.width)
    top.use_P5 = spec.p6_input == "p5"
    return top


def _candidates(scores: Tensor, level_sizes: list[int], spec: RetinaNetSpec) -> Tensor:
    """Indices into one image's `scores` of each level's best that pass the threshold."""
    chosen, start = [], 0
    for level in scores.split(level_sizes):
        best, places = level.topk(min(spec.candidates, int(level.shape[0])))
        chosen.append(start + places[best > spec.score_threshold])
        start += level.shape[0]
    return torch.cat(chosen)
