"""Proposing and sampling the regions of a two-stage detector, in fixed-size tensors."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from dafw.nn import Detections, Suppression, suppress_by_class

from .boxes import decode
from .specs import FasterRcnnSpec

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

    kept, rule = [], Suppression(0, PROPOSAL_NMS_IOU, spec.proposals)
    for row in range(len(sizes)):
        boxes = decode(all_deltas[row, indices[row]], anchors[indices[row]], sizes[row])
        # This also removes what a diverging run makes of its boxes: NaN fails the comparison.
        large = ((boxes[:, 2:] - boxes[:, :2]) >= MIN_SIDE).all(1)
        found = Detections(boxes[large], scores[row][large], levels[large])
        padded = F.pad(suppress_by_class(found, rule).boxes, (0, 0, 0, spec.proposals))
        # Indexed and not sliced, so that a traced graph knows the shape.
        kept.append(padded[torch.arange(spec.proposals, device=padded.device)])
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
    priorities = (lottery * negative).scatter_add(1, winners, 2 * tickets)
    priority, chosen = priorities.topk(min(count, positive.shape[1]))
    return chosen, priority > 0
