"""Where training starts: roots from warped boxes, and parts from the roots."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from .filters import PART, Filters
from .pyramid import FRAME, cells_of, mirror
from .specs import DpmSpec
from .svm import solve

MIN_SIDE = 3  # so that a part fits
PART_NORM = 0.1
FIRST_DEFORMATION = (0.01, 0, 0.01, 0)


def start_roots(
    roots: Filters, crops: Sequence[Sequence[Tensor]], others: Sequence[Tensor], spec: DpmSpec
) -> None:
    """Group each class's `crops` by shape, and train a root on each group against `others`."""
    backgrounds: dict[tuple[int, int], Tensor] = {}
    for label, own in enumerate(crops):
        by_aspect = sorted(own, key=lambda crop: crop.shape[1] / crop.shape[2])
        for number in range(spec.components if own else 0):
            first, last = (len(own) * n // spec.components for n in (number, number + 1))
            group = by_aspect[first : max(last, first + 1)]
            shape = rows, columns = _shape(group[len(group) // 2], spec.root_cells)
            if shape not in backgrounds:
                backgrounds[shape] = torch.stack([cells_of(other, *shape) for other in others])
            positives = _facing_one_way(
                torch.stack([cells_of(crop, *shape) for crop in group]) / 255
            )
            cells = torch.cat([positives, backgrounds[shape] / 255]).flatten(1)
            signs = torch.where(torch.arange(len(cells), device=cells.device) < len(group), 1, -1)
            solution = solve(cells, cells[:, :0], signs, spec.c)
            component = label * spec.components + number
            top, left = (FRAME - rows) // 2, (FRAME - columns) // 2
            roots.extents[component] = torch.tensor([left, top, left + columns, top + rows])
            roots.assign(component, solution.cells, solution.deformations, solution.bias)


def start_parts(model: Filters, roots: Filters) -> None:
    """Each part in turn takes the window with most positive weight in the enlarged root."""
    model.roots.copy_(roots.roots)
    model.biases.copy_(roots.biases)
    model.deformations.copy_(torch.tensor(FIRST_DEFORMATION))
    enlarged = F.interpolate(roots.roots.permute(0, 3, 1, 2), scale_factor=2, mode="bicubic")
    for component, weights in enumerate(enlarged.permute(0, 2, 3, 1)):
        x1, y1, x2, y2 = (2 * roots.extents[component]).tolist()
        energy = weights[y1:y2, x1:x2, :-1].clamp(min=0).square().sum(2)
        for part in range(model.parts.shape[1] if energy.numel() else 0):
            windows = F.avg_pool2d(energy[None], PART, stride=1)[0]
            y, x = divmod(int(windows.argmax()), windows.shape[1])
            energy[y : y + PART, x : x + PART] *= 0.01  # not 0: spare parts still spread out
            window = weights[y1 + y : y1 + y + PART, x1 + x : x1 + x + PART]
            model.parts[component, part] = PART_NORM * window / window.norm().clamp(min=1e-9)
            model.anchors[component, part] = torch.tensor([y1 + y, x1 + x])


def _shape(crop: Tensor, cells: int) -> tuple[int, int]:
    aspect = crop.shape[1] / crop.shape[2]
    long = min(round(math.sqrt(cells * max(aspect, 1 / aspect))), FRAME)
    short = max(round(long * min(aspect, 1 / aspect)), MIN_SIDE)
    return (long, short) if aspect > 1 else (short, long)


def _facing_one_way(examples: Tensor) -> Tensor:
    """Mirror some of `examples` [N, rows, columns, C], so that all are as alike as can be."""
    mirrored = mirror(examples)
    asymmetry = (examples - mirrored).flatten(1)
    agreement = (asymmetry @ asymmetry.T).fill_diagonal_(0)
    keep = torch.linalg.eigh(agreement).eigenvectors[:, -1] >= 0
    return torch.where(keep[:, None, None, None], examples, mirrored)
