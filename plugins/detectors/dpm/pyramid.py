"""One image's HOG pyramid, which all classes share."""

from itertools import count
from typing import NamedTuple

from torch import Tensor
from torch.nn import functional as F

from ...ops.hog import CHANNELS as HOG_CHANNELS
from ...ops.hog import MIRRORED, hog

CELL = 8
#: HOG, and a last channel that is 1 outside the image.
CHANNELS = HOG_CHANNELS + 1
#: Every root lies somewhere in a square frame of this many cells, so all are one matrix.
FRAME = 12
#: How far a frame may reach beyond the image, in cells.
MARGIN = 4
MAX_SHIFT = 4
MIN_CELLS = 6


class Level(NamedTuple):
    """Padded maps [rows, columns, CHANNELS], in 255ths. A frame at y, x starts at coarse[y, x]."""

    coarse: Tensor  # for roots
    fine: Tensor  # for parts: twice the resolution, and padded by MAX_SHIFT more
    cell_size: Tensor  # [2] a coarse cell's width and height in the image's pixels

    @property
    def places(self) -> tuple[int, int]:
        return self.coarse.shape[0] - FRAME + 1, self.coarse.shape[1] - FRAME + 1


def hog_pyramid(image: Tensor, levels_per_octave: int) -> list[Level]:
    """`image` is [3, H, W] from 0 to 1."""
    height, width = image.shape[1:]
    levels: list[Level] = []
    for number in count():
        pixels_per_cell = CELL * 2 ** (number / levels_per_octave)
        rows, columns = (
            max(round(side / pixels_per_cell), FRAME - 2 * MARGIN) for side in (height, width)
        )
        if levels and max(rows, columns) < MIN_CELLS:
            break
        fine_cell = CELL // 2 if number < levels_per_octave else CELL
        coarse = _padded(cells_of(image, rows, columns), MARGIN)
        fine = _padded(cells_of(image, 2 * rows, 2 * columns, fine_cell), 2 * MARGIN + MAX_SHIFT)
        levels.append(Level(coarse, fine, image.new_tensor([width / columns, height / rows])))
    return levels


def cells_of(image: Tensor, rows: int, columns: int, cell: int = CELL) -> Tensor:
    """[rows, columns, CHANNELS]: the HOG of `image` stretched to that many cells, in 255ths."""
    size = rows * cell, columns * cell
    resized = F.interpolate(image[None], size, mode="bilinear", antialias=True)[0]
    return F.pad((hog(resized * 255, cell) * 255).round_(), (0, 1)).byte()


def mirror(cells: Tensor) -> Tensor:
    """Features or filters [..., rows, columns, CHANNELS], as of the mirror image."""
    return cells.flip(-2)[..., [*MIRRORED, HOG_CHANNELS]]


def _padded(cells: Tensor, margin: int) -> Tensor:
    padded = cells.new_zeros(cells.shape[0] + 2 * margin, cells.shape[1] + 2 * margin, CHANNELS)
    padded[..., -1] = 255
    padded[margin:-margin, margin:-margin] = cells
    return padded
