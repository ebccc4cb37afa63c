"""Searching a pyramid: the roots alone say where it is worth placing the parts."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_iou

from ..boxes import clip
from .filters import Filters, Placement
from .pyramid import Level

COVERS = 0.7  # the IoU with which a root must cover a positive
PEAKS = 3  # for each filter and level
# No class may take more of a shortlist than this, or than its even share if that is more.
PER_CLASS = 6


def shortlist(scouts: Filters, pyramid: list[Level], classes: int, length: int | None) -> Tensor:
    """[filters, levels]: true for the `length` pairs in which the `scouts` score best."""
    best = torch.stack([scouts.scores(level, slice(None))[0].amax((1, 2)) for level in pyramid], 1)
    if length is None or length >= best.numel():
        return torch.ones_like(best, dtype=torch.bool)
    by_class = best.view(classes, -1)
    quota = min(max(PER_CLASS, -(-length // classes)), by_class.shape[1])
    ranked = by_class.masked_fill(by_class < by_class.topk(quota).values[:, -1:], -torch.inf)
    chosen = ranked.flatten().topk(length).indices
    return torch.zeros_like(best, dtype=torch.bool).put_(chosen, chosen >= 0)


def search(
    filters: Filters, pyramid: list[Level], wanted: Tensor, min_score: float, peaks: int = PEAKS
) -> Iterator[Placement]:
    """The highest local maxima of each `wanted` [filters, levels] pair."""
    for number, level in enumerate(pyramid):
        if not len(chosen := wanted[:, number].nonzero()[:, 0]):
            continue
        scores, shifts = filters.scores(level, chosen)
        maxima = scores.masked_fill(scores < F.max_pool2d(scores, 3, 1, 1), -torch.inf).flatten(1)
        values, places = maxima.topk(min(peaks, maxima.shape[1]))
        rows, ranks = (values > min_score).nonzero().T
        y, x = torch.unravel_index(places[rows, ranks], level.places)
        columns = chosen[rows].tolist(), y.tolist(), x.tolist(), shifts[rows, :, y, x]
        for filter_, row, column, shift, score in zip(*columns, values[rows, ranks].tolist()):
            yield Placement(filter_, number, row, column, shift, score)


def best_fit(
    filters: Filters, pyramid: list[Level], own: Tensor, box: Tensor, size: Tensor
) -> Placement | None:
    """The best placement of the `own` filters that covers `box`, in an image of `size` (H, W)."""
    overlaps = []
    for level in pyramid:
        y, x = torch.meshgrid(
            *(torch.arange(n, device=box.device) for n in level.places), indexing="ij"
        )
        boxes = clip(filters.boxes(level, own[:, None, None], y, x), size)
        overlaps.append(box_iou(boxes.flatten(0, 2), box[None]).view(boxes.shape[:3]))
    closest = max(float(overlap.max()) for overlap in overlaps)
    best = None
    for number, (level, overlap) in enumerate(zip(pyramid, overlaps)):
        # A box of a rare shape makes do with the closest that the filters come.
        if (fits := overlap >= max(min(COVERS, 0.95 * closest), 0.5)).any():
            scores, shifts = filters.scores(level, own)
            score, place = scores.masked_fill(~fits, -torch.inf).flatten().max(0)
            if best is None or score > best.score:
                row, top, left = map(int, torch.unravel_index(place, fits.shape))
                shift = shifts[row, :, top, left]
                best = Placement(int(own[row]), number, top, left, shift, float(score))
    return best
