"""Filters as pictures: in each cell, a stroke along each edge direction that it rewards."""

import math
from collections.abc import Sequence

import torch
from PIL import Image, ImageDraw
from torch import Tensor

from .filters import PART, Filters
from .pyramid import FRAME

GLYPH = 7  # pixels for a part's cell; a root's has twice as many
SIDE = 2 * FRAME * GLYPH
CLASSES_PER_ROW, MAX_CLASSES = 3, 60


def draw_filters(filters: Filters, classes: Sequence[str]) -> Image.Image:
    """For each class's first component, the root and beside it the parts at their anchors."""
    shown, step = classes[:MAX_CLASSES], len(filters.biases) // len(classes)
    sheet = Image.new(
        "L", (2 * SIDE * CLASSES_PER_ROW, SIDE * math.ceil(len(shown) / CLASSES_PER_ROW))
    )
    pen = ImageDraw.Draw(sheet)
    for label, name in enumerate(shown):
        row, column = divmod(label, CLASSES_PER_ROW)
        left, top, component = 2 * SIDE * column, SIDE * row, label * step
        sheet.paste(_strokes(filters.roots[component], 2 * GLYPH), (left, top))
        for part, (y, x) in zip(filters.parts[component], filters.anchors[component].tolist()):
            x, y = left + SIDE + x * GLYPH, top + y * GLYPH
            sheet.paste(_strokes(part, GLYPH), (x, y))
            pen.rectangle((x, y, x + PART * GLYPH, y + PART * GLYPH), outline=160)
        pen.text((left + 4, top + 2), " ".join(name.split())[:40], fill=255)
    return sheet


def _strokes(weights: Tensor, side: int) -> Image.Image:
    by_direction = weights.cpu()[..., :27].unflatten(2, (3, 9)).sum(2).clamp(min=0)
    angles = torch.arange(9)[:, None, None] * math.pi / 9
    offsets = torch.arange(side) - (side - 1) / 2
    distance = (offsets * angles.cos() + offsets[:, None] * angles.sin()).abs()
    cells = (by_direction[..., None, None] * (1 - distance).clamp(min=0)).amax(2)
    pixels = cells.transpose(1, 2).flatten(0, 1).flatten(1)
    return Image.fromarray((255 * pixels / pixels.max().clamp(min=1e-9)).byte().numpy())
