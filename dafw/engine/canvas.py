"""Putting images of any size on the fixed canvas that a detector sees."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from dafw.data.images import read_image
from dafw.data.sets import LabelledSet
from dafw.nn import Batch, Example

SIZE_MULTIPLE = 32
PADDING = 114  # a mid grey


def canvas_size(image_size: Sequence[int]) -> tuple[int, int]:
    height, width = (-(-side // SIZE_MULTIPLE) * SIZE_MULTIPLE for side in image_size)
    return height, width


def as_tensor(image: Image.Image) -> Tensor:
    """[3, H, W] bytes."""
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)


class Pictures(Sequence[Tensor]):
    """Image files as tensors [3, H, W] from 0 to 1, read when indexed."""

    def __init__(self, paths: Sequence[str] | np.ndarray, device: torch.device) -> None:
        self._paths, self._device = paths, device

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> Tensor:  # type: ignore[override]
        return as_tensor(read_image(self._paths[index])).to(self._device) / 255


class LabelledPictures(Sequence[Example]):
    """A labelled set's images, fitted to `image_size` when indexed, with their boxes."""

    def __init__(self, data: LabelledSet, image_size: Sequence[int], device: torch.device) -> None:
        self._data, self._image_size, self._device = data, image_size, device

    def __len__(self) -> int:
        return len(self._data.images)

    def __getitem__(self, index: int) -> Example:  # type: ignore[override]
        original = as_tensor(read_image(self._data.images.paths[index]))
        image, boxes = resize(original, self._image_size), self._data.boxes.in_image(index)
        scale = np.tile(np.divide(image.shape[1:], original.shape[1:])[::-1], 2)
        arrays = (boxes.xyxy * scale).astype(np.float32), boxes.label, boxes.crowd
        return Example(
            image.to(self._device) / 255, *(torch.tensor(a, device=self._device) for a in arrays)
        )


def resize(image: Tensor, image_size: Sequence[int], zoom: Sequence[float] = (1, 1)) -> Tensor:
    """`image` [3, H, W] scaled to just fit `image_size`, times `zoom` along y and x."""
    shape = image.shape[1:]
    scale = min(limit / side for limit, side in zip(image_size, shape))
    size = [max(round(side * scale * factor), 1) for side, factor in zip(shape, zoom)]
    return rescale(image, size)


def rescale(image: Tensor, size: Sequence[int]) -> Tensor:
    """`image` [3, H, W] at exactly this height and width."""
    return F.interpolate(image[None], list(size), mode="bilinear", antialias=True)[0]


def stack(images: Sequence[Tensor], image_size: Sequence[int]) -> Batch:
    """Pad fitted images into a batch of bytes, channels-last."""
    shape = (len(images), *canvas_size(image_size), 3)
    pixels = torch.full(shape, PADDING, dtype=torch.uint8).permute(0, 3, 1, 2)
    for canvas, image in zip(pixels, images):
        canvas[:, : image.shape[1], : image.shape[2]] = image
    return Batch(pixels, torch.tensor([image.shape[1:] for image in images]))
