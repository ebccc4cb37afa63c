"""The components of all classes, and where in an image they score best.

score(p) = root(p) + bias + Σ_i max_δ [part_i(2p + anchor_i + δ) − w_i·(δx², δx, δy², δy)]
"""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from .pyramid import CHANNELS, FRAME, MARGIN, MAX_SHIFT, Level, mirror

PART = 6  # a part's side, in fine cells


class Placement(NamedTuple):
    """A filter in one image's pyramid. Filter 2c is component c, and 2c + 1 its mirror twin."""

    filter: int
    level: int
    y: int
    x: int
    shifts: Tensor  # [parts, 2] δy and δx
    score: float


@dataclass(frozen=True)
class Filters:
    roots: Tensor  # [N, FRAME, FRAME, CHANNELS], zero outside the extent
    extents: Tensor  # [N, 4] x1, y1, x2, y2 of the root in its frame
    biases: Tensor  # [N]
    parts: Tensor  # [N, parts, PART, PART, CHANNELS]
    anchors: Tensor  # [N, parts, 2] y and x in the frame, in fine cells
    deformations: Tensor  # [N, parts, 4] the cost of δx², δx, δy² and δy

    def with_twins(self) -> Self:
        x1, y1, x2, y2 = self.extents.unbind(1)
        y, x = self.anchors.unbind(2)
        twins = (
            mirror(self.roots),
            torch.stack([FRAME - x2, y1, FRAME - x1, y2], dim=1),
            self.biases,
            mirror(self.parts),
            torch.stack([y, 2 * FRAME - PART - x], dim=2),
            self.deformations * self.deformations.new_tensor([1, -1, 1, 1]),
        )
        own = (getattr(self, field.name) for field in fields(self))
        return type(self)(*(torch.stack(pair, dim=1).flatten(0, 1) for pair in zip(own, twins)))

    def scores(self, level: Level, chosen: Tensor | slice) -> tuple[Tensor, Tensor]:
        """Scores [n, H, W] of the `chosen` filters, and their parts' shifts [n, parts, H, W, 2]."""
        scores = _correlate(level.coarse, self.roots[chosen]) + self.biases[chosen, None, None]
        count, parts = len(scores), self.parts.shape[1]
        if not parts:
            return scores, scores.new_zeros(count, 0, *level.places, 2)
        # Further out a part sees only padding, and its response stays the same.
        far = 2 * MARGIN + MAX_SHIFT - PART
        responses = _correlate(level.fine[far:-far, far:-far], self.parts[chosen].flatten(0, 1))
        responses = F.pad(responses, [far] * 4, mode="replicate")
        height, width = (2 * (places + MAX_SHIFT) - 1 for places in level.places)
        y, x = self.anchors[chosen].flatten(0, 1).T
        reach = responses.unfold(1, height, 1).unfold(2, width, 1)[torch.arange(len(y)), y, x]
        best, shifts = distance_transform(reach, self.deformations[chosen].flatten(0, 1), step=2)
        best, shifts = best.unflatten(0, (count, parts)), shifts.unflatten(0, (count, parts))
        return scores + best.sum(1), shifts

    def boxes(self, level: Level, filters: Tensor, y: Tensor, x: Tensor) -> Tensor:
        """[..., 4] in the image's pixels."""
        corner = torch.stack([x, y, x, y], dim=-1) - MARGIN
        return (self.extents[filters] + corner) * level.cell_size.repeat(2)

    def box(self, pyramid: list[Level], placed: Placement) -> Tensor:
        return self.boxes(
            pyramid[placed.level], *self.extents.new_tensor([placed.filter, placed.y, placed.x])
        )

    def features(self, pyramid: list[Level], placed: Placement) -> tuple[Tensor, Tensor]:
        """What the component's weights multiply: its cells in 255ths, and its deformations."""
        level, (x1, y1, x2, y2) = pyramid[placed.level], self.extents[placed.filter].tolist()
        root = level.coarse[placed.y + y1 : placed.y + y2, placed.x + x1 : placed.x + x2]
        y, x = (self.anchors[placed.filter] + placed.shifts + MAX_SHIFT).long().T
        windows = level.fine.unfold(0, PART, 1).unfold(1, PART, 1).permute(0, 1, 3, 4, 2)
        parts, (dy, dx) = windows[2 * placed.y + y, 2 * placed.x + x], placed.shifts.T
        if placed.filter % 2:
            root, parts, dx = mirror(root), mirror(parts), -dx
        costs = torch.stack([dx * dx, dx, dy * dy, dy], dim=1)
        return torch.cat([root.flatten(), parts.flatten()]), -costs.flatten().float()

    def assign(self, component: int, cells: Tensor, deformations: Tensor, bias: float) -> None:
        """Set the weights of a component, which are ordered as its `features`."""
        x1, y1, x2, y2 = self.extents[component].tolist()
        root, parts = self.roots[component, y1:y2, x1:x2], self.parts[component]
        root.copy_(cells[: root.numel()].view_as(root))
        parts.copy_(cells[root.numel() :].view_as(parts))
        self.deformations[component], self.biases[component] = deformations.view(-1, 4), bias


def distance_transform(responses: Tensor, costs: Tensor, step: int) -> tuple[Tensor, Tensor]:
    """max over δ within ±MAX_SHIFT of responses(p + δ) − costs·(δx², δx, δy², δy), and that δy, δx.

    `responses` is [N, H, W] and `costs` [N, 4]. p starts at MAX_SHIFT and goes up by `step`.
    """
    shifts = torch.arange(-MAX_SHIFT, MAX_SHIFT + 1, device=costs.device)
    along_x, along_y = (
        costs[:, i, None] * shifts**2 + costs[:, i + 1, None] * shifts for i in (0, 2)
    )
    best, dx = (responses.unfold(2, len(shifts), step) - along_x[:, None, None]).max(3)
    best, dy = (best.unfold(1, len(shifts), step) - along_y[:, None, None]).max(3)
    rows = step * torch.arange(best.shape[1], device=costs.device)[:, None] + dy
    return best, torch.stack([dy, dx.gather(1, rows)], dim=3) - MAX_SHIFT


def _correlate(cells: Tensor, filters: Tensor) -> Tensor:
    """[N, rows, columns] for square `filters` [N, side, side, CHANNELS].

    By matrix products, a row of the filters at a time: a convolution would be set up anew for
    each of the many sizes.
    """
    side = filters.shape[1]
    strips = (cells / 255).flatten(1).unfold(1, side * CHANNELS, CHANNELS).contiguous()
    rows, columns = len(strips) - side + 1, strips.shape[1]
    sums = strips.new_zeros(len(filters), rows * columns)
    for row in range(side):
        sums.addmm_(filters[:, row].flatten(1), strips[row : row + rows].flatten(0, 1).T)
    return sums.view(-1, rows, columns)
