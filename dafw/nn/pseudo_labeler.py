"""A pseudo-labeler makes labels to train on from a target's images and a teacher."""

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor, nn

from dafw.data.boxes import Boxes
from dafw.data.sets import ImageSet
from dafw.nn.batch import Batch
from dafw.nn.detector import Detector, Pass
from dafw.plugin import View


class Detect(Protocol):
    """A teacher. Its boxes are sorted by image, and lie in each image's own pixels."""

    #: What it fits images to. None for a file of detections, which can only be called.
    image_size: tuple[int, int] | None

    def __call__(self, images: ImageSet, view: View | None = None) -> Boxes:
        """Without a `view`, merged over the spec's `views`."""

    def in_pixels(self, images: Sequence[Tensor], view: View) -> Boxes:
        """In any pictures, as bytes [3, H, W]."""

    def scale(self, size: Sequence[int]) -> float:
        """The factor by which it resizes an image of this height and width."""


class PseudoLabeler:
    """Give it `select`, or `label` if it needs more than the detections."""

    def label(self, images: ImageSet, detect: Detect) -> Boxes:
        """The labels of one target's training images, for one round.

        A box marked `crowd` is ignored in training. An image left without a label is not taken
        for background: it adds no detection loss.
        """
        return self.select(detect(images))

    def select(self, detections: Boxes) -> Boxes:
        """The labels, from all detections."""
        raise NotImplementedError


class OnlineLabeler(nn.Module):
    """Takes part in every step of a round. Its own parameters train, but are not in the result."""

    def __init__(self) -> None:
        super().__init__()
        #: Values to plot for the batch of the last call, such as a count of labels.
        self.readings: dict[str, Tensor | float] = {}

    def label(self, student: Detector, batch: Batch) -> Batch:
        """A target's batch with `targets`, which transforms and aligners then see."""
        return batch

    def losses(self, student: Detector, plain: Pass) -> dict[str, Tensor]:
        """One batch's detection losses. `plain` is the student's pass, which aligners read too."""
        return {} if plain.batch.targets is None else plain.losses()

    def update(self, student: Detector) -> None:
        """Called after each step."""

    def finish(self, student: Detector) -> None:
        """Called after the last step, to leave the round's result in `student`."""
