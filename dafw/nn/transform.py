"""A transform changes a training step's batches before the detector sees them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from torch import nn

from dafw.nn.batch import Batch


class Transform(nn.Module, ABC):
    @abstractmethod
    def forward(self, batches: Sequence[Batch]) -> Sequence[Batch]:
        """One batch for each that it gets, on the same device, with boxes that follow the pixels.

        It must not write into the batches that it gets. torch is seeded for each step.
        """
