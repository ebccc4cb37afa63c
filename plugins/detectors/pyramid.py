"""What RetinaNet and Faster R-CNN stand on: a backbone, a feature pyramid, and anchors."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torchvision.models import get_model
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.image_list import ImageList
from torchvision.ops.feature_pyramid_network import ExtraFPNBlock, FeaturePyramidNetwork

from dafw.nn import Batch, Detector, Pass, load_weights
from dafw.plugin import UserError

from ..ops.winograd import accelerate
from .resnet import ResNet
from .specs import RESNETS, PyramidSpec

if TYPE_CHECKING:
    from .foundation import Foundation

ASPECT_RATIOS = (0.5, 1.0, 2.0)


class PyramidDetector(Detector):
    #: torchvision's name for the same model.
    stock_model: str
    backbone: ResNet | Foundation
    #: How torchvision's parameter names start, and how the same ones start here.
    stock_names: Mapping[str, str] = {"backbone.body.": "backbone.", "backbone.fpn.": "fpn."}

    def __init__(
        self, spec: PyramidSpec, top: Callable[[], ExtraFPNBlock], octaves: Sequence[float]
    ) -> None:
        super().__init__()
        self.levels = [f"p{level}" for level in spec.pyramid_levels]
        self.inputs = [f"c{level}" for level in spec.pyramid_levels if level <= 5]
        if spec.backbone in RESNETS:
            extra, self.backbone = top(), ResNet(spec.backbone, spec.frozen_level)
            channels = [spec.taps()[name].channels for name in self.inputs]
            self.fpn = FeaturePyramidNetwork(channels, spec.width, extra)
            accelerate(self.fpn)
        else:
            from .foundation import Foundation, TokenPyramid  # timm is slow to import

            self.backbone = Foundation(spec.backbone)
            self.fpn = TokenPyramid(2 * self.backbone.width, spec.width, spec.pyramid_levels)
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

    def backbone_parameters(self) -> Iterable[nn.Parameter]:
        return self.backbone.parameters()

    def frozen_encoder(self) -> nn.Module | None:
        return None if isinstance(self.backbone, ResNet) else self.backbone

    def load_pretrained(self, weights: str | Path) -> None:
        if weights != "coco":
            self.backbone.load(weights)
            return
        try:
            # The stock model's loader brings the published checkpoint's older keys up to date.
            stock = get_model(self.stock_model, weights="COCO_V1")
        except OSError as error:
            raise UserError(f"Cannot download torchvision's COCO weights: {error}") from error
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
        if not isinstance(backbone, ResNet):
            tokens = backbone.encode(self.batch).grid
            return dict(zip(self.detector.levels, self.detector.fpn(tokens)))
        if tap.startswith("c"):
            level = int(tap[1])
            below = self.batch.images if level == 2 else self.features(f"c{level - 1}")
            return {tap: backbone.stage(level, below)}
        pyramid = self.detector.fpn({name: self.features(name) for name in self.detector.inputs})
        return dict(zip(self.detector.levels, pyramid.values()))

    def pyramid(self) -> list[Tensor]:
        return [self.features(level) for level in self.detector.levels]

    def anchors(self) -> Tensor:
        return self.detector.anchors(self.batch.images, self.pyramid())
