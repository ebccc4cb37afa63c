"""The histograms of oriented gradients of Felzenszwalb et al. 2010, for DPM and for encoders."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

DIRECTIONS = 18
#: 18 signed directions, 9 unsigned ones and 4 sums that tell of texture.
CHANNELS = 31
#: The channel that holds each channel's value in the mirror image.
MIRRORED = [(9 - o) % 18 for o in range(18)] + [18 + -o % 9 for o in range(9)] + [28, 27, 30, 29]


def hog(image: Tensor, cell: int) -> Tensor:
    """[H // cell, W // cell, 31] for `image` [C, H, W] from 0 to 255."""
    padded = F.pad(image, (1, 1, 1, 1), mode="replicate")
    dx, dy = padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2], padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]
    energy, strongest = (dx * dx + dy * dy).max(0, keepdim=True)
    angle = torch.atan2(dy.gather(0, strongest), dx.gather(0, strongest))
    # Vertical gradients lie between two directions: they go half to each, as their mirror does.
    turns = angle * (DIRECTIONS / 2 / math.pi) + image.new_tensor([-1e-4, 1e-4])[:, None, None]
    votes = image.new_zeros(DIRECTIONS, *image.shape[1:])
    votes.scatter_add_(0, turns.round().long() % DIRECTIONS, (energy.sqrt() / 2).expand_as(turns))
    rows, columns = (_bilinear(pixels, cell, image.device) for pixels in image.shape[1:])
    signed = rows @ (votes @ columns.T)  # [18, h, w]
    unsigned = signed[:9] + signed[9:]

    cells = F.pad(unsigned.square().sum(0, keepdim=True), (1, 1, 1, 1), mode="replicate")[0]
    blocks = (cells[1:, 1:] + cells[1:, :-1] + cells[:-1, 1:] + cells[:-1, :-1] + 1e-4).rsqrt()
    norms = torch.stack([blocks[:-1, :-1], blocks[:-1, 1:], blocks[1:, :-1], blocks[1:, 1:]])
    clipped = (torch.cat([signed, unsigned]) * norms[:, None]).clamp_(max=0.2)  # [4, 27, h, w]
    texture = clipped[:, :DIRECTIONS].sum(1) / math.sqrt(DIRECTIONS)
    return torch.cat([clipped.sum(0) / 2, texture]).permute(1, 2, 0)


def _bilinear(pixels: int, cell: int, device: torch.device) -> Tensor:
    """[cells, pixels]: the share of each pixel's vote that each cell gets."""
    places = (torch.arange(pixels, device=device) + 0.5) / cell - 0.5
    return (1 - (places - torch.arange(pixels // cell, device=device)[:, None]).abs()).clamp_(min=0)
