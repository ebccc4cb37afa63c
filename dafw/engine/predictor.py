"""Detecting objects in images, in the images' own pixels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from dafw.data.boxes import Boxes
from dafw.data.images import read_image
from dafw.data.sets import ImageSet
from dafw.engine.canvas import as_tensor, resize, stack
from dafw.engine.device import autocast, choose_device, keep_freed_memory, load_ahead
from dafw.engine.features import FeatureStore
from dafw.engine.model import Model
from dafw.nn import Batch, Pass
from dafw.plugin import View

# Batches hold about this many pixels.
BATCH_PIXELS = {"cpu": 250_000, "cuda": 8_000_000}
PLAIN = View()


class Shown(NamedTuple):
    """Images as a detector sees them."""

    batch: Batch
    sizes: np.ndarray  # [B, 2] each one's own height and width


class Predictor:
    """A model with all that surrounds it: resizing, views, and mapping the boxes back."""

    def __init__(
        self,
        model: Model,
        store: FeatureStore | None = None,
        workers: int | None = None,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> None:
        self.model, self.store, self.workers, self.progress = model, store, workers, progress
        self.classes = model.blueprint.classes
        self.device = next(model.parameters()).device

    @classmethod
    def open(cls, model: str | Path, device: str = "auto") -> Self:
        return cls(Model.load(model).place(choose_device(device)))

    def __call__(self, images: ImageSet, view: View = PLAIN) -> Boxes:
        parts, done = [], 0
        for shown in self._load(images, view):
            self.progress(done, len(images))
            found = self._detect(shown, view)
            parts.append(replace(found, image=found.image + done))
            done += len(shown.sizes)
        return Boxes.join(parts)

    def in_pixels(self, images: Sequence[Tensor], view: View = PLAIN) -> Boxes:
        """`images` are bytes [3, H, W], of any sizes."""
        return self._detect(show(images, self._image_size(view), view.flip), view)

    def read[T](self, images: ImageSet, reader: Callable[[Pass], T]) -> list[T]:
        """What `reader` takes from the pass over each batch of `images`."""
        return [self._read(shown.batch, reader) for shown in self._load(images, PLAIN)]

    def _image_size(self, view: View) -> tuple[int, int]:
        height, width = (round(side * view.zoom) for side in self.model.blueprint.image_size)
        return height, width

    def _load(self, images: ImageSet, view: View) -> Iterator[Shown]:
        keep_freed_memory()
        height, width = self._image_size(view)
        count = max(BATCH_PIXELS[self.device.type] // (height * width), 1)
        chunks = _Chunks(images, (height, width), count, view.flip)
        yield from load_ahead(chunks, range(0, len(images), count), self.device, self.workers)

    @torch.no_grad()
    def _read[T](self, batch: Batch, reader: Callable[[Pass], T]) -> T:
        batch = self.store.supply(batch) if self.store else batch
        with autocast(self.device, self.model.blueprint.mixed_precision):
            return reader(self.model.open(batch.to(self.device)))

    def _detect(self, shown: Shown, view: View) -> Boxes:
        detections = self._read(shown.batch, lambda pass_: pass_.detections())
        factors = (torch.from_numpy(shown.sizes) / shown.batch.sizes).flip(1).repeat(1, 2)
        found = Boxes.join(
            [
                Boxes.of([row] * len(boxes), boxes.cpu() * factor, labels.cpu(), score=scores.cpu())
                for row, ((boxes, scores, labels), factor) in enumerate(zip(detections, factors))
            ]
        )
        found = replace(found, xyxy=found.xyxy.round(2), score=found.score.round(5))
        if view.flip:
            found = found.mirrored(shown.sizes[found.image, 1])
        found = found.clipped(shown.sizes)
        return found[(found.sides > 0).all(axis=1)]


def show(images: Sequence[Tensor], image_size: Sequence[int], flip: bool = False) -> Shown:
    fitted = [resize(image.flip(2) if flip else image, image_size) for image in images]
    return Shown(stack(fitted, image_size), np.array([image.shape[1:] for image in images]))


@dataclass(frozen=True)
class _Chunks(Dataset[Shown]):
    images: ImageSet
    image_size: tuple[int, int]
    count: int
    flip: bool

    def __getitem__(self, first: int) -> Shown:
        paths = self.images.paths[first : first + self.count]
        return show([as_tensor(read_image(path)) for path in paths], self.image_size, self.flip)
