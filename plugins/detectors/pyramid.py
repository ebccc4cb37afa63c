"""What RetinaNet and Faster R-CNN stand on: a backbone, a feature pyramid, and anchors."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torchvision.models import get_model, get_model_weights
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.image_list import ImageList
from torchvision.ops.feature_pyramid_network import ExtraFPNBlock, FeaturePyramidNetwork

from dafw.nn import Batch, Detector, Pass, Suppression, load_weights
from dafw.plugin import UserError

from ..backbones.resnet import ResNet
from ..ops.winograd import accelerate
from .specs import PyramidSpec
from .token_pyramid import TokenPyramid

ASPECT_RATIOS = (0.5, 1.0, 2.0)


class PyramidDetector(Detector):
    #: torchvision's name for the same model.
    stock_model: str
    #: How torchvision's parameter names start, and how the same ones start here.
    stock_names: Mapping[str, str] = {"backbone.body.": "backbone.", "backbone.fpn.": "fpn."}

    def __init__(
        self, spec: PyramidSpec, top: Callable[[], ExtraFPNBlock], octaves: Sequence[float]
    ) -> None:
        super().__init__()
        self.levels = [f"p{level}" for level in spec.pyramid_levels]
        self.inputs = [f"c{level}" for level in spec.pyramid_levels if level <= 5]
        self.stages = spec.backbone_spec.taps()
        self.suppression = Suppression(spec.score_threshold, spec.nms_iou, spec.max_detections)
        if self.stages:
            extra, self.backbone = top(), spec.backbone_spec.build()
            channels = [self.stages[name].channels for name in self.inputs]
            self.fpn = FeaturePyramidNetwork(channels, spec.width, extra)
            accelerate(self.fpn)
        else:
            self.backbone = spec.backbone_spec.build()
            self.fpn = TokenPyramid(
                sum(self.backbone.token_widths), spec.width, spec.pyramid_levels
            )
        sizes = [
            [max(int(spec.anchor_scale * 2 ** (level + octave)), 2) for octave in octaves]
            for level in spec.pyramid_levels
        ]
        self.anchors_per_cell = len(octaves) * len(ASPECT_RATIOS)
        self._anchor_generator = AnchorGenerator(sizes, [ASPECT_RATIOS] * len(sizes))
        self._anchors: dict[tuple[torch.Size, torch.device], Tensor] = {}

    def anchors(self, images: Tensor, pyramid: Sequence[Tensor]) -> Tensor:
        """[A, 4], in the order level, row, column, shape."""
        key = images.shape[2:], images.device
        if key not in self._anchors:
            grids = [images.new_empty(level.shape[2:]) for level in pyramid]
            self._anchors[key] = self._anchor_generator(ImageList(images, [(0, 0)]), grids)[0]
        return self._anchors[key]

    def rate_factors(self, backbone_factor: float) -> dict[nn.Parameter, float]:
        return {
            parameter: backbone_factor * share for parameter, share in self.backbone.rate_shares()
        }

    def frozen_encoder(self) -> nn.Module | None:
        return self.backbone if self.backbone.frozen and not self.stages else None

    def load_pretrained(self, weights: str | Path) -> None:
        if weights != "coco":
            self.backbone.load_pretrained(weights)
            return
        stock = get_model(self.stock_model, weights=None, weights_backbone=None)
        try:
            state = get_model_weights(self.stock_model)["COCO_V1"].get_state_dict(
                check_hash=True, weights_only=True
            )
        except OSError as error:
            raise UserError(f"Cannot download torchvision's COCO weights: {error}") from error
        # The stock model's loader brings the published checkpoint's older keys up to date.
        stock.load_state_dict(state)
        self.load_stock(stock.state_dict(), skip=self.class_layers)

    def load_stock(self, state: Mapping[str, Tensor], skip: tuple[str, ...] = ()) -> None:
        """Take the weights of torchvision's model of the same shape."""

        def rename(name: str) -> str:
            for theirs, ours in self.stock_names.items():
                if name.startswith(theirs):
                    return ours + name.removeprefix(theirs)
            return name

        renamed = {rename(n): t for n, t in state.items() if "num_batches_tracked" not in n}
        load_weights(self, renamed, self.stock_model, skip)


class PyramidPass[AnyDetector: PyramidDetector](Pass):
    def __init__(self, detector: AnyDetector, batch: Batch) -> None:
        super().__init__(batch)
        self.detector = detector

    def compute(self, tap: str) -> dict[str, Tensor]:
        backbone = self.detector.backbone
        if not self.detector.stages:
            tokens = backbone.tokens(self.batch).grid
            if shift := self.batch.notes.get("class_shift"):  # its heads share one pyramid
                tokens = tokens + shift.grid
            return dict(zip(self.detector.levels, self.detector.fpn(tokens)))
        if tap in self.detector.stages:
            if not isinstance(backbone, ResNet):
                return dict(zip(self.detector.stages, backbone.maps(self.batch.images)))
            level = int(tap[1])
            below = self.batch.images if level == 2 else self.features(f"c{level - 1}")
            return {tap: backbone.stage(level, below)}
        pyramid = self.detector.fpn({name: self.features(name) for name in self.detector.inputs})
        return dict(zip(self.detector.levels, pyramid.values()))

    def pyramid(self) -> list[Tensor]:
        return [self.features(level) for level in self.detector.levels]

    def anchors(self) -> Tensor:
        return self.detector.anchors(self.batch.images, self.pyramid())
