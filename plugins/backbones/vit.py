"""A plain vision transformer from timm."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from timm.layers import resample_abs_pos_embed
from timm.models import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional as F

from dafw.nn import TOKEN_STRIDE, Backbone, Encoded
from dafw.plugin import UserError

from . import timm_models
from .specs import FOUNDATIONS, VitSpec

RATE_DECAY = 0.8  # for each block further down


class Vit(Backbone):
    vit: Any

    def __init__(self, spec: VitSpec) -> None:
        super().__init__()
        self.vit = timm_models.create(FOUNDATIONS.get(spec.name, spec.name), dynamic_img_size=True)
        if not issubclass(type(self.vit), VisionTransformer):
            raise UserError(
                f"detector.backbone: {spec.name} is not one of timm's VisionTransformers. "
                f"Use {{type: timm, name: {spec.name}}}."
            )
        count = len(self.vit.blocks)
        self.requires_grad_(False)
        self.vit.blocks[max(count - spec.learning_blocks, 0) :].requires_grad_(True)
        self.stops = [count * depth // spec.depths for depth in range(spec.depths + 1)]
        self.widths = [self.vit.embed_dim] * spec.depths
        self.expect_colours(self.vit.pretrained_cfg["mean"], self.vit.pretrained_cfg["std"])
        self._constant: dict[tuple[int, int, torch.device], Tensor] = {}
        self.register_load_state_dict_post_hook(_forget)

    @property
    def token_widths(self) -> Sequence[int]:
        return self.widths

    def maps(self, images: Tensor) -> list[Tensor]:
        return self(images).grid.float().split(self.widths, dim=1)

    def forward(self, images: Tensor) -> Encoded:
        vit = self.vit
        rows, columns = (int(side) // TOKEN_STRIDE for side in images.shape[2:])
        size = [cells * patch for cells, patch in zip((rows, columns), vit.patch_embed.patch_size)]
        pixels = self.standardised(F.interpolate(images, size, mode="bicubic"))
        patches = F.pad(vit.patch_embed(pixels).flatten(1, 2), (0, 0, vit.num_prefix_tokens, 0))
        x = vit.norm_pre(patches + self._offsets(rows, columns))
        read = [vit.norm(x := vit.blocks[start:stop](x)) for start, stop in pairwise(self.stops)]
        tokens = torch.cat(read, dim=2)[:, vit.num_prefix_tokens :]
        grid = tokens.unflatten(1, (rows, columns)).permute(0, 3, 1, 2)
        return self.rounded(grid, read[-1].mean(1) if vit.cls_token is None else read[-1][:, 0])

    def rate_shares(self) -> Iterable[tuple[nn.Parameter, float]]:
        for below, block in enumerate(reversed(self.vit.blocks)):
            yield from ((parameter, RATE_DECAY**below) for parameter in block.parameters())

    def load_pretrained(self, weights: str | Path) -> None:
        timm_models.load(self.vit, weights)
        self._constant.clear()

    def extra_repr(self) -> str:
        return f"stops={self.stops}"

    def _offsets(self, rows: int, columns: int) -> Tensor:
        """[1, tokens, C]: the class and register tokens, and each patch's position."""
        vit, key = self.vit, (rows, columns, self.mean.device)
        if key not in self._constant:
            prefix = 0 if vit.no_embed_class else vit.num_prefix_tokens
            places = resample_abs_pos_embed(
                vit.pos_embed, [rows, columns], num_prefix_tokens=prefix
            )
            extra = [token for token in (vit.cls_token, vit.reg_token) if token is not None]
            offsets = torch.cat([*extra, places.new_zeros(1, rows * columns, vit.embed_dim)], dim=1)
            offsets = offsets + F.pad(places, (0, 0, vit.num_prefix_tokens - prefix, 0))
            self._constant[key] = offsets
        return self._constant[key]


def _forget(module: Vit, _: object) -> None:
    module._constant.clear()
