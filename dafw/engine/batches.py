"""Training batches. Each is a pure function of the seed, the domain and the step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from dafw.config.recipe import Augment
from dafw.data.boxes import Boxes
from dafw.data.images import read_image
from dafw.data.sets import ImageSet, LabelledSet
from dafw.engine.canvas import as_tensor, resize, stack
from dafw.nn import Batch, Targets
from dafw.nn.batch import Origin

# A box that a crop cuts to less than this share is ignored in training.
MIN_VISIBLE = 0.4


@dataclass(frozen=True)
class Stream:
    """One domain's part in training."""

    data: ImageSet | LabelledSet
    batch_size: int
    loss_weight: float = 1
    regress: bool = True
    classify: bool = True

    @property
    def images(self) -> ImageSet:
        return self.data.images if isinstance(self.data, LabelledSet) else self.data


@dataclass(frozen=True)
class Batches(Dataset[list[Batch]]):
    """Indexed by step; gives a batch for each stream. Ranks share out the images of a step."""

    streams: Sequence[Stream]
    image_size: tuple[int, int]
    augment: Augment
    seed: int
    rank: int = 0
    world_size: int = 1
    with_origin: bool = False

    def __getitem__(self, step: int) -> list[Batch]:
        return [self._batch(domain, step) for domain in range(len(self.streams))]

    def _batch(self, domain: int, step: int) -> Batch:
        stream = self.streams[domain]
        labels = stream.data if isinstance(stream.data, LabelledSet) else None
        first = step * stream.batch_size
        images, boxes, labelled, originals, moves = [], [], [], [], []
        for draw in range(first + self.rank, first + stream.batch_size, self.world_size):
            epoch, position = divmod(draw, len(stream.images))
            index = _shuffled(len(stream.images), self.seed, domain, epoch)[position]
            original = as_tensor(read_image(stream.images.paths[index]))
            image, moved, move = self._augment(
                original,
                labels.boxes.in_image(index) if labels else Boxes.join([]),
                np.random.default_rng([self.seed, domain, draw, 1]),
            )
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
        return stack(images, self.image_size)._replace(
            targets=targets, origin=origin, regress=stream.regress, classify=stream.classify
        )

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
        image = scaled[:, top : top + self.image_size[0], left : left + self.image_size[1]]
        height, width = image.shape[1:]

        whole = replace(boxes, xyxy=boxes.xyxy * np.tile(scale, 2) - (left, top, left, top))
        boxes = replace(whole, xyxy=whole.xyxy.clip(0, (width, height, width, height)))
        visible = boxes.sides.prod(axis=1) / whole.sides.prod(axis=1)
        boxes = replace(boxes, crowd=boxes.crowd | (visible < MIN_VISIBLE))[visible > 0]
        move = np.array([[scale[1], -top], [scale[0], -left]])
        if self.augment.flip and rng.random() < 0.5:
            move[1] = -scale[0], width + left
            return image.flip(2), boxes.mirrored(width), move
        return image, boxes, move


@lru_cache(maxsize=64)
def _shuffled(count: int, seed: int, domain: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, domain, epoch, 2]).permutation(count)


def _pad(images: Sequence[Boxes], labelled: Sequence[bool]) -> Targets:
    shape = (len(images), max(1, *map(len, images)))
    boxes, labels = np.zeros((*shape, 4), np.float32), np.full(shape, -1, np.int64)
    crowd = np.zeros(shape, bool)
    for row, image in enumerate(images):
        used = row, slice(len(image))
        boxes[used], labels[used], crowd[used] = image.xyxy, image.label, image.crowd
    return Targets(*map(torch.from_numpy, (boxes, labels, crowd, np.array(labelled))))
