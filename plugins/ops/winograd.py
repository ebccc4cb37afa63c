"""3×3 convolutions on a CPU by Winograd's F(4×4, 3×3) (Lavin and Gray 2016).

A 4×4 tile of output is Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A for the 6×6 patch d around it and the kernel g:
36 multiplications for each pair of channels, where direct convolution needs 144. oneDNN has no
such path, and the transforms pay for themselves once a layer is wide and its maps are large.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

MIN_CHANNELS, MIN_TILES = 128, 100
# Larger images go through one at a time, which keeps the temporaries small.
MAX_BATCHED_TILES = 200
TILE, PATCH = 4, 6

# Applying a matrix to both axes of a patch is one product with its Kronecker square.
_BT, _G, _AT = (
    torch.kron(*[torch.tensor(matrix, dtype=torch.float64) / divisor] * 2)
    for matrix, divisor in (
        ([[4, 0, -5, 0, 1, 0], [0, -4, -4, 1, 1, 0], [0, 4, -4, -1, 1, 0],
          [0, -2, -1, 2, 1, 0], [0, 2, -1, -2, 1, 0], [0, 4, 0, -5, 0, 1]], 1),
        ([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], 24),
        ([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]], 1),
    )
)  # fmt: skip


def runs_on_cpu(x: Tensor) -> bool:
    """False also during an export, which must record the plain operations."""
    return x.is_cpu and not torch.compiler.is_exporting()


def convolve(
    maps: Sequence[Tensor], weight: Tensor, bias: Tensor, padding: int = 1
) -> list[Tensor]:
    """`conv2d` of each map with stride 1, by whichever way is faster."""
    first = maps[0]
    if (
        runs_on_cpu(first)
        and not torch.is_autocast_enabled("cpu")  # it needs all 32 bits
        and min(weight.shape[:2]) >= MIN_CHANNELS
        and len(first) * _tiles(maps) >= MIN_TILES
    ):
        return list(Winograd.apply(weight, bias, padding, *maps))
    return [F.conv2d(x, weight, bias, padding=padding) for x in maps]


def accelerate(network: nn.Module) -> None:
    """Send the network's 3×3 convolutions of stride 1 through `convolve`."""
    for name, conv in list(network.named_modules()):
        if isinstance(conv, nn.Conv2d) and (conv.kernel_size, conv.stride) == ((3, 3), (1, 1)):
            network.set_submodule(name, _Conv3x3(conv))


class _Conv3x3(nn.Module):
    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        assert conv.bias is not None and conv.padding == (1, 1)
        self.weight, self.bias, self.padding_mode = conv.weight, conv.bias, conv.padding_mode

    def forward(self, x: Tensor) -> Tensor:
        if self.padding_mode == "zeros":
            return convolve([x], self.weight, self.bias)[0]
        return convolve([F.pad(x, [1] * 4, self.padding_mode)], self.weight, self.bias, 0)[0]


class Winograd(torch.autograd.Function):
    """Keeps only its inputs for the backward pass, as a direct convolution does."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor, padding: int, *maps: Tensor) -> Any:
        ctx.save_for_backward(weight, *maps)
        ctx.padding = padding
        return tuple(_correlate(maps, weight, bias, padding))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (weight, *maps), wanted = ctx.saved_tensors, ctx.needs_input_grad
        of_maps: Sequence[Tensor | None] = [None] * len(maps)
        if any(wanted[3:]):
            turned = weight.flip(2, 3).transpose(0, 1)
            of_maps = _correlate(gradients, turned, weight.new_zeros(1), 2 - ctx.padding)
        of_weight = _weight_gradient(maps, gradients, ctx.padding) if wanted[0] else None
        of_bias = sum(gradient.sum((0, 2, 3)) for gradient in gradients) if wanted[1] else None
        return of_weight, of_bias, None, *of_maps


def _correlate(maps: Sequence[Tensor], weight: Tensor, bias: Tensor, padding: int) -> list[Tensor]:
    count, channels = weight.shape[:2]
    kernels = (_G.to(weight) @ weight.permute(2, 3, 0, 1).reshape(9, -1)).view(-1, count, channels)
    outputs = [
        torch.empty(
            (len(x), count, *(side + 2 * padding - 2 for side in x.shape[2:])),
            dtype=x.dtype,
            memory_format=torch.channels_last,
        )
        for x in maps
    ]
    for images in _pieces(maps):
        patches = _transformed(_BT, [x[images] for x in maps], PATCH, padding)
        tiles = _AT.to(weight) @ torch.bmm(patches, kernels.transpose(1, 2)).flatten(1)
        parts = tiles.view(TILE, TILE, -1, count).split(
            [len(y[images]) * _tiles([y]) for y in outputs], dim=2
        )
        for output, part in zip(outputs, parts):
            own = output[images].permute(0, 2, 3, 1)
            rows, columns = (-(-side // TILE) for side in own.shape[1:3])
            grid = part.unflatten(2, (-1, rows, columns)).permute(2, 3, 0, 4, 1, 5)
            if own.shape[1:3] == (rows * TILE, columns * TILE):
                torch.add(grid, bias, out=own.view(grid.shape))
            else:
                whole = grid.reshape(len(own), rows * TILE, columns * TILE, count)
                torch.add(whole[:, : own.shape[1], : own.shape[2]], bias, out=own)
    return outputs


def _weight_gradient(maps: Sequence[Tensor], gradients: Sequence[Tensor], padding: int) -> Tensor:
    total = maps[0].new_zeros(PATCH**2, gradients[0].shape[1], maps[0].shape[1])
    for images in _pieces(maps):
        tiles = _transformed(_AT.T, [y[images] for y in gradients], TILE, 0)
        total.baddbmm_(
            tiles.transpose(1, 2), _transformed(_BT, [x[images] for x in maps], PATCH, padding)
        )
    return (_G.T.to(total) @ total.flatten(1)).view(3, 3, *total.shape[1:]).permute(2, 3, 0, 1)


def _transformed(matrix: Tensor, maps: Sequence[Tensor], side: int, padding: int) -> Tensor:
    """[36, tiles, C]: `matrix` times each window of `side`² cells, one for each tile of output."""
    views = []
    for x in maps:
        below, right = (padding + (side - n - 2 * padding) % TILE for n in x.shape[2:])
        margins, cells = (0, 0, padding, right, padding, below), x.permute(0, 2, 3, 1)
        padded = F.pad(cells, margins) if any(margins) else cells
        views.append(padded.unfold(1, side, TILE).unfold(2, side, TILE).permute(4, 5, 0, 1, 2, 3))
    counts = [view.shape[2:5].numel() for view in views]
    windows = maps[0].new_empty(side, side, sum(counts), maps[0].shape[1])
    for part, view in zip(windows.split(counts, dim=2), views):
        part.unflatten(2, view.shape[2:5]).copy_(view)
    return (matrix.to(windows) @ windows.view(side**2, -1)).view(PATCH**2, sum(counts), -1)


def _pieces(maps: Sequence[Tensor]) -> Iterator[slice]:
    step = 1 if _tiles(maps) > MAX_BATCHED_TILES else len(maps[0])
    return (slice(first, first + step) for first in range(0, len(maps[0]), step))


def _tiles(maps: Sequence[Tensor]) -> int:
    """In one image."""
    return sum(-(-x.shape[2] // TILE) * -(-x.shape[3] // TILE) for x in maps)
