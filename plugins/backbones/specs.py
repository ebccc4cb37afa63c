"""Settings of the backbones."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from pydantic import AfterValidator, Discriminator, Field, NonNegativeInt, Tag

from dafw.plugin import BackboneSpec, Installed, Tap

if TYPE_CHECKING:
    from dafw.nn import Backbone

ResNetName = Literal["resnet18", "resnet34", "resnet50", "resnet101"]
Stage = Literal["none", "stem", "c2", "c3", "c4", "c5"]
FOUNDATIONS = {
    f"dinov2_{size}": f"vit_{size}_patch14_dinov2.lvd142m" for size in ("small", "base", "large")
}


class ResNetSpec(BackboneSpec):
    """torchvision's ResNet, run only as far as it is read. BatchNorm is always frozen."""

    type: Literal["resnet"] = "resnet"
    name: ResNetName = "resnet18"
    freeze: Stage = "none"
    """The last stage that does not learn."""

    @property
    def frozen_level(self) -> int:
        return get_args(Stage).index(self.freeze)

    def frozen(self) -> bool:
        return self.freeze == "c5"

    def taps(self) -> dict[str, Tap]:
        expansion = 1 if self.name in ("resnet18", "resnet34") else 4
        return {
            f"c{level}": Tap(16 * 2**level * expansion, 2**level, level > self.frozen_level)
            for level in range(2, 6)
        }

    def replays(self) -> bool:
        return True

    def build(self) -> Backbone:
        from .resnet import ResNet

        return ResNet(self)


class VitSpec(BackboneSpec):
    """A plain vision transformer, whose patches each cover 16 pixels whatever their own size."""

    type: Literal["vit"] = "vit"
    name: str = "dinov2_small"
    """dinov2_small, dinov2_base, dinov2_large, or a `vit_...` of timm."""
    depths: Annotated[int, Field(ge=1, le=12)] = 2
    """Its tokens are read after this many evenly spaced blocks. Early ones know edges."""
    learning_blocks: NonNegativeInt = 0
    """This many of the last blocks learn, each at 0.8 times the rate of the next."""

    def taps(self) -> dict[str, Tap]:
        return {}

    def frozen(self) -> bool:
        return not self.learning_blocks

    def replays(self) -> bool:
        return True

    def build(self) -> Backbone:
        from .vit import Vit

        return Vit(self)


class TimmSpec(BackboneSpec):
    """Any model of timm that has `forward_intermediates`, such as ConvNeXt or DINOv3."""

    type: Literal["timm"] = "timm"
    name: str = "convnext_atto"
    """timm's name, with the tag of its weights if you like: `convnext_tiny.fb_in22k`."""
    learns: bool = True
    """BatchNorm keeps its statistics either way."""

    def frozen(self) -> bool:
        return not self.learns

    def taps(self) -> dict[str, Tap]:
        from .any_timm import stages

        return {
            f"c{stride.bit_length() - 1}": Tap(channels, stride, self.learns)
            for _, channels, stride in stages(self.name)
        }

    def build(self) -> Backbone:
        from .any_timm import Timm

        return Timm(self)


def backbone_spec(backbone: str | BackboneSpec, freeze: Stage = "none") -> BackboneSpec:
    """What a plain name stands for."""
    if isinstance(backbone, BackboneSpec):
        return backbone
    if backbone in get_args(ResNetName):
        return ResNetSpec.model_validate({"name": backbone, "freeze": freeze})
    if backbone in FOUNDATIONS or re.fullmatch(r"vit_\w+(\.\w+)?", backbone):
        return VitSpec(name=backbone)
    known = ", ".join([*get_args(ResNetName), *FOUNDATIONS])
    raise ValueError(
        f"'{backbone}' is no backbone. Choose {known}, a vit_... of timm, or for another of "
        f"timm's models {{type: timm, name: {backbone}}}"
    )


def _known(name: str) -> str:
    backbone_spec(name)
    return name


def _form(value: Any) -> str:
    return "plain" if isinstance(value, str) else "plugin"


#: A detector's setting: a plain name, or any installed backbone as `{type: NAME, ...}`.
AnyBackbone = Annotated[
    Annotated[str, AfterValidator(_known), Tag("plain")]
    | Annotated[Installed[BackboneSpec], Tag("plugin")],
    Discriminator(_form),
]
