"""A simple feature pyramid on one grid of tokens."""

import math

from torch import Tensor, nn
from torch.nn import functional as F

TOKEN_LEVEL = 4
TOKEN_DROPOUT = 0.25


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
