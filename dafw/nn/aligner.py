"""An aligner adds losses that make the domains' features alike."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from torch import Tensor, nn

from dafw.nn.batch import Batch
from dafw.nn.detector import Pass


class Aligner(nn.Module, ABC):
    def __init__(self) -> None:
        super().__init__()
        #: Values to plot, such as a discriminator's accuracy. Set them in `losses`.
        self.readings: dict[str, Tensor | float] = {}

    @abstractmethod
    def losses(self, passes: Sequence[Pass], progress: float) -> dict[str, Tensor]:
        """Named scalar losses, to be added to the detector's.

        `passes` has one pass for each domain, the source first. `progress` runs from 0 to 1.
        """

    def prepare(self, batches: Sequence[Batch]) -> Sequence[Batch]:
        """May change a training step's batches, the source's first, before they are opened."""
        return batches

    def context(self, pass_: Pass) -> Tensor:
        """[B, context_size], for an aligner whose spec declares a context."""
        raise NotImplementedError


def reverse_gradient(features: Tensor, strength: float | Tensor) -> Tensor:
    """The identity going forward; multiplies the gradient by `-strength` going back."""
    reversed_features = features.view_as(features)
    if reversed_features.requires_grad:
        reversed_features.register_hook(lambda gradient: gradient * -strength)
    return reversed_features


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """[B, C] means of `values` [B, C, H, W] over the places where `mask` [B, 1, H, W] is true."""
    return (values.float() * mask).sum((2, 3)) / mask.sum((2, 3)).clamp(min=1)
