"""Detecting objects in images, in the images' own pixels."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from dafw.data.boxes import Boxes
from dafw.data.sets import ImageSet
from dafw.engine import tiles
from dafw.engine.ahead import load_ahead
from dafw.engine.canvas import rescale, resize, stack
from dafw.engine.device import autocast, choose_device, keep_freed_memory
from dafw.engine.features import FeatureStore
from dafw.engine.model import Model
from dafw.nn import Batch, Detections, Pass, read_pixels
from dafw.plugin import View

# Batches hold about this many pixels.
BATCH_PIXELS = {"cpu": 250_000, "cuda": 8_000_000}
PLAIN = View()


class Shown(NamedTuple):
    """Images as a detector sees them."""

    batch: Batch  # a row for each window
    sizes: np.ndarray  # [B, 2] each image's own height and width
    windows: list[Tensor]  # of each image: just one, unless it is searched in tiles


class Predictor:
    """A model with all that surrounds it: resizing, views, tiles, and mapping the boxes back."""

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
        return _in_order(self.stream(images, view))

    def stream(self, images: ImageSet, view: View = PLAIN) -> Iterator[Boxes]:
        """The boxes of one image after another, each under the index 0."""
        done = 0
        for shown in self._load(images, view, self._tile_scale(view)):
            self.progress(done, len(images))
            yield from self._detect(shown, view)
            done += len(shown.sizes)

    def in_pixels(self, images: Iterable[Tensor], view: View = PLAIN) -> Boxes:
        """`images` are bytes [3, H, W], of any sizes."""
        size, scale = self._image_size(view), self._tile_scale(view)
        groups = batched(images, self.batch_size(view) if scale is None else 1, strict=False)
        shown = (show(group, size, view.flip, scale) for group in groups)
        return _in_order(found for group in shown for found in self._detect(group, view))

    def read[T](self, images: ImageSet, reader: Callable[[Pass], T]) -> list[T]:
        """What `reader` takes from the pass over each batch of `images`, which are not tiled."""
        return [self._read(shown.batch, reader) for shown in self._load(images, PLAIN, None)]

    def batch_size(self, view: View = PLAIN) -> int:
        height, width = self._image_size(view)
        return max(BATCH_PIXELS[self.device.type] // (height * width), 1)

    def _image_size(self, view: View) -> tuple[int, int]:
        height, width = (round(side * view.zoom) for side in self.model.blueprint.image_size)
        return height, width

    def _tile_scale(self, view: View) -> float | None:
        return (scale := self.model.blueprint.tile_scale) and scale * view.zoom

    def _load(self, images: ImageSet, view: View, scale: float | None) -> Iterator[Shown]:
        keep_freed_memory()
        size, count = self._image_size(view), self.batch_size(view)
        if scale and len(images):
            largest = images.sizes[images.sizes.prod(axis=1).argmax()].tolist()
            count = max(count // len(tiles.windows(largest, size, scale)), 1)

        def load(first: int) -> Shown:
            pixels = [read_pixels(path) for path in images.paths[first : first + count]]
            return show(pixels, size, view.flip, scale)

        yield from load_ahead(load, range(0, len(images), count), self.device, self.workers)

    @torch.no_grad()
    def _read[T](self, batch: Batch, reader: Callable[[Pass], T]) -> T:
        batch = self.store.supply(batch) if self.store else batch
        with autocast(self.device, self.model.blueprint.mixed_precision):
            return reader(self.model.open(batch.to(self.device)))

    def _detect(self, shown: Shown, view: View) -> Iterator[Boxes]:
        count = self.batch_size(view)
        pieces = zip(shown.batch.images.split(count), shown.batch.sizes.split(count))
        found = (
            (Detections(*(part.cpu() for part in detections)), size)
            for pixels, sizes in pieces
            for detections, size in zip(self._read(Batch(pixels, sizes), _detections), sizes)
        )
        for size, windows in zip(shown.sizes, shown.windows):
            parts = [next(found) for _ in windows]
            corners, scores, labels = _merged(parts, windows, self._image_size(view))
            corners = corners * (torch.tensor(size).flip(0) / windows[-1, 2:]).repeat(2)
            boxes = Boxes.of([0] * len(corners), corners, labels, score=scores)
            boxes = replace(boxes, xyxy=boxes.xyxy.round(2), score=boxes.score.round(5))
            boxes = (boxes.mirrored(size[1]) if view.flip else boxes).clipped(size[None])
            yield boxes[(boxes.sides > 0).all(axis=1)]


def show(
    images: Sequence[Tensor],
    image_size: Sequence[int],
    flip: bool = False,
    tile_scale: float | None = None,
) -> Shown:
    windows = [tiles.windows(image.shape[1:], image_size, tile_scale) for image in images]
    pieces = []
    for image, own in zip(images, windows):
        *parts, (_, _, width, height) = own.tolist()
        image = image.flip(2) if flip else image
        scaled = rescale(image, (height, width)) if parts else image
        pieces += [scaled[:, y1:y2, x1:x2] for x1, y1, x2, y2 in parts]
        pieces.append(resize(image, image_size))
    return Shown(stack(pieces, image_size), np.array([i.shape[1:] for i in images]), windows)


def _detections(pass_: Pass) -> list[Detections]:
    return pass_.detections()


def _merged(
    parts: Sequence[tuple[Detections, Tensor]], windows: Tensor, image_size: Sequence[int]
) -> Detections:
    """From what was found in each window, and the height and width at which that was shown."""
    if len(windows) == 1:
        return parts[0][0]
    rows = []
    for ((boxes, scores, labels), shown), window in zip(parts, windows.float()):
        placed = tiles.placed(boxes, shown, window)
        rows.append((placed, scores.float(), labels, window.expand_as(boxes)))
    *found, seen_in = map(torch.cat, zip(*rows))
    tile = torch.tensor(image_size[::-1], dtype=torch.float32)
    return tiles.merge(Detections(*found), seen_in, windows[-1].float(), tile)


def _in_order(found: Iterable[Boxes]) -> Boxes:
    return Boxes.join([replace(boxes, image=boxes.image + row) for row, boxes in enumerate(found)])
