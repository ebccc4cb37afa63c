"""Settings of the detectors."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from dafw.plugin import SMALL_SIDE, BackboneSpec, DetectorSpec, Tap

from ..backbones.specs import AnyBackbone, Stage, backbone_spec

if TYPE_CHECKING:
    from dafw.nn import Detector

Fraction = Annotated[float, Field(ge=0, le=1)]


class DetectionsSpec(DetectorSpec):
    """Which boxes a detector gives."""

    reads_notes: ClassVar[tuple[str, ...]] = ("unsure_classes", "known_classes", "class_shift")

    score_threshold: Fraction = 0.05
    nms_iou: Fraction = 0.5
    max_detections: PositiveInt = 500
    """In each image."""


class PyramidSpec(DetectionsSpec):
    """A backbone with a feature pyramid, and anchors on its levels."""

    weight_names = ("pretrained", "coco")
    distils = True
    pyramid_levels: ClassVar[range]
    #: The settings of torchvision's COCO model.
    coco_shape: ClassVar[dict[str, object]] = {"backbone": "resnet50", "width": 256}

    backbone: AnyBackbone = "resnet18"
    """resnet18, 34, 50 or 101; frozen, dinov2_small, _base, _large or a `vit_...` of timm; or
    any backbone plugin, such as `{type: timm, name: convnext_tiny}`."""
    weights: str | Path | None = "pretrained"
    """`pretrained`, `coco`, a safetensors file of the backbone or of a dafw model, or null."""
    freeze: Stage = "none"
    """The last stage of a ResNet given by name that does not learn. BatchNorm is always frozen."""
    width: PositiveInt = 64
    """Channels of the pyramid and the heads."""
    anchor_scale: PositiveFloat = 4
    """The side of a level's smallest anchor, in strides. Lower it for small objects."""

    @model_validator(mode="after")
    def _fits_coco_weights(self) -> Self:
        if self.weights == "coco" and any(
            getattr(self, k) != v for k, v in self.coco_shape.items()
        ):
            needs = ", ".join(f"{key}: {value}" for key, value in self.coco_shape.items())
            raise ValueError(f"torchvision's COCO weights need {needs}")
        return self

    @property
    def backbone_spec(self) -> BackboneSpec:
        return backbone_spec(self.backbone, self.freeze)

    def stores_features(self) -> bool:
        return self.backbone_spec.frozen() and not self.backbone_spec.taps()

    def to_tune(self) -> dict[str, Any]:
        return {"lr": 4e-4, "weight_decay": 1e-4}

    def for_objects(self, small: float, large: float) -> dict[str, Any]:
        finest, coarsest = 2 ** self.pyramid_levels[0], 2 ** self.pyramid_levels[-1]
        # Much under two strides, anchors leave gaps between them for objects to fall through.
        scale = max(min(small / finest, 32 / finest), large / coarsest, 1.5)
        return {"anchor_scale": round(scale, 1)}

    def taps(self) -> dict[str, Tap]:
        pyramid = {f"p{level}": Tap(self.width, 2**level) for level in self.pyramid_levels}
        return self.backbone_spec.taps() | pyramid


class RetinaNetSpec(PyramidSpec):
    """RetinaNet (Lin et al. 2017): dense anchors on P3 to P7, trained with the focal loss."""

    pyramid_levels = range(3, 8)
    coco_shape = PyramidSpec.coco_shape | {"tower_depth": 4, "p6_input": "p5"}

    type: Literal["retinanet"] = "retinanet"
    tower_depth: PositiveInt = 2
    """Convolutions in the class tower and in the box tower. The paper has 4."""
    tower_init: Literal["he", "paper"] = "he"
    """The paper's N(0, 0.01²) all but silences a narrow tower for hundreds of steps."""
    p6_input: Literal["p5", "c5"] = "p5"
    normalize: Literal["batch", "image"] = "batch"
    """Divide the loss by the batch's positive anchors, or by each image's as torchvision does."""
    candidates: PositiveInt = 3000
    """The most boxes from each level that go into NMS."""

    def replays(self) -> bool:
        return self.backbone_spec.replays()

    def build(self, num_classes: int, context_size: int) -> Detector:
        from .retinanet import RetinaNet

        return RetinaNet(self, num_classes, context_size)


class BoxProbeSpec(DetectionsSpec):
    """A transformer with two small heads: one localises objects, and one classifies them."""

    weight_names = ("pretrained",)

    type: Literal["box_probe"] = "box_probe"
    backbone: AnyBackbone = "dinov2_small"
    """dinov2_small, dinov2_base, dinov2_large, a `vit_...` of timm, or any backbone plugin."""
    weights: str | Path | None = "pretrained"
    """`pretrained`, a safetensors file of the backbone or of a dafw model, or null."""
    width: PositiveInt = 64
    """Channels of the pyramid and of the head that finds objects."""
    fine: bool = True
    """Add a level at stride 8, which also reads the pixels. Objects under 48 pixels need it."""
    refine: bool = False
    """Estimate each box a second time, from the features across it."""
    box_voting: bool = False
    """Move each box to the mean of the boxes that NMS merges into it."""
    whole_image: bool = True
    """Classify a box from the whole image's summary too, which helps if objects fill images."""
    score_threshold: Fraction = 0.005

    @property
    def levels(self) -> range:
        return range(3 if self.fine else 4, 7)

    def stores_features(self) -> bool:
        return backbone_spec(self.backbone).frozen()

    def for_objects(self, small: float, large: float) -> dict[str, Any]:
        return {"fine": small < SMALL_SIDE}

    def taps(self) -> dict[str, Tap]:
        return {f"p{level}": Tap(self.width, 2**level) for level in self.levels}

    def replays(self) -> bool:
        return backbone_spec(self.backbone).replays()

    def build(self, num_classes: int, context_size: int) -> Detector:
        from .box_probe import BoxProbe

        return BoxProbe(self, num_classes, context_size)


class FasterRcnnSpec(PyramidSpec):
    """Faster R-CNN (Ren et al. 2015) on a feature pyramid (Lin et al. 2017)."""

    pyramid_levels = range(2, 7)
    coco_shape = PyramidSpec.coco_shape | {"head_width": 1024}

    type: Literal["faster_rcnn"] = "faster_rcnn"
    anchor_scale: PositiveFloat = 8
    """The side of a level's anchor, in strides. Lower it for small objects."""
    head_width: PositiveInt = 256
    """Length of a region's feature vector, the `roi` tap."""
    candidates: PositiveInt = 300
    """The most proposals from each level that go into NMS."""
    proposals: PositiveInt = 300
    """Proposals kept in each image."""
    sampled_anchors: PositiveInt = 256
    """Anchors of each image in the loss, up to half of them objects."""
    sampled_regions: PositiveInt = 64
    """Regions of each image in the loss, up to a quarter of them objects."""

    def taps(self) -> dict[str, Tap]:
        return super().taps() | {"roi": Tap(self.head_width, None)}

    def build(self, num_classes: int, context_size: int) -> Detector:
        from .faster_rcnn import FasterRcnn

        return FasterRcnn(self, num_classes, context_size)
