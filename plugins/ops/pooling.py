"""RoIAlign (He et al. 2017) over the levels P2 to P5 of a pyramid."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_area, roi_align

from ..ops.cells import cells
from ..ops.winograd import runs_on_cpu

POOLED_SIDE = 7
SAMPLES = 2  # along each side of a bin


def pool(pyramid: Sequence[Tensor], boxes: Tensor) -> Tensor:
    """[B · R, C, 7, 7] for `boxes` [B, R, 4], each read from the level that fits it."""
    # Equation 1 of the FPN paper: a region of 224 pixels reads P4.
    sides = box_area(boxes.flatten(0, 1)).sqrt().view(boxes.shape[:2])
    levels = (4 + (sides / 224).log2() + 1e-6).floor().clamp(2, 5)
    return (as_weighted_sums if runs_on_cpu(boxes) else level_by_level)(pyramid, boxes, levels)


def level_by_level(pyramid: Sequence[Tensor], boxes: Tensor, levels: Tensor) -> Tensor:
    images = torch.arange(len(boxes), device=boxes.device, dtype=boxes.dtype)
    rois = torch.cat([images[:, None, None].expand_as(boxes[..., :1]), boxes], 2).flatten(0, 1)
    members = [(levels.flatten() == level).nonzero()[:, 0] for level in range(2, 6)]
    pooled = [
        roi_align(features, rois[rows], POOLED_SIDE, 2**-level, SAMPLES)
        for level, (features, rows) in enumerate(zip(pyramid, members), start=2)
    ]
    return torch.cat(pooled).index_select(0, torch.cat(members).argsort())


def as_weighted_sums(pyramid: Sequence[Tensor], boxes: Tensor, levels: Tensor) -> Tensor:
    """The same, with each bin as a sum of 16 cells. torchvision's CPU kernel is not vectorised."""
    table, level = cells(pyramid), levels.long() - 2
    shapes = torch.tensor([features.shape[2:] for features in pyramid])
    starts = shapes.prod(1).cumsum(0) - shapes.prod(1)
    first = starts[level] + table.shape[1] * torch.arange(len(boxes))[:, None]
    height, width = shapes[level].view(-1, 2, 1).unbind(1)
    x1, y1, x2, y2 = (boxes * 2 ** -levels[..., None]).view(-1, 4, 1).unbind(1)
    (rows, row_shares), (columns, column_shares) = _taps(y1, y2, height), _taps(x1, x2, width)
    row_starts = first.view(-1, 1, 1) + rows * width[..., None]
    read = row_starts[:, :, None, :, None] + columns[:, None, :, None]  # [B · R, 7, 7, 4, 4]
    shares = row_shares[:, :, None, :, None] * column_shares[:, None, :, None]
    bins = F.embedding_bag(
        read.flatten(3).flatten(0, 2),
        table.flatten(0, 1).float(),
        per_sample_weights=shares.flatten(3).flatten(0, 2),
        mode="sum",
    )
    return bins.view(*read.shape[:3], -1).permute(0, 3, 1, 2)


def _taps(start: Tensor, end: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
    """Along an axis of `count` [N, 1] cells: which each bin reads [N, 7, 4], and their shares."""
    steps = (torch.arange(POOLED_SIDE * SAMPLES) + 0.5) / (POOLED_SIDE * SAMPLES)
    places = start + steps * (end - start).clamp(min=1)
    inside, places = places <= count, places.minimum(count - 1)
    below, beyond = places.long(), places.frac()
    read = torch.stack([below, (below + 1).minimum(count - 1)], dim=2)
    shares = torch.stack([1 - beyond, beyond], dim=2) * inside[..., None] / SAMPLES
    return read.view(len(start), POOLED_SIDE, -1), shares.view(len(start), POOLED_SIDE, -1)
