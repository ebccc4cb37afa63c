"""Detecting objects in images, in the images' own pixels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.utils.data import Dataset

from dafw.data.images import read_image
from dafw.data.sets import Boxes, ImageSet
from dafw.engine.canvas import as_tensor, fit, stack
from dafw.engine.device import autocast, keep_freed_memory, load_ahead
from dafw.engine.features import FeatureStore
from dafw.engine.model import Model
from dafw.nn import Batch, Detections
from dafw.plugin import View

# Batches hold about this many pixels.
BATCH_PIXELS = {"cpu": 250_000, "cuda": 8_000_000}


def prepare(images: Sequence[Tensor], image_size: Sequence[int]) -> tuple[Batch, Tensor]:
    """A batch of `images`, and the factors [B, 4] that take its boxes back to their pixels."""
    batch = stack([fit(image, image_size) for image in images], image_size)
    original = torch.tensor([image.shape[1:] for image in images])
    return batch, (original / batch.sizes).flip(1).repeat(1, 2)


@torch.no_grad()
def detect_batch(model: Model, batch: Batch, factors: Tensor) -> list[Detections]:
    device = next(model.parameters()).device
    with autocast(device):
        found = model.open(batch.to(device)).detections()
    return [
        Detections(boxes.cpu() * factor, scores.cpu(), labels.cpu())
        for (boxes, scores, labels), factor in zip(found, factors)
    ]


def detect_set(
    model: Model,
    images: ImageSet,
    progress: Callable[[int, int], None],
    workers: int | None = None,
    view: View | None = None,
    store: FeatureStore | None = None,
) -> Boxes:
    view = view or View()
    parts: list[Boxes] = []
    for batch, factors in batches_of(model, images, view, workers, store):
        progress(len(parts), len(images))
        for detections in detect_batch(model, batch, factors):
            parts.append(as_boxes(detections, len(parts)))
    found = Boxes.join(parts)
    if view.flip:
        found = found.mirrored(images.sizes[found.image, 1])
    return found.clipped(images.sizes)


def batches_of(
    model: Model, images: ImageSet, view: View, workers: int | None, store: FeatureStore | None
) -> Iterator[tuple[Batch, Tensor]]:
    """All of `images` in order, as `prepare` gives them."""
    keep_freed_memory()
    device = next(model.parameters()).device
    height, width = (round(side * view.zoom) for side in model.blueprint.image_size)
    count = max(BATCH_PIXELS[device.type] // (height * width), 1)
    chunks = _Chunks(images, (height, width), count, view.flip)
    for batch, factors in load_ahead(chunks, range(0, len(images), count), device, workers):
        yield store.supply(batch) if store else batch, factors


def as_boxes(detections: Detections, image: int) -> Boxes:
    boxes, scores, labels = (tensor.numpy() for tensor in detections)
    found = Boxes.of([image] * len(boxes), boxes, labels, score=scores)
    found = replace(found, xyxy=found.xyxy.round(2), score=found.score.round(5))
    return found[(found.sides > 0).all(axis=1)]


@dataclass(frozen=True)
class _Chunks(Dataset[tuple[Batch, Tensor]]):
    images: ImageSet
    image_size: tuple[int, int]
    count: int
    flip: bool

    def __getitem__(self, first: int) -> tuple[Batch, Tensor]:
        paths = self.images.paths[first : first + self.count]
        images = [as_tensor(read_image(path)) for path in paths]
        return prepare([image.flip(2) if self.flip else image for image in images], self.image_size)
