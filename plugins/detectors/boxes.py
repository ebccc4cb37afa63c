"""Box arithmetic for whole batches, without waiting on the device."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from dafw.nn import Targets, intersections

MAX_LOG_GROWTH = math.log(1000 / 16)
# Matching goes through the batch in pieces of at most this many anchor-box pairs.
MAX_PAIRS = 2**24


class Match(NamedTuple):
    positive: Tensor  # [B, A]
    negative: Tensor  # [B, A]; what is neither is left out of the loss
    boxes: Tensor  # [B, A, 4] the box of each positive
    labels: Tensor  # [B, A] and its class


@torch.no_grad()
def match(anchors: Tensor, targets: Targets, low: float, high: float, claim_best: bool) -> Match:
    """Positives have an IoU of at least `high` with a box, and negatives under `low` with all.

    `anchors` is [B, A, 4]. With `claim_best`, each box also takes the anchors that fit it best.
    """
    images = max(MAX_PAIRS // (anchors.shape[1] * targets.boxes.shape[1]), 1)
    pieces = [
        _match(part, Targets(*labels), low, high, claim_best)
        for part, *labels in zip(*(tensor.split(images) for tensor in (anchors, *targets)))
    ]
    return Match(*map(torch.cat, zip(*pieces)))


def _match(anchors: Tensor, targets: Targets, low: float, high: float, claim_best: bool) -> Match:
    ax1, ay1, ax2, ay2 = anchors[:, None].unbind(3)  # [B, 1, A]
    bx1, by1, bx2, by2 = targets.boxes[:, :, None].unbind(3)  # [B, M, 1]
    overlap = intersections(targets.boxes, anchors)  # [B, M, A]
    anchor_area = (ax2 - ax1) * (ay2 - ay1)
    iou = overlap / (anchor_area + (bx2 - bx1) * (by2 - by1) - overlap).clamp_(min=1e-9)

    claims = iou >= high
    if claim_best:
        claims |= (iou == iou.amax(2, keepdim=True)) & (iou > 0)
    crowd = targets.crowd[:, :, None]
    on_crowd = (crowd & (claims | (2 * overlap > anchor_area))).any(1)
    labelled = targets.labelled[:, None]
    negative = (iou.amax(1) < low) & ~claims.any(1) & ~on_crowd & labelled
    positive = (claims & ~crowd).any(1) & labelled
    nearest = iou.masked_fill_(crowd, -1).max(1).indices  # [B, A]
    boxes = targets.boxes.gather(1, nearest[..., None].expand(-1, -1, 4))
    return Match(positive, negative, boxes, targets.labels.gather(1, nearest))


def encode(boxes: Tensor, anchors: Tensor) -> Tensor:
    """The shifts and log scales [..., 4] that take `anchors` to `boxes`. Always finite."""
    (centres, sides), (anchor_centres, anchor_sides) = _centred(boxes), _centred(anchors)
    anchor_sides = anchor_sides.clamp(min=1e-4)
    growth = (sides.clamp(min=1e-4) / anchor_sides).log()
    return torch.cat([(centres - anchor_centres) / anchor_sides, growth], dim=-1)


def decode(deltas: Tensor, anchors: Tensor, size: Tensor) -> Tensor:
    """The inverse of `encode`, clipped to an image whose height and width are `size`."""
    centres, sides = _centred(anchors)
    centres = centres + deltas[..., :2] * sides
    half = deltas[..., 2:].clamp(max=MAX_LOG_GROWTH).exp() * sides / 2
    return clip(torch.cat([centres - half, centres + half], dim=-1), size)


def clip(boxes: Tensor, size: Tensor) -> Tensor:
    """To an image whose height and width are `size`."""
    return boxes.clamp(min=0).minimum(size.flip(0).repeat(2).to(boxes.dtype))


def _centred(boxes: Tensor) -> tuple[Tensor, Tensor]:
    sides = boxes[..., 2:] - boxes[..., :2]
    return boxes[..., :2] + sides / 2, sides
