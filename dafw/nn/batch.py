"""What goes into a detector and what comes out. Boxes are x1, y1, x2, y2 in the batch's pixels."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

type Role = Literal["source", "target", "labelled"]


class Targets(NamedTuple):
    """The labels of a batch, padded to the same number of boxes M (at least 1) in each image."""

    boxes: Tensor  # [B, M, 4]
    labels: Tensor  # [B, M] class index, or -1 for padding
    crowd: Tensor  # [B, M] regions that are neither objects nor background
    labelled: Tensor  # [B] false where an image's objects are unknown: it must add no loss

    @classmethod
    def of(
        cls, images: Sequence[tuple[Tensor, Tensor, Tensor]], labelled: Tensor | None = None
    ) -> Targets:
        """From each image's boxes [N, 4], labels [N] and crowd flags [N]."""
        boxes, labels, crowd = zip(*images)
        count = max(1, *map(len, labels))

        def padded(parts: Sequence[Tensor], value: int) -> Tensor:
            whole = parts[0].new_full((len(parts), count, *parts[0].shape[1:]), value)
            for row, part in zip(whole, parts):
                row[: len(part)] = part
            return whole

        if labelled is None:
            labelled = crowd[0].new_ones(len(images))
        return cls(padded(boxes, 0), padded(labels, -1), padded(crowd, 0), labelled)

    def of_image(self, row: int) -> tuple[Tensor, Tensor, Tensor]:
        """One image's boxes, labels and crowd flags, without the padding."""
        used = self.labels[row] >= 0
        return self.boxes[row, used], self.labels[row, used], self.crowd[row, used]


class Encoded(NamedTuple):
    """What a detector's frozen encoder makes of a batch. It is stored as float16."""

    grid: Tensor  # [B, C, H / stride, W / stride]
    summary: Tensor  # [B, D] of the whole image


class Origin(NamedTuple):
    """Where an augmented batch came from, so that cached features can be moved along with it."""

    images: Tensor  # [B, 3, H, W] bytes, before augmentation
    moves: Tensor  # [B, 2, 2] for y and for x, the factor and the shift that the pixels took


class Batch(NamedTuple):
    """Images of one domain, each in the top left corner of an equal canvas."""

    images: Tensor  # [B, 3, H, W] RGB from 0 to 1; H and W are multiples of 32
    sizes: Tensor  # [B, 2] height and width of each image within the canvas
    targets: Targets | None = None
    #: A frozen encoder's features of `images`. Whoever changes the images must set this to None.
    encoded: Encoded | None = None
    #: False if the targets' boxes are too rough to learn positions from.
    regress: bool = True
    origin: Origin | None = None
    #: A source's labels are true; a target has none or pseudo-labels; `labelled` frames are a
    #: camera's own, with true labels.
    role: Role = "source"
    #: What methods tell the detector of this batch. `DetectorSpec.reads_notes` lists them.
    notes: Mapping[str, Any] = {}

    def mask(self, features: Tensor) -> Tensor:
        """[B, 1, H, W]: true where a map of the canvas shows the image and not its padding."""
        rows, columns = (
            torch.arange(cells, device=self.sizes.device) * pixels < size[:, None] * cells
            for cells, pixels, size in zip(features.shape[2:], self.images.shape[2:], self.sizes.T)
        )
        return rows[:, None, :, None] & columns[:, None, None, :]

    def to(self, device: torch.device) -> Batch:
        """On `device`. Loaders send pixels as bytes, which are scaled here, after the copy."""
        images = self.images.to(device, non_blocking=True)
        images = images / 255 if images.dtype == torch.uint8 else images
        targets = self.targets and Targets(*(t.to(device, non_blocking=True) for t in self.targets))
        sizes = self.sizes.to(device, non_blocking=True)
        notes = {k: v.to(device) if isinstance(v, Tensor) else v for k, v in self.notes.items()}
        return self._replace(images=images, sizes=sizes, targets=targets, notes=notes)

    def noting(self, **notes: Any) -> Batch:
        return self._replace(notes={**self.notes, **notes})


class Example(NamedTuple):
    """One labelled image, for a detector that fits itself."""

    image: Tensor  # [3, H, W] RGB from 0 to 1, scaled to fit `data.image_size`
    boxes: Tensor  # [N, 4]
    labels: Tensor  # [N] class index
    crowd: Tensor  # [N] regions that are neither objects nor background


class Detections(NamedTuple):
    """What was found in one image, best first."""

    boxes: Tensor  # [N, 4]
    scores: Tensor  # [N]
    labels: Tensor  # [N] class index
