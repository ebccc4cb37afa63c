"""A pyramid's cells as the rows of one matrix, in the order image, level, row, column."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F


def cells(pyramid: Sequence[Tensor]) -> Tensor:
    """[B, cells of all levels, C] from maps [B, C, H, W]."""
    return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in pyramid], dim=1)


def neighbours(pyramid: Sequence[Tensor]) -> Tensor:
    """[B · cells, 9]: what a 3×3 convolution reads for each cell.

    Cells are given by their row in the matrix, and one past the last row stands for outside.
    """
    images, counts = len(pyramid[0]), [level[0, 0].numel() for level in pyramid]
    numbers = torch.arange(images * sum(counts), device=pyramid[0].device).view(images, -1)
    levels = []
    for part, level in zip(numbers.split(counts, dim=1), pyramid):
        grid = F.pad(part.view(images, *level.shape[2:]), [1] * 4, value=numbers.numel())
        levels.append(grid.unfold(1, 3, 1).unfold(2, 3, 1).flatten(1, 2))
    return torch.cat(levels, dim=1).view(-1, 9)
