"""Image files as tensors."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dafw.data.images import read_image


def read_pixels(path: Path | str) -> Tensor:
    """[3, H, W] bytes of the upright image."""
    return torch.from_numpy(np.array(read_image(path))).permute(2, 0, 1)
