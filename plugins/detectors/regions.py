"""Proposing, sampling and pooling the regions of a two-stage detector, in fixed-size tensors."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import batched_nms, box_area, roi_align

from .boxes import decode
from .specs import FasterRcnnSpec

POOLED_SIDE = 7
PROPOSAL_NMS_IOU = 0.7
MIN_SIDE = 0.001


@torch.no_grad()
def propose(
    logits: Sequence[Tensor],
    deltas: Sequence[Tensor],
    anchors: Tensor,
    sizes: Tensor,
    spec: FasterRcnnSpec,
) -> tuple[Tensor, Tensor]:
    """Boxes [B, proposals, 4], best first, and which of them are not padding."""
    counts = [int(level.shape[1]) for level in logits]
    starts = [sum(counts[:level]) for level in range(len(counts))]
    best = [level.topk(min(spec.candidates, count)) for level, count in zip(logits, counts)]
    scores = torch.cat([values for values, _ in best], dim=1)  # [B, N]
    indices = torch.cat([start + found for start, (_, found) in zip(starts, best)], dim=1)
    levels = torch.cat([torch.full_like(found[0], level) for level, (_, found) in enumerate(best)])
    all_deltas = torch.cat(list(deltas), dim=1)

    kept = []
    for row in range(len(sizes)):
        boxes = decode(all_deltas[row, indices[row]], anchors[indices[row]], sizes[row])
        # This also removes what a diverging run makes of its boxes: NaN fails the comparison.
        large = ((boxes[:, 2:] - boxes[:, :2]) >= MIN_SIDE).all(1)
        order = batched_nms(boxes[large], scores[row][large], levels[large], PROPOSAL_NMS_IOU)
        kept.append(F.pad(boxes[large][order], (0, 0, 0, spec.proposals))[: spec.proposals])
    proposals = torch.stack(kept)
    return proposals, proposals[..., 2] > proposals[..., 0]


def sample(
    positive: Tensor, negative: Tensor, count: int, positive_share: float
) -> tuple[Tensor, Tensor]:
    """Indices [B, count] of random positives, up to their share, and then negatives.

    Also returns which of the indices are real, since there may be too few of both.
    """
    lottery = torch.rand(positive.shape, device=positive.device) + 1
    quota = min(int(count * positive_share), positive.shape[1])
    tickets, winners = (lottery * positive).topk(quota)
    priority, chosen = (
        (lottery * negative)
        .scatter_add(1, winners, 2 * tickets)
        .topk(min(count, positive.shape[1]))
    )
    return chosen, priority > 0


def pool(pyramid: Sequence[Tensor], boxes: Tensor) -> Tensor:
    """[B * R, C, 7, 7] for `boxes` [B, R, 4], each read from the level of P2 to P5 that fits it."""
    images = torch.arange(len(boxes), device=boxes.device, dtype=boxes.dtype)
    rois = torch.cat([images[:, None, None].expand_as(boxes[..., :1]), boxes], 2).flatten(0, 1)
    # Equation 1 of the FPN paper: a region of 224 pixels reads P4.
    levels = (4 + (box_area(rois[:, 1:]).sqrt() / 224).log2() + 1e-6).floor().clamp(2, 5)
    members = [(levels == level).nonzero()[:, 0] for level in range(2, 6)]
    pooled = [
        roi_align(features, rois[rows], POOLED_SIDE, 2**-level, sampling_ratio=2)
        for level, (features, rows) in enumerate(zip(pyramid, members), start=2)
    ]
    return torch.cat(pooled).index_select(0, torch.cat(members).argsort())
