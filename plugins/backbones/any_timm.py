"""Any model of timm that gives its intermediate maps."""

from functools import cache
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from dafw.nn import Backbone
from dafw.plugin import UserError

from . import timm_models
from .specs import TimmSpec

STRIDES = 4, 8, 16, 32


class Timm(Backbone):
    def __init__(self, spec: TimmSpec) -> None:
        super().__init__()
        self.network = _create(spec.name).requires_grad_(spec.learns)
        levels = _levels(self.network)
        # A plain transformer has one stride throughout: its middle and its end are read.
        middle_and_end = [len(levels) // 2 - 1, len(levels) - 1]
        self.indices = [index for index, _, _ in stages(spec.name)] or middle_and_end
        self.widths = [levels[index]["num_chs"] for index in self.indices]
        self.expect_colours(self.network.pretrained_cfg["mean"], self.network.pretrained_cfg["std"])

    def maps(self, images: Tensor) -> list[Tensor]:
        pixels = self.standardised(images)
        return self.network.forward_intermediates(pixels, self.indices, intermediates_only=True)

    def load_pretrained(self, weights: str | Path) -> None:
        timm_models.load(self.network, weights)

    def train(self, mode: bool = True) -> Self:
        super().train(mode and not self.frozen)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):  # a batch holds few images, of one domain
                module.eval()
        return self


@cache
def stages(name: str) -> list[tuple[int, int, int]]:
    """The index, channels and stride of its last map at each of `STRIDES`, if it has them."""
    with torch.device("meta"):
        levels = _levels(_create(name))
    last = {level["reduction"]: (i, level["num_chs"]) for i, level in enumerate(levels)}
    return [(*last[stride], stride) for stride in STRIDES] if last.keys() >= {*STRIDES} else []


def _create(name: str) -> Any:
    any_size = {"dynamic_img_size": True, "dynamic_img_pad": True}
    network = timm_models.create(name, **(any_size if name.startswith(("vit", "eva")) else {}))
    if not hasattr(network, "forward_intermediates"):
        raise UserError(f"detector.backbone: timm's {name} does not give its intermediate maps.")
    return network


def _levels(network: Any) -> list[dict[str, Any]]:
    return list(network.feature_info)
