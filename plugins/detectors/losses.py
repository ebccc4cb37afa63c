"""Losses that several detectors share."""

from torch import Tensor
from torch.nn import functional as F


def quality_focal_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    """The focal loss for targets anywhere from 0 to 1 (Li et al. 2020), element by element."""
    entropy = F.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    return entropy * (logits.sigmoid() - wanted).square()
