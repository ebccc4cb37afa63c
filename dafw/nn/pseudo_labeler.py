"""A pseudo-labeler turns a model's detections on a target into labels to train on."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from dafw.data.boxes import Boxes
from dafw.nn.detector import Detector, Pass

__all__ = ["Boxes", "OnlineLabeler", "PseudoLabeler"]


class PseudoLabeler(ABC):
    @abstractmethod
    def select(self, detections: Boxes) -> Boxes:
        """The labels for one round, from all detections on one target's training images.

        A box marked `crowd` is ignored in training. An image left without a label is not taken
        for background: it adds no detection loss.
        """


class OnlineLabeler(nn.Module, ABC):
    """Takes part in every step of a round. What it learns must be in its `state_dict`."""

    def __init__(self) -> None:
        super().__init__()
        #: Values to plot for the batch of the last `losses` call, such as a count of labels.
        self.readings: dict[str, Tensor | float] = {}

    @abstractmethod
    def losses(self, student: Detector, plain: Pass) -> dict[str, Tensor]:
        """One domain's detection losses. A target's batch has no `targets`.

        `plain` is the student's pass over the batch as loaded, which aligners read too.
        """

    def update(self, student: Detector) -> None:
        """Called after each step."""

    def finish(self, student: Detector) -> None:
        """Called after the last step, to leave the round's result in `student`."""
