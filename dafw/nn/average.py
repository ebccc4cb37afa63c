"""A moving average of a detector's weights, as a teacher."""

import copy

import torch
from torch import nn

from dafw.nn.batch import Batch
from dafw.nn.detector import Detector, Pass


class MovingAverage(nn.Module):
    """average ← momentum · average + (1 − momentum) · student, at each `update`."""

    def __init__(self, student: Detector, momentum: float) -> None:
        super().__init__()
        self.momentum = momentum
        frozen = {id(p): p for p in student.parameters() if not p.requires_grad}  # shared
        self.detector = copy.deepcopy(student, frozen).requires_grad_(False).eval()

    def open(self, batch: Batch) -> Pass:
        """Its weights take no gradient, so the pass builds no graph."""
        return self.detector.eval().open(batch)

    @torch.no_grad()
    def update(self, student: Detector) -> None:
        pairs = zip(self.detector.parameters(), student.parameters())
        averages, currents = zip(*((a, c) for a, c in pairs if c.requires_grad))
        torch._foreach_lerp_(averages, currents, 1 - self.momentum)
        for theirs, ours in zip(self.detector.buffers(), student.buffers()):
            theirs.copy_(ours)

    def copy_to(self, student: Detector) -> None:
        student.load_state_dict(self.detector.state_dict())
