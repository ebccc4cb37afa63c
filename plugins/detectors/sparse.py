"""A tower of 3×3 convolutions, computed only where its output is needed.

A box loss reads a few cells of the pyramid. Only their neighbourhoods, one cell wider for each
layer below, affect the loss or its gradients, so the rest of the tower's work can be left out.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def sparse_tower(convs: Sequence[nn.Conv2d], pyramid: Sequence[Tensor], wanted: Tensor) -> Tensor:
    """[N, C] outputs at the N true cells of `wanted` [B, cells of all levels], in its order.

    A ReLU lies between the convolutions. The sizes depend on `wanted`, which would stall a GPU.
    """
    neighbours = _neighbours(pyramid)  # [B * cells, 9]
    outside = len(neighbours)
    needed = [wanted.flatten().nonzero()[:, 0]]
    for _ in convs:
        cells = neighbours[needed[0]].unique()
        needed.insert(0, cells[cells != outside])

    flat = torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in pyramid], dim=1)
    x = flat.flatten(0, 1).index_select(0, needed[0])
    for conv, inputs, outputs in zip(convs, needed, needed[1:]):
        rows = torch.searchsorted(inputs, neighbours[outputs])  # `outside` finds the padding row
        patches = F.pad(x, (0, 0, 0, 1)).index_select(0, rows.flatten())
        kernel = conv.weight.permute(0, 2, 3, 1).flatten(1)
        x = F.linear(patches.view(len(outputs), kernel.shape[1]), kernel, conv.bias)
        x = x if conv is convs[-1] else x.relu()
    return x


def _neighbours(pyramid: Sequence[Tensor]) -> Tensor:
    """The numbers of the nine cells around each cell; one past the last stands for outside."""
    images, counts = len(pyramid[0]), [level[0, 0].numel() for level in pyramid]
    numbers = torch.arange(images * sum(counts), device=pyramid[0].device).view(images, -1)
    windows = [
        F.pad(part.view(images, *level.shape[2:]), (1, 1, 1, 1), value=numbers.numel())
        .unfold(1, 3, 1)
        .unfold(2, 3, 1)
        .reshape(images, -1, 9)
        for part, level in zip(numbers.split(counts, dim=1), pyramid)
    ]
    return torch.cat(windows, dim=1).flatten(0, 1)
