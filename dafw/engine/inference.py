"""Detecting objects in images, in the images' own pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.utils.data import Dataset

from dafw.data.images import read_image
from dafw.data.sets import Boxes, ImageSet
from dafw.engine.canvas import as_tensor, fit, stack
from dafw.engine.device import autocast, load_ahead
from dafw.engine.model import Model
from dafw.nn import Batch, Detections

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
) -> Boxes:
    device = next(model.parameters()).device
    size = model.blueprint.image_size
    chunks = _Chunks(images, size, max(BATCH_PIXELS[device.type] // (size[0] * size[1]), 1))
    parts: list[Boxes] = []
    for batch, factors in load_ahead(chunks, range(0, len(images), chunks.count), device, workers):
        progress(len(parts), len(images))
        for detections in detect_batch(model, batch, factors):
            parts.append(as_boxes(detections, len(parts)))
    return Boxes.join(parts).clipped(images.sizes)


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

    def __getitem__(self, first: int) -> tuple[Batch, Tensor]:
        paths = self.images.paths[first : first + self.count]
        return prepare([as_tensor(read_image(path)) for path in paths], self.image_size)
