"""Putting images of any size on the fixed canvas that a detector sees."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from dafw.nn import Batch

SIZE_MULTIPLE = 32
PADDING = 114  # a mid grey


def canvas_size(image_size: Sequence[int]) -> tuple[int, int]:
    height, width = (-(-side // SIZE_MULTIPLE) * SIZE_MULTIPLE for side in image_size)
    return height, width


def as_tensor(image: Image.Image) -> Tensor:
    """[3, H, W] bytes."""
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)


def fit(image: Tensor, image_size: Sequence[int], zoom: float = 1) -> Tensor:
    """`image` [3, H, W] scaled to just fit `image_size`, times `zoom`."""
    shape = image.shape[1:]
    scale = zoom * min(limit / side for limit, side in zip(image_size, shape))
    size = [max(round(side * scale), 1) for side in shape]
    return F.interpolate(image[None], size, mode="bilinear", antialias=True)[0]


def stack(images: Sequence[Tensor], image_size: Sequence[int]) -> Batch:
    """Pad fitted images into a batch of bytes, channels-last."""
    shape = (len(images), *canvas_size(image_size), 3)
    pixels = torch.full(shape, PADDING, dtype=torch.uint8).permute(0, 3, 1, 2)
    for canvas, image in zip(pixels, images):
        canvas[:, : image.shape[1], : image.shape[2]] = image
    return Batch(pixels, torch.tensor([image.shape[1:] for image in images]))
