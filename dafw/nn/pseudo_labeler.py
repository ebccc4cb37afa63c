"""A pseudo-labeler turns a model's detections on a target into labels to train on."""

from abc import ABC, abstractmethod

from dafw.data.sets import Boxes

__all__ = ["Boxes", "PseudoLabeler"]


class PseudoLabeler(ABC):
    @abstractmethod
    def select(self, detections: Boxes) -> Boxes:
        """The labels for one round, from all detections on one target's training images.

        A box marked `crowd` is ignored in training. An image left without a label is not taken
        for background: it adds no detection loss.
        """
