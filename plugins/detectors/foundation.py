"""A frozen vision transformer from timm as a backbone, and a simple pyramid on its tokens."""

import math
from pathlib import Path
from typing import Any

import timm
import torch
from timm.layers import resample_abs_pos_embed
from timm.models import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional as F

from dafw.nn import Batch, Encoded, download_weights, load_weights, read_weights
from dafw.plugin import UserError

from .specs import FOUNDATIONS

STRIDE = 16
TOKEN_LEVEL = 4
TOKEN_DROPOUT = 0.25


class Foundation(nn.Module):
    """Gives the tokens of the middle block, which know edges, and the last, which know objects.

    Images are rescaled so that a patch covers 16 of their pixels, whatever its own size.
    """

    vit: Any
    mean: Tensor
    std: Tensor

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name = FOUNDATIONS.get(name, name)
        try:
            self.vit = timm.create_model(name, num_classes=0, dynamic_img_size=True)
        except (RuntimeError, TypeError) as error:
            raise UserError(f"detector.backbone: timm cannot build {name}: {error}") from None
        if not issubclass(type(self.vit), VisionTransformer):
            raise UserError(f"detector.backbone: {name} is not one of timm's VisionTransformers.")
        self.requires_grad_(False)
        self.width = self.vit.embed_dim
        for key in ("mean", "std"):
            values = torch.tensor(self.vit.pretrained_cfg[key])
            self.register_buffer(key, values[:, None, None], persistent=False)
        self._constant: dict[tuple[int, int, torch.device], Tensor] = {}
        self.register_load_state_dict_post_hook(_forget)

    def encode(self, batch: Batch) -> Encoded:
        grid, summary = batch.encoded or self(batch.images)
        return Encoded(grid.float(), summary.float())

    def forward(self, images: Tensor) -> Encoded:
        vit = self.vit
        rows, columns = (int(side) // STRIDE for side in images.shape[2:])
        size = [cells * patch for cells, patch in zip((rows, columns), vit.patch_embed.patch_size)]
        pixels = (F.interpolate(images, size, mode="bicubic") - self.mean) / self.std
        patches = F.pad(vit.patch_embed(pixels).flatten(1, 2), (0, 0, vit.num_prefix_tokens, 0))
        half = len(vit.blocks) // 2
        middle = vit.blocks[:half](vit.norm_pre(patches + self._offsets(rows, columns)))
        last = vit.norm(vit.blocks[half:](middle))
        tokens = torch.cat([vit.norm(middle), last], dim=2)[:, vit.num_prefix_tokens :]
        grid = tokens.reshape(-1, rows, columns, 2 * self.width).permute(0, 3, 1, 2)
        summary = last[:, 0] if vit.cls_token is not None else last.mean(1)
        # Rounded as the feature cache does, so that results are the same with and without it.
        return Encoded(grid.half(), summary.half())

    def load(self, weights: str | Path) -> None:
        path = weights if isinstance(weights, Path) else download_weights(f"timm/{self.name}")
        load_weights(self.vit, read_weights(path), weights, skip=("head.",))
        self._constant.clear()

    def _offsets(self, rows: int, columns: int) -> Tensor:
        """[1, tokens, C]: the class and register tokens, and each patch's position."""
        vit, key = self.vit, (rows, columns, self.mean.device)
        if key not in self._constant:
            prefix = 0 if vit.no_embed_class else vit.num_prefix_tokens
            places = resample_abs_pos_embed(
                vit.pos_embed, [rows, columns], num_prefix_tokens=prefix
            )
            extra = [token for token in (vit.cls_token, vit.reg_token) if token is not None]
            offsets = torch.cat([*extra, places.new_zeros(1, rows * columns, self.width)], dim=1)
            offsets = offsets + F.pad(places, (0, 0, vit.num_prefix_tokens - prefix, 0))
            self._constant[key] = offsets
        return self._constant[key]


class TokenPyramid(nn.Module):
    """Levels above and below the tokens' own, after Li et al. 2022, with a top-down path."""

    def __init__(self, channels: int, width: int, levels: range) -> None:
        super().__init__()
        self.squeeze = nn.Sequential(
            nn.Dropout2d(TOKEN_DROPOUT),
            nn.Conv2d(channels, 2 * width, 1),
            nn.GroupNorm(1, 2 * width),
            nn.GELU(),
        )
        self.down = nn.ModuleList([conv_block(2 * width, width)])
        self.down.extend(conv_block(width, width, 2) for _ in range(TOKEN_LEVEL, levels[-1]))
        factors = (2 ** (TOKEN_LEVEL - level) for level in range(levels[0], TOKEN_LEVEL))
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, f, f) for f in factors)

    def forward(self, grid: Tensor) -> list[Tensor]:
        """Finest first."""
        x = self.squeeze(grid)
        levels = [up(x) for up in self.up]
        for down in self.down:
            levels.append(x := down(x))
        for fine in reversed(range(len(levels) - 1)):
            levels[fine] = levels[fine] + F.interpolate(levels[fine + 1], levels[fine].shape[2:])
        return levels


def conv_block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(conv, nn.GroupNorm(math.gcd(outputs, 8), outputs), nn.ReLU(inplace=True))


def _forget(module: Foundation, _: object) -> None:
    module._constant.clear()
