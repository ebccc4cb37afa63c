"""A tower of 3×3 convolutions, computed only where its output is needed.

A box loss reads a few cells of the pyramid. Only their neighbourhoods, one cell wider for each
layer below, affect the loss or its gradients, so the rest of the tower's work can be left out.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..ops.cells import cells, neighbours


def sparse_tower(convs: Sequence[nn.Conv2d], pyramid: Sequence[Tensor], wanted: Tensor) -> Tensor:
    """[N, C] outputs at the N true cells of `wanted` [B, cells of all levels], in its order.

    A ReLU lies between the convolutions. The sizes depend on `wanted`, which would stall a GPU.
    """
    around = neighbours(pyramid)
    outside = len(around)
    needed = [wanted.flatten().nonzero()[:, 0]]
    for _ in convs:
        read = around[needed[0]].unique()
        needed.insert(0, read[read != outside])

    x = cells(pyramid).flatten(0, 1).index_select(0, needed[0])
    for conv, inputs, outputs in zip(convs, needed, needed[1:]):
        rows = torch.searchsorted(inputs, around[outputs])  # `outside` finds the padding row
        x = convolve_rows(conv, x, rows)
        x = x if conv is convs[-1] else x.relu()
    return x


def convolve_rows(conv: nn.Conv2d, x: Tensor, rows: Tensor) -> Tensor:
    """[N, outputs] from cells `x` [M, C], of which each output reads `rows` [N, 9]. Row M is 0."""
    patches = F.pad(x, (0, 0, 0, 1)).index_select(0, rows.flatten())
    kernel = conv.weight.permute(0, 2, 3, 1).flatten(1)
    return F.linear(patches.view(len(rows), kernel.shape[1]), kernel, conv.bias)
