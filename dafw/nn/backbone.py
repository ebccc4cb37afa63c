"""A backbone turns images into feature maps, for any detector to stand on."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dafw.nn.batch import Batch, Encoded

#: Of `Encoded.grid`.
TOKEN_STRIDE = 16


class Backbone(nn.Module, ABC):
    #: The channels of each of its `maps`.
    widths: Sequence[int]
    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.expect_colours((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))

    def expect_colours(self, mean: Sequence[float], std: Sequence[float]) -> None:
        """Set the statistics that it was trained with. By default they are ImageNet's."""
        for key, values in (("mean", mean), ("std", std)):
            self.register_buffer(key, torch.tensor(values)[:, None, None], persistent=False)

    def standardised(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std

    @abstractmethod
    def maps(self, images: Tensor) -> list[Tensor]:
        """From images [B, 3, H, W] of 0 to 1, a map for each of the spec's `taps`, in order."""

    @abstractmethod
    def load_pretrained(self, weights: str | Path) -> None:
        """`weights` is "pretrained" or a safetensors file."""

    def rate_shares(self) -> Iterable[tuple[nn.Parameter, float]]:
        """Each parameter, and the share of the backbone's learning rate that it gets."""
        return ((parameter, 1) for parameter in self.parameters())

    @property
    def frozen(self) -> bool:
        return not any(parameter.requires_grad for parameter in self.parameters())

    @property
    def token_widths(self) -> Sequence[int]:
        """The channels of the maps that lie side by side in its tokens, the deepest last."""
        return self.widths[-2:]

    def forward(self, images: Tensor) -> Encoded:
        """Its last maps as tokens, for a detector that reads one grid."""
        size = [side // TOKEN_STRIDE for side in images.shape[2:]]
        maps = [F.interpolate(x, size, mode="bilinear") for x in self.maps(images)[-2:]]
        tokens = [F.layer_norm(x.permute(0, 2, 3, 1), x.shape[1:2]) for x in maps]
        return self.rounded(torch.cat(tokens, 3).permute(0, 3, 1, 2), tokens[-1].mean((1, 2)))

    def rounded(self, grid: Tensor, summary: Tensor) -> Encoded:
        """As stored features are, so that results are the same with and without the store."""
        return Encoded(grid.half(), summary.half()) if self.frozen else Encoded(grid, summary)

    def tokens(self, batch: Batch) -> Encoded:
        grid, summary = batch.encoded or self(batch.images)
        return Encoded(grid.float(), summary.float())
