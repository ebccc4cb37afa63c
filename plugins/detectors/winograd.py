"""A tower of 3×3 convolutions by Winograd's F(4×4, 3×3) (Lavin and Gray 2016).

A 4×4 tile of output is Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A for the 6×6 patch d around it and the kernel g:
36 multiplications for each pair of channels, where direct convolution needs 144. oneDNN has no
such path, and the transforms pay for themselves once a tower is wide.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .cells import cells, windows

MIN_WIDTH = 128
TILE, PATCH = 4, 6

_BT = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_G_TIMES_24 = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]
_AT = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]


def winograd_tower(convs: Sequence[nn.Conv2d], pyramid: Sequence[Tensor]) -> Tensor:
    """[B, cells of all levels, C] outputs. A ReLU lies between the convolutions."""
    x = cells(pyramid).flatten(0, 1)
    # Applying a matrix to both axes of a patch is one product with its Kronecker square.
    bt, g, at = (torch.kron(*[x.new_tensor(m)] * 2) for m in (_BT, _G_TIMES_24, _AT))
    patches = windows(pyramid, TILE).flatten(0, 1).permute(1, 2, 0)  # [6, 6, tiles]
    # A layer's output has the rows [4, 4, tiles]; `place` finds each cell, and outside, in them.
    inner = patches[1:-1, 1:-1].flatten()
    place = inner.new_empty(len(x) + 1).index_put_((inner,), torch.arange(len(inner)))
    place[-1] = len(inner)
    sources = patches
    for conv in convs:
        d = F.pad(x, (0, 0, 0, 1)).index_select(0, sources.flatten())
        kernels = (g / 24**2) @ conv.weight.permute(2, 3, 0, 1).reshape(9, -1)
        products = torch.bmm(
            (bt @ d.view(PATCH**2, -1)).view(PATCH**2, -1, conv.in_channels),
            kernels.view(PATCH**2, conv.out_channels, -1).transpose(1, 2),
        )  # [36, tiles, C]
        x = (at @ products.flatten(1)).view(-1, conv.out_channels) + conv.get_parameter("bias")
        x = x if conv is convs[-1] else x.relu_()
        sources = place[patches]
    return x.index_select(0, place[:-1]).view(len(pyramid[0]), -1, x.shape[1])
