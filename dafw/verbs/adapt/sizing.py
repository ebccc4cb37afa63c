"""Settings chosen from the data and the device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dafw.data.classes import used_classes
from dafw.data.sets import ImageSet, LabelledSet
from dafw.engine.canvas import SIZE_MULTIPLE

# The side in pixels at which small objects are found well; larger images only cost time.
AMPLE_SIDE = 32
# Stored tokens blur when they are zoomed, which misplaces the edges of smaller objects than this.
ZOOMABLE_SIDE = 48
MIN_PIXELS = 224 * 224
MAX_ENLARGEMENT = 2
# Training sees the source this often, and at least so many images in all and for each class.
EPOCHS, MIN_IMAGES, IMAGES_PER_CLASS = 4, 2400, 300


@dataclass(frozen=True)
class Budget:
    pixels: int  # of one image
    pixels_seen: float  # in the first training
    batch: int


BUDGETS = {
    "cpu": Budget(pixels=352 * 640, pixels_seen=9e8, batch=8),
    "cuda": Budget(pixels=736 * 1280, pixels_seen=1.5e11, batch=8),
}


def choose_image_size(
    source: LabelledSet, targets: Sequence[ImageSet], budget: Budget
) -> tuple[int, int]:
    """The domains' typical shape, just large enough for the small objects, within the budget."""
    typical = np.array([np.median(images.sizes, axis=0) for images in (source.images, *targets)])
    aspect = math.exp(np.log(typical[:, 1] / typical[:, 0]).mean().clip(-1.5, 1.5))
    small, _ = object_sides(source, (aspect**-0.5, aspect**0.5))  # on a canvas of one pixel
    wanted = max((AMPLE_SIDE / small) ** 2, MIN_PIXELS)
    pixels = min(wanted, budget.pixels, MAX_ENLARGEMENT**2 * typical.prod(axis=1).max())
    height, width = (
        max(round(math.sqrt(pixels * factor) / SIZE_MULTIPLE), 2) * SIZE_MULTIPLE
        for factor in (1 / aspect, aspect)
    )
    return height, width


def object_sides(source: LabelledSet, image_size: Sequence[float]) -> tuple[float, float]:
    """The sides of a small and of a large object once the images are fitted to `image_size`."""
    objects = source.boxes[~source.boxes.crowd]
    scales = (np.array(image_size) / source.images.sizes[objects.image]).min(axis=1)
    small, large = np.quantile(np.sqrt(objects.sides.prod(axis=1)) * scales, (0.1, 0.99))
    return float(small), float(large)


def choose_augment(small: float) -> dict[str, Any]:
    return {"zoom": [0.65, 1.5], "stretch": 2} if small >= ZOOMABLE_SIDE else {}


def choose_steps(source: LabelledSet, image_size: Sequence[int], budget: Budget) -> int:
    least = MIN_IMAGES + IMAGES_PER_CLASS * len(used_classes(source))
    images = min(
        max(EPOCHS * len(source.images), least), budget.pixels_seen / math.prod(image_size)
    )
    return max(int(round(images / budget.batch, -1)), 10)
