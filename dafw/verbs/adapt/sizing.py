"""Sizes and amounts of work, chosen from the data and the device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dafw.data.sets import ImageSet, LabelledSet
from dafw.engine import tiles
from dafw.engine.canvas import SIZE_MULTIPLE

# Sides in pixels. Larger images only cost time once the smallest class's small objects have
AMPLE_SIDE = 32
# and a camera's plainest objects, which are all that a scout finds, have
AMPLE_PLAIN_SIDE = 64
# Where they would shrink to less than this, a frame is searched in tiles.
LEAST_PLAIN_SIDE = 32
MIN_PIXELS = 224 * 224
MAX_ENLARGEMENT = 2
MAX_TILE_SCALE = 1.35
# Training on whole images sees the source this often, and so many in all and for each class.
EPOCHS, MIN_IMAGES, IMAGES_PER_CLASS = 4, 2400, 300


@dataclass(frozen=True)
class Budget:
    pixels: int  # of one image
    pixels_seen: float  # in a training on whole images
    frames: int  # labelled by the teacher, of all cameras together
    round_steps: int


BUDGETS = {
    "cpu": Budget(pixels=576 * 768, pixels_seen=9e8, frames=100, round_steps=300),
    "cuda": Budget(pixels=736 * 1280, pixels_seen=1.5e11, frames=400, round_steps=300),
}


def shape_of(cameras: Sequence[ImageSet]) -> np.ndarray:
    """The height and width of a canvas of one pixel, in the cameras' typical shape."""
    typical = np.array([np.median(images.sizes, axis=0) for images in cameras])
    aspect = math.exp(np.log(typical[:, 1] / typical[:, 0]).mean().clip(-1.5, 1.5))
    return np.array([aspect**-0.5, aspect**0.5])


def canvas(shape: np.ndarray, pixels: float) -> tuple[int, int]:
    cells = (shape * math.sqrt(pixels) / SIZE_MULTIPLE).round().clip(min=2)
    height, width = (int(count) * SIZE_MULTIPLE for count in cells)
    return height, width


def fit_scale(images: ImageSet, image_size: Sequence[float] | np.ndarray) -> float:
    return float(np.median((np.array(image_size) / images.sizes).min(axis=1)))


def object_sides(
    sources: Sequence[LabelledSet], image_size: Sequence[float] | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each object's side once the images are fitted to `image_size`, and its class's name."""
    sides, names = [], []
    for source in sources:
        objects = source.boxes[~source.boxes.crowd]
        scales = (np.array(image_size) / source.images.sizes[objects.image]).min(axis=1)
        sides.append(np.sqrt(objects.sides.prod(axis=1)) * scales)
        names.append(np.array([category.key for category in source.classes])[objects.label])
    return np.concatenate(sides), np.concatenate(names)


def pixels_for_sources(sources: Sequence[LabelledSet], shape: np.ndarray) -> float:
    if not sources:
        return math.inf
    sides, names = object_sides(sources, shape)
    small = min(np.quantile(sides[names == name], 0.25) for name in np.unique(names))
    return (AMPLE_SIDE / min(small, np.quantile(sides, 0.1))) ** 2


def choose_image_size(
    sources: Sequence[LabelledSet],
    cameras: Sequence[ImageSet],
    plain_sides: Sequence[float | None],
    budget: Budget,
) -> tuple[int, int]:
    """Just large enough for every domain's small objects. `plain_sides` are in their own pixels."""
    shape = shape_of(cameras)
    wanted = [MIN_PIXELS, pixels_for_sources(sources, shape)]
    for images, side in zip(cameras, plain_sides):
        wanted += [(AMPLE_PLAIN_SIDE / (side * fit_scale(images, shape))) ** 2] if side else []
    domains = [*cameras, *(source.images for source in sources)]
    largest = max(np.median(images.sizes.prod(axis=1)) for images in domains)
    return canvas(shape, min(max(wanted), budget.pixels, MAX_ENLARGEMENT**2 * largest))


def choose_tile_scale(
    sources: Sequence[LabelledSet],
    cameras: Sequence[ImageSet],
    plain_sides: Sequence[float | None],
    image_size: Sequence[int],
) -> float | None:
    """None unless fitting some domain's frames would make its objects too small to find."""
    domains = [*zip(cameras, plain_sides)]
    for source in sources:
        scale = fit_scale(source.images, image_size)
        domains.append(
            (source.images, np.quantile(object_sides([source], image_size)[0], 0.75) / scale)
        )
    scales = [
        AMPLE_PLAIN_SIDE / side
        for images, side in domains
        if side
        and is_shrunk(images, image_size)
        and side * fit_scale(images, image_size) < LEAST_PLAIN_SIDE
    ]
    if not scales:
        return None
    # Objects are best found at the scale at which the source shows them.
    scales += [fit_scale(source.images, image_size) for source in sources]
    return round(float(min(max(scales), MAX_TILE_SCALE)), 2)


def canvases(images: ImageSet, image_size: Sequence[int], tile_scale: float | None) -> int:
    """How many a typical one of `images` takes."""
    typical = np.median(images.sizes, axis=0).astype(int).tolist()
    return len(tiles.windows(typical, image_size, tile_scale))


def is_shrunk(images: ImageSet, image_size: Sequence[int]) -> bool:
    """Whether fitting them loses enough pixels for tiles to be worth asking about."""
    return fit_scale(images, image_size) < 0.5


def steps_on_whole_images(
    sources: Sequence[LabelledSet], classes: int, image_size: Sequence[int], budget: Budget
) -> int:
    """Of eight images."""
    wanted = max(
        EPOCHS * sum(len(s.images) for s in sources), MIN_IMAGES + IMAGES_PER_CLASS * classes
    )
    return max(int(round(min(wanted, budget.pixels_seen / math.prod(image_size)) / 8, -1)), 10)
