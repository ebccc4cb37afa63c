"""Pictures pieced together from cuttings, so that few pixels show many objects at many scales.

A cutting goes into a corner of the free space, and the two rectangles left over are filled alike.
"""

import math
from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from dafw.nn import Batch, Targets, Transform

from .specs import MosaicSpec

GREY = 114 / 255
AROUND_OBJECTS = 0.8  # the share of cuttings
#: No cutting is narrower than this, and none leaves a strip under twice as wide if it can help it.
NARROWEST = 32
#: A box is ignored if less than this share of it is left, or fewer pixels than these.
MIN_VISIBLE, MIN_AREA = 0.5, 25

type Labels = tuple[np.ndarray, np.ndarray, np.ndarray]  # boxes [N, 4], classes [N], crowd [N]


class Span(NamedTuple):
    """A cutting along one axis: from `start` to `stop` of the image, shown in `length` pixels."""

    start: int
    stop: int
    length: int


class Mosaic(Transform):
    def __init__(self, spec: MosaicSpec) -> None:
        super().__init__()
        self.spec = spec

    def forward(self, batches: Sequence[Batch]) -> Sequence[Batch]:
        return [self._batch(batch, Random(int(torch.randint(2**62, ())))) for batch in batches]

    def _batch(self, batch: Batch, rng: Random) -> Batch:
        count, side, device = len(batch.images), self.spec.size, batch.images.device
        nothing = torch.zeros(0, 4), torch.zeros(0).long(), torch.zeros(0).bool()
        given = Targets(*(t.cpu() for t in batch.targets or Targets.of([nothing] * count)))
        known = batch.notes.get("known_classes", torch.zeros(count, 0)).cpu()
        # Images share a picture only if the same is known of them.
        kinds = torch.cat([given.labelled[:, None], known], dim=1).tolist()
        images = [
            (image[:, :height, :width], tuple(part.numpy() for part in given.of_image(row)))
            for row, (image, (height, width)) in enumerate(zip(batch.images, batch.sizes.tolist()))
        ]
        zoom = self.spec.zoom if batch.role == "source" else self.spec.camera_zoom
        pictures = batch.images.new_full((count, side, side, 3), GREY).permute(0, 3, 1, 2)
        labels = [
            self._fill(picture, [i for i, other in zip(images, kinds) if other == kind], zoom, rng)
            for picture, kind in zip(pictures, kinds)
        ]
        targets = batch.targets and Targets.of(labels, given.labelled)
        sizes = torch.full_like(batch.sizes, side)
        return batch._replace(images=pictures, sizes=sizes, targets=targets).to(device)

    def _fill(
        self,
        picture: Tensor,
        images: Sequence[tuple[Tensor, Any]],
        zooms: Sequence[float],
        rng: Random,
    ) -> tuple[Tensor, Tensor, Tensor]:
        parts, free = [], [(0, 0, self.spec.size, self.spec.size)]
        while free:
            x, y, width, height = free.pop()
            if min(width, height) < NARROWEST:
                continue
            image, labels = rng.choice(images)
            zoom = math.exp(rng.uniform(*map(math.log, zooms)))
            stretch = self.spec.stretch ** rng.uniform(-0.5, 0.5)
            x1, y1, x2, y2 = _subject(image, labels, rng)
            across = self._span(x1, x2, image.shape[2], zoom * stretch, width, rng)
            down = self._span(y1, y2, image.shape[1], zoom / stretch, height, rng)
            cutting = image[None, :, down.start : down.stop, across.start : across.stop]
            w, h = across.length, down.length
            shown = F.interpolate(cutting, (h, w), mode="bilinear", antialias=True)[0]
            picture[:, y : y + h, x : x + w] = shown.clamp_(0, 1)
            parts.append(_moved(labels, across, down, x, y))
            if width - w < height - h:
                free += [(x + w, y, width - w, h), (x, y + h, width, height - h)]
            else:
                free += [(x + w, y, width - w, height), (x, y + h, w, height - h)]
        boxes, classes, crowd = (torch.from_numpy(np.concatenate(part)) for part in zip(*parts))
        return boxes, classes, crowd

    def _span(
        self, first: float, last: float, whole: int, zoom: float, room: int, rng: Random
    ) -> Span:
        """Somewhere around the subject, which reaches from `first` to `last`."""
        subject, most = (last - first) * zoom, max(round(whole * zoom), 1)
        wanted = min(round(max(rng.uniform(1 / 3, 1) * self.spec.size, 1.5 * subject)), most)
        length = min(room, most) if room - wanted < 2 * NARROWEST else wanted
        taken = min(max(round(length / zoom), 1), whole)
        play = max(taken - (last - first), 0)
        start = (first + last - taken) / 2 + rng.uniform(-0.5, 0.5) * play
        start = min(max(round(start), 0), whole - taken)
        return Span(start, start + taken, length)


def _subject(image: Tensor, labels: Labels, rng: Random) -> list[float]:
    """An object's box, with every class in the image as likely; or else any point."""
    boxes, classes, crowd = labels
    if crowd.all() or rng.random() >= AROUND_OBJECTS:
        return [rng.uniform(0, image.shape[2]), rng.uniform(0, image.shape[1])] * 2
    chosen = rng.choice(np.unique(classes[~crowd]).tolist())
    return rng.choice(boxes[~crowd & (classes == chosen)].tolist())


def _moved(labels: Labels, across: Span, down: Span, x: int, y: int) -> Labels:
    boxes, classes, crowd = labels
    start, stop, length = np.array([across, down] * 2, np.float32).T
    whole = (boxes - start) * length / (stop - start)
    boxes = whole.clip(0, length)
    before, after = ((b[:, 2:] - b[:, :2]).prod(1) for b in (whole, boxes))
    crowd = crowd | (after < MIN_VISIBLE * before) | (after < MIN_AREA)
    shown = after > 0
    return boxes[shown] + np.array([x, y, x, y], np.float32), classes[shown], crowd[shown]
