"""Training batches. Each is a pure function of the seed, the domain and the step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dafw.config.recipe import Augment
from dafw.data.boxes import Boxes
from dafw.data.sets import ImageSet, LabelledSet
from dafw.engine.canvas import resize, stack
from dafw.nn import Batch, Targets, read_pixels
from dafw.nn.batch import Origin, Role

# A box that a crop cuts to less than this share is ignored in training.
MIN_VISIBLE = 0.4
TILES_WITH_OBJECTS = 0.8


@dataclass(frozen=True)
class Stream:
    """One domain's part in training."""

    data: ImageSet | LabelledSet
    batch_size: int
    role: Role = "source"
    loss_weight: float = 1
    regress: bool = True
    notes: Mapping[str, Any] = field(default_factory=dict)
    #: [images, classes] true where an image's set labels that class, if any set leaves one out.
    known_classes: np.ndarray | None = None

    @property
    def images(self) -> ImageSet:
        return self.data.images if isinstance(self.data, LabelledSet) else self.data


@dataclass(frozen=True)
class Batches:
    """Indexed by step; gives a batch for each stream. Ranks share out the images of a step."""

    streams: Sequence[Stream]
    image_size: tuple[int, int]
    augment: Augment
    seed: int
    rank: int = 0
    world_size: int = 1
    with_origin: bool = False
    tile_scale: float | None = None

    def __getitem__(self, step: int) -> list[Batch]:
        return [self._batch(domain, step) for domain in range(len(self.streams))]

    def _batch(self, domain: int, step: int) -> Batch:
        stream = self.streams[domain]
        labels = stream.data if isinstance(stream.data, LabelledSet) else None
        first = step * stream.batch_size
        indices, images, boxes, labelled, originals, moves = [], [], [], [], [], []
        for draw in range(first + self.rank, first + stream.batch_size, self.world_size):
            epoch, position = divmod(draw, len(stream.images))
            index = _shuffled(len(stream.images), self.seed, domain, epoch)[position]
            rng = np.random.default_rng([self.seed, domain, draw, 1])
            own = labels.boxes.in_image(index) if labels else Boxes.join([])
            original, own = self._tile(read_pixels(stream.images.paths[index]), own, rng)
            image, moved, move = self._augment(original, own, rng)
            indices.append(index)
            images.append(image)
            boxes.append(moved)
            labelled.append(labels is not None and not labels.unlabelled[index])
            if self.with_origin:
                originals.append(resize(original, self.image_size))
                move[:, 0] *= np.divide(original.shape[1:], originals[-1].shape[1:])
                moves.append(torch.from_numpy(move).float())
        origin = (
            Origin(stack(originals, self.image_size).images, torch.stack(moves)) if moves else None
        )
        targets = _pad(boxes, labelled) if any(labelled) else None
        batch = stack(images, self.image_size)._replace(
            targets=targets, origin=origin, regress=stream.regress, role=stream.role
        )
        if stream.known_classes is not None:
            batch = batch.noting(known_classes=torch.from_numpy(stream.known_classes[indices]))
        return batch.noting(**stream.notes)

    def _tile(self, image: Tensor, boxes: Boxes, rng: np.random.Generator) -> tuple[Tensor, Boxes]:
        """Of an image that is searched in tiles, a random one: mostly around an object."""
        shape = np.array(image.shape[1:])
        if not self.tile_scale or (self.image_size / shape).min() >= self.tile_scale:
            return image, boxes
        size = np.minimum(np.divide(self.image_size, self.tile_scale).astype(int), shape)
        inside = rng.uniform(0, shape)
        if len(objects := boxes.xyxy[~boxes.crowd]) and rng.random() < TILES_WITH_OBJECTS:
            inside = rng.choice(objects).reshape(2, 2).mean(0)[::-1]
        top, left = (inside - rng.uniform(0.1, 0.9, 2) * size).clip(0, shape - size).astype(int)
        return _crop(image, boxes, top, left, size)

    def _augment(
        self, image: Tensor, boxes: Boxes, rng: np.random.Generator
    ) -> tuple[Tensor, Boxes, np.ndarray]:
        """Also returns the factor and the shift along y and along x."""
        low, high = np.log(sorted(self.augment.zoom))
        zoom = np.exp(rng.uniform(low, high))
        stretch = self.augment.stretch ** rng.uniform(-0.5, 0.5) if self.augment.stretch > 1 else 1
        scaled = resize(image, self.image_size, (zoom / stretch, zoom * stretch))
        scale = np.divide(scaled.shape[1:], image.shape[1:])[::-1]
        excess = np.subtract(scaled.shape[1:], self.image_size).clip(min=0)
        top, left = rng.integers(excess + 1)
        boxes = replace(boxes, xyxy=boxes.xyxy * np.tile(scale, 2))
        image, boxes = _crop(scaled, boxes, top, left, self.image_size)
        width = image.shape[2]
        move = np.array([[scale[1], -top], [scale[0], -left]])
        if self.augment.flip and rng.random() < 0.5:
            move[1] = -scale[0], width + left
            return image.flip(2), boxes.mirrored(width), move
        return image, boxes, move


@lru_cache(maxsize=64)
def _shuffled(count: int, seed: int, domain: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, domain, epoch, 2]).permutation(count)


def _crop(
    image: Tensor, boxes: Boxes, top: int, left: int, size: Sequence[int] | np.ndarray
) -> tuple[Tensor, Boxes]:
    image = image[:, top : top + size[0], left : left + size[1]]
    whole = replace(boxes, xyxy=boxes.xyxy - (left, top, left, top))
    boxes = replace(whole, xyxy=whole.xyxy.clip(0, np.tile(image.shape[:0:-1], 2)))
    visible = boxes.sides.prod(axis=1) / whole.sides.prod(axis=1)
    return image, replace(boxes, crowd=boxes.crowd | (visible < MIN_VISIBLE))[visible > 0]


def _pad(images: Sequence[Boxes], labelled: Sequence[bool]) -> Targets:
    parts = [
        (torch.tensor(b.xyxy).float(), torch.tensor(b.label), torch.tensor(b.crowd)) for b in images
    ]
    return Targets.of(parts, torch.tensor(labelled))
