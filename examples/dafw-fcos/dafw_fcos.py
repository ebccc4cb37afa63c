"""torchvision's FCOS (Tian et al. 2019) as a dafw detector."""

from pathlib import Path
from typing import Literal

import torch
from torch import Tensor
from torchvision.models.detection import FCOS
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.image_list import ImageList
from torchvision.ops.feature_pyramid_network import LastLevelP6P7

from dafw import nn
from dafw.plugin import DetectorSpec, Tap, hookimpl

LEVELS = [f"p{level}" for level in range(3, 8)]


class FcosSpec(DetectorSpec):
    """FCOS on a ResNet-18: a box, a class and a centre-ness for each cell."""

    weight_names = ("pretrained",)

    type: Literal["fcos"] = "fcos"
    weights: str | Path | None = "pretrained"

    def taps(self) -> dict[str, Tap]:
        return {name: Tap(256, 2 ** int(name[1])) for name in LEVELS}

    def build(self, num_classes: int, context_size: int) -> nn.Detector:
        return Fcos(num_classes)


class Fcos(nn.Detector):
    class_layers = ("net.head.classification_head.cls_logits",)

    def __init__(self, num_classes: int) -> None:
        super().__init__()
        top = {"returned_layers": [2, 3, 4], "extra_blocks": LastLevelP6P7(256, 256)}
        backbone = resnet_fpn_backbone(backbone_name="resnet18", weights=None, **top)
        self.net = FCOS(backbone, num_classes, score_thresh=0.05)

    def open(self, batch: nn.Batch) -> nn.Pass:
        return FcosPass(self.net, batch)

    def load_pretrained(self, weights: str | Path) -> None:
        file = (
            weights if isinstance(weights, Path) else nn.download_weights("timm/resnet18.tv_in1k")
        )
        state = {k: v for k, v in nn.read_weights(file).items() if "num_batches" not in k}
        nn.load_weights(self.net.backbone.body, state, weights, skip=("fc.",))


class FcosPass(nn.Pass):
    def __init__(self, net: FCOS, batch: nn.Batch) -> None:
        super().__init__(batch)
        self.net = net

    def compute(self, tap: str) -> dict[str, Tensor]:
        return dict(zip(LEVELS, self.net.backbone((self.batch.images - 0.45) / 0.225).values()))

    @nn.once
    def _outputs(self) -> tuple[dict[str, Tensor], list[Tensor], list[int]]:
        """The head's outputs [B, cells, ...], each image's anchors, and each level's cells."""
        maps = [self.features(name) for name in LEVELS]
        images = ImageList(self.batch.images, self.batch.sizes.tolist())
        cells = [level[0, 0].numel() for level in maps]
        return self.net.head(maps), self.net.anchor_generator(images, maps), cells

    def losses(self) -> dict[str, Tensor]:
        (outputs, anchors, cells), targets = self._outputs, self.batch.targets
        assert targets is not None
        if not (rows := targets.labelled.nonzero()[:, 0].tolist()):
            return {"classification": 0 * outputs["cls_logits"].sum()}
        images = map(targets.of_image, rows)  # FCOS cannot ignore a crowd, so that is background
        truth = [{"boxes": boxes[~crowd], "labels": own[~crowd]} for boxes, own, crowd in images]
        outputs = {name: values[rows] for name, values in outputs.items()}
        losses = self.net.compute_loss(truth, outputs, anchors[: len(rows)], cells)
        return losses if self.batch.regress else {"classification": losses["classification"]}

    @torch.no_grad()
    def detections(self) -> list[nn.Detections]:
        outputs, anchors, cells = self._outputs
        by_level = {name: list(values.split(cells, dim=1)) for name, values in outputs.items()}
        anchors_by_level = [list(own.split(cells)) for own in anchors]
        found = self.net.postprocess_detections(
            by_level, anchors_by_level, self.batch.sizes.tolist()
        )
        return [nn.Detections(**image) for image in found]


@hookimpl
def dafw_detectors() -> list[type[DetectorSpec]]:
    return [FcosSpec]
