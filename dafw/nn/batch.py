"""What goes into a detector and what comes out. Boxes are x1, y1, x2, y2 in the batch's pixels."""

from typing import NamedTuple

import torch
from torch import Tensor


class Targets(NamedTuple):
    """The labels of a batch, padded to the same number of boxes M (at least 1) in each image."""

    boxes: Tensor  # [B, M, 4]
    labels: Tensor  # [B, M] class index, or -1 for padding
    crowd: Tensor  # [B, M] regions that are neither objects nor background
    labelled: Tensor  # [B] false where an image's objects are unknown: it must add no loss


class Batch(NamedTuple):
    """Images of one domain, each in the top left corner of an equal canvas."""

    images: Tensor  # [B, 3, H, W] RGB from 0 to 1; H and W are multiples of 32
    sizes: Tensor  # [B, 2] height and width of each image within the canvas
    targets: Targets | None = None

    def to(self, device: torch.device) -> "Batch":
        """On `device`. Loaders send pixels as bytes, which are scaled here, after the copy."""
        images = self.images.to(device, non_blocking=True)
        images = images / 255 if images.dtype == torch.uint8 else images
        targets = self.targets and Targets(*(t.to(device, non_blocking=True) for t in self.targets))
        return Batch(images, self.sizes.to(device, non_blocking=True), targets)


class Detections(NamedTuple):
    """What was found in one image, best first."""

    boxes: Tensor  # [N, 4]
    scores: Tensor  # [N]
    labels: Tensor  # [N] class index
