"""What encoders of local descriptors share: describing images, and sampling descriptors."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from dafw.nn import Encoder
from dafw.plugin import UserError

from .descriptors import DESCRIPTORS
from .specs import LocalSpec

SAMPLED_IMAGES = 400
MIN_SIDE = 32


class LocalEncoder(Encoder):
    def __init__(self, spec: LocalSpec) -> None:
        super().__init__()
        self.local = spec
        self._describe, self.length = DESCRIPTORS[spec.descriptor]

    def describe(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Descriptors [N, D], and the quarter of the image, 0 to 3, in which each lies."""
        scale = self.local.size / max(image.shape[1:])
        size = [max(round(side * scale), MIN_SIDE) for side in image.shape[1:]]
        scaled = F.interpolate(image[None], size, mode="bilinear", antialias=True)[0].contiguous()
        grids, quarters = self._describe(scaled, self.local), []
        for grid in grids:
            lower, right = (2 * torch.arange(n, device=image.device) // n for n in grid.shape[:2])
            quarters.append((2 * lower[:, None] + right).flatten())
        return torch.cat([grid.flatten(0, 1) for grid in grids]), torch.cat(quarters)

    def sample(self, images: Sequence[Tensor], at_least: int) -> np.ndarray:
        chosen, parts = torch.randperm(len(images))[:SAMPLED_IMAGES].tolist(), []
        for index in chosen:
            found, _ = self.describe(images[index])
            parts.append(found[torch.randperm(len(found))[: -(-self.local.samples // len(chosen))]])
        sample = torch.cat(parts).cpu().numpy()
        if len(sample) < at_least:
            raise UserError(f"The images give {len(sample)} descriptors: too few. Add images.")
        return sample


def random_state() -> int:
    """For scikit-learn, from torch's seeded generator."""
    return int(torch.randint(2**31, ()))
