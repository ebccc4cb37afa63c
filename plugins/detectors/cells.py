"""A pyramid's cells as the rows of one matrix, in the order image, level, row, column."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F


def cells(pyramid: Sequence[Tensor]) -> Tensor:
    """[B, cells of all levels, C] from maps [B, C, H, W]."""
    return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in pyramid], dim=1)


def windows(pyramid: Sequence[Tensor], step: int) -> Tensor:
    """[B, tiles, side, side]: what a 3×3 convolution reads for each tile of `step`² cells.

    Cells are given by their row in the matrix, and one past the last row stands for outside.
    """
    images, counts = len(pyramid[0]), [level[0, 0].numel() for level in pyramid]
    numbers = torch.arange(images * sum(counts), device=pyramid[0].device).view(images, -1)
    levels = []
    for part, level in zip(numbers.split(counts, dim=1), pyramid):
        height, width = level.shape[2:]
        margins = (1, 1 + -width % step, 1, 1 + -height % step)
        grid = F.pad(part.view(images, height, width), margins, value=numbers.numel())
        levels.append(grid.unfold(1, step + 2, step).unfold(2, step + 2, step).flatten(1, 2))
    return torch.cat(levels, dim=1)
