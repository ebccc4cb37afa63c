"""Labelers in a row: each takes the labels of the one before for its detections."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from dafw.nn import Boxes, Detect, ImageSet, PseudoLabeler
from dafw.plugin import View


@dataclass(frozen=True)
class Chain(PseudoLabeler):
    labelers: Sequence[PseudoLabeler]

    def label(self, images: ImageSet, detect: Detect) -> Boxes:
        for labeler in self.labelers[:-1]:
            detect = _Through(labeler, detect)
        return self.labelers[-1].label(images, detect)


class _Through:
    def __init__(self, labeler: PseudoLabeler, detect: Detect) -> None:
        self.labeler, self.detect, self.image_size = labeler, detect, detect.image_size

    def __call__(self, images: ImageSet, view: View | None = None) -> Boxes:
        if view:
            return self.detect(images, view)
        return self.labeler.label(images, self.detect).sorted()

    def in_pixels(self, images: Sequence[Tensor], view: View) -> Boxes:
        return self.detect.in_pixels(images, view)

    def scale(self, size: Sequence[int]) -> float:
        return self.detect.scale(size)
