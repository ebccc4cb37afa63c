"""Settings chosen from the data and the device, and how long they will take."""

import math
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from dafw.config.schema import Recipe
from dafw.data.classes import used_classes, with_classes
from dafw.data.sets import ImageSet, LabelledSet
from dafw.engine.batches import Batches, Stream
from dafw.engine.canvas import SIZE_MULTIPLE
from dafw.engine.model import Blueprint, Model
from dafw.engine.training import train
from dafw.journal import Journal
from dafw.nn import Loop

# The side in pixels at which small objects are found well; larger images only cost time.
AMPLE_SIDE = 32
MIN_PIXELS = 128 * 192
EPOCHS = 4


@dataclass(frozen=True)
class Budget:
    pixels: int
    steps: tuple[int, int]
    batch: int


BUDGETS = {
    "cpu": Budget(pixels=256 * 448, steps=(400, 800), batch=4),
    "cuda": Budget(pixels=736 * 1280, steps=(2000, 20_000), batch=8),
}


def choose_image_size(
    source: LabelledSet, targets: Sequence[ImageSet], budget: Budget
) -> tuple[int, int]:
    """The domains' typical shape, just large enough for the small objects, within the budget."""
    typical = np.array([np.median(images.sizes, axis=0) for images in (source.images, *targets)])
    aspect = math.exp(np.log(typical[:, 1] / typical[:, 0]).mean().clip(-1.5, 1.5))
    small, _ = object_sides(source, (aspect**-0.5, aspect**0.5))  # on a canvas of one pixel
    wanted = max((AMPLE_SIDE / small) ** 2, MIN_PIXELS)
    pixels = min(wanted, budget.pixels, typical.prod(axis=1).max())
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


def choose_steps(source: LabelledSet, budget: Budget) -> int:
    return int(np.clip(round(EPOCHS * len(source.images) / budget.batch, -2), *budget.steps))


def seconds_per_image(recipe: Recipe, source: LabelledSet, device: torch.device) -> float:
    """Times a few training steps of the recipe's detector."""
    classes, size = used_classes(source), recipe.data.image_size
    model = Model(Blueprint(detector=recipe.detector, classes=classes, image_size=size))
    stream = Stream(with_classes(source, classes, "the source"), recipe.train.source_batch)
    settings = recipe.train.model_copy(update={"steps": 4, "lr": 1e-12})
    ticks: list[float] = []
    journal = Journal(progress=lambda done, total: ticks.append(time.perf_counter()))
    with tempfile.TemporaryDirectory() as folder:
        batches = Batches([stream], size, settings.augment, seed=0)
        train(model, batches, settings, Loop(Path(folder), 0, journal), device, workers=0)
    return float(np.diff(ticks).min()) / stream.batch_size
