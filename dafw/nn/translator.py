"""A translator repaints source images in the look of the targets."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from torch import Tensor, nn

from dafw.nn.loop import Loop


class Translator(nn.Module, ABC):
    """What it learns must be in its `state_dict`, which is stored between the two calls."""

    @abstractmethod
    def fit(
        self, source: Sequence[Tensor], targets: Sequence[Sequence[Tensor]], loop: Loop
    ) -> None:
        """Each image is [3, H, W] from 0 to 1, at its own size, and is read when indexed."""

    @abstractmethod
    def translate(self, images: Tensor) -> Tensor:
        """[B, 3, H, W] from 0 to 1, of any size. Nothing may move: the boxes are reused."""
