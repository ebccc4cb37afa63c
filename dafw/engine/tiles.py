"""Searching a large frame in overlapping tiles, and merging what they find.

Windows and boxes are x1, y1, x2, y2 in the pixels of the frame at the tiles' scale.
"""

from collections.abc import Sequence
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional as F

from dafw.nn import Detections
from dafw.nn.suppression import intersections

#: Neighbours share at least this part of a tile's side, so smaller objects are whole in one.
OVERLAP = 0.25
#: A box whose centre is nearer to a cut than this part of the overlap is the neighbour's to find.
HANDED_OVER = 0.4
#: A side this near to a cut, in pixels, is taken for cut off.
CUT_MARGIN = 8
SAME_OBJECT_IOU = 0.5
MAX_DETECTIONS = 3000  # of a frame


def windows(size: Sequence[int], image_size: Sequence[int], scale: float | None) -> Tensor:
    """[T, 4] for a frame of this height and width: its tiles, if any, and last the whole frame."""
    scale = max(min(limit / side for limit, side in zip(image_size, size)), scale or 0)
    height, width = (max(round(side * scale), 1) for side in size)
    rows, columns = _spans(height, image_size[0]), _spans(width, image_size[1])
    tiles = [(x1, y1, x2, y2) for (y1, y2), (x1, x2) in product(rows, columns)]
    return torch.tensor(tiles if len(tiles) == 1 else [*tiles, (0, 0, width, height)])


def longest_step(limit: int) -> int:
    return round(limit * (1 - OVERLAP))


def _spans(side: int, limit: int) -> list[tuple[int, int]]:
    spare = max(side - limit, 0)
    steps = -(-spare // longest_step(limit))
    starts = (number * spare // max(steps, 1) for number in range(steps + 1))
    return [(start, start + side - spare) for start in starts]


def placed(boxes: Tensor, shown: Tensor, window: Tensor) -> Tensor:
    """In the frame: `boxes` that were found in `window`, shown at this height and width."""
    corner, factors = window[..., :2], (window[..., 2:] - window[..., :2]) / shown.flip(-1)
    return boxes * torch.cat([factors, factors], dim=-1) + torch.cat([corner, corner], dim=-1)


def merge(found: Detections, seen_in: Tensor, frame: Tensor, tile: Tensor) -> Detections:
    """One box for each object, best first. An exported graph runs this too.

    `seen_in` [N, 4] is each detection's window, `frame` [4] the whole frame's, and `tile` [2] the
    width and height of a full tile.
    """
    scores = found.scores * responsible(found.boxes, seen_in, frame, tile)
    best = scores.argsort(descending=True)[:MAX_DETECTIONS]
    # The first stays until the end in any case, as some runtimes fail on empty matrices.
    best = best[(scores[best] > 0) | (torch.ones_like(best).cumsum(0) == 1)]
    boxes, labels, seen_in = found.boxes[best], found.labels[best], seen_in[best]

    # Two boxes are of one object if they agree in the part of the frame that both windows show.
    rivals = (labels[:, None] == labels) & (seen_in[:, None] != seen_in).any(2)
    same = rivals & (_shared_iou(boxes, seen_in) > SAME_OBJECT_IOU)
    boxes = _completed(boxes, scores[best], seen_in, frame, same)
    same = same | (rivals & (_shared_iou(boxes, frame.expand_as(boxes)) > SAME_OBJECT_IOU))
    rank = torch.ones_like(labels).cumsum(0)
    kept = ~(same & (rank < rank[:, None])).any(1) & (scores[best] > 0)
    return Detections(boxes[kept], scores[best][kept], labels[kept])


def responsible(boxes: Tensor, seen_in: Tensor, frame: Tensor, tile: Tensor) -> Tensor:
    """[N]: false where another window shows the object better."""
    overlap = OVERLAP * tile
    centres = ((boxes[:, :2] + boxes[:, 2:]) / 2).repeat(1, 2)
    near_a_cut = (seen_in != frame) & ((centres - seen_in).abs() < HANDED_OVER * overlap.repeat(2))
    shrunk = (seen_in[:, 2:] - seen_in[:, :2] > tile).any(1)
    fits_a_tile = (boxes[:, 2:] - boxes[:, :2] < overlap).all(1)
    return ~(near_a_cut.any(1) | (shrunk & fits_a_tile))


def _shared_iou(boxes: Tensor, seen_in: Tensor) -> Tensor:
    """[N, N] IoU of each pair, with each box cut to the other's window."""
    common, visible = intersections(boxes, boxes), intersections(boxes, seen_in)
    return common / (visible + visible.T - common).clamp(min=1e-6)


def _completed(
    boxes: Tensor, scores: Tensor, seen_in: Tensor, frame: Tensor, same: Tensor
) -> Tensor:
    """Each side that was cut off, moved to where the best view from beyond the cut has it."""
    cut = (seen_in != frame) & ((boxes - seen_in).abs() < CUT_MARGIN)
    sides = []
    for side, outward in enumerate((-1, -1, 1, 1)):
        reach, place = outward * seen_in[:, side], outward * boxes[:, side]
        beyond = same & (reach > reach[:, None]) & cut[:, side, None]
        # The padding stands for "none", and keeps `max` from meeting an empty row.
        weight, partner = F.pad(beyond * scores, (0, 1)).max(1)
        for _ in range(2):  # the partner may be cut off too
            theirs = F.pad(place, (0, 1))[partner]
            place = torch.where(weight > 0, place.maximum(theirs), place)
        sides.append(outward * place)
    return torch.stack(sides, dim=1)
