"""Which cells of an anchor-free head answer for which objects (after Feng et al. 2021, TOOD)."""

from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import box_iou

from dafw.nn import Targets

CELLS_PER_OBJECT = 6
#: A cell may answer for an object whose side is within this range of its strides,
SIDES = 1.5, 7
#: and whose centre is within this share of the object's sides, or of the stride.
CENTRE_SHARE, STRIDE_SHARE = 0.3, 0.8
IGNORED_IOU = 0.4


class Assignment(NamedTuple):
    quality: Tensor  # [B, A] the score that each cell should give: 0 for the background
    boxes: Tensor  # [B, A, 4] and the box
    counted: Tensor  # [B, A] false on ignored regions and unlabelled images


@torch.no_grad()
def assign(points: Tensor, boxes: Tensor, scores: Tensor, targets: Targets) -> Assignment:
    """Each object takes the nearby cells whose `boxes` and `scores` suit it best already.

    `points` [A, 3] holds each cell's x, y and stride, the finest first.
    """
    truth, strides = targets.boxes[:, :, None], points[:, 2]  # [B, M, 1, 4]
    centres, sides = (truth[..., :2] + truth[..., 2:]) / 2, truth[..., 2:] - truth[..., :2]
    size = sides.prod(3).sqrt().clamp(3 * strides[0], 3 * strides[-1]) / strides  # [B, M, A]
    reach = (CENTRE_SHARE * sides).maximum(STRIDE_SHARE * strides[:, None])
    near = ((points[:, :2] - centres).abs() < reach).all(3)
    near &= (size >= SIDES[0]) & (size <= SIDES[1])
    real = real_objects(targets)

    iou = overlaps(targets.boxes, boxes)
    merit = (iou + 1e-3) ** 3 * scores[:, None].sqrt() * (near & real[..., None])
    merit *= merit >= merit.topk(CELLS_PER_OBJECT).values[..., -1:]
    # An object's best cell should score the best IoU that any of its cells reaches.
    best_iou = (iou * (merit > 0)).amax(2, keepdim=True)
    quality = merit / merit.amax(2, keepdim=True).clamp(min=1e-20) * best_iou
    best, owner = merit.max(1)
    ignored = ((near | (iou > IGNORED_IOU)) & targets.crowd[..., None]).any(1) & (best == 0)
    return Assignment(
        quality.gather(1, owner[:, None])[:, 0],
        targets.boxes.take_along_dim(owner[..., None], dim=1),
        ~ignored & targets.labelled[:, None],
    )


def real_objects(targets: Targets) -> Tensor:
    """[B, M]: false for padding, for crowds and in unlabelled images."""
    return (targets.labels >= 0) & ~targets.crowd & targets.labelled[:, None]


def overlaps(first: Tensor, second: Tensor) -> Tensor:
    """IoUs [B, M, N] of boxes [B, M, 4] and [B, N, 4]."""
    return box_iou(first, second).nan_to_num()  # padding has no area
