"""The mean teacher of Adaptive Teacher (Li et al. 2022) and ALDI++ (Kay et al. 2024).

teacher ← momentum · teacher + (1 − momentum) · student, after each step
L = L_det(strong source) + Σ over targets of L(student on strong view, teacher on weak view)
"""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from dafw.nn import Detections, Detector, OnlineLabeler, Pass, Targets

from .specs import MeanTeacherSpec
from .strong_view import StrongView


class MeanTeacher(OnlineLabeler):
    def __init__(self, spec: MeanTeacherSpec, student: Detector, steps: int) -> None:
        super().__init__()
        self.spec = spec
        self.momentum = max(1 - 6 / steps, 0) if spec.momentum is None else spec.momentum
        self.teacher = copy.deepcopy(student).requires_grad_(False).eval()
        self.strong_view = StrongView()

    def losses(self, student: Detector, plain: Pass) -> dict[str, Tensor]:
        spec, weak = self.spec, plain.batch
        is_source = weak.targets is not None
        self.readings = {}
        if not is_source and not spec.target_weight:
            return {}
        images = self.strong_view(weak.images, "erase" if is_source else spec.target_masking)
        strong = weak._replace(images=images, encoded=None)
        if is_source:
            weak_losses = plain.losses() if spec.weak_source else {}
            return student.open(strong).losses() | {f"weak_{k}": v for k, v in weak_losses.items()}

        teacher = self.teacher.open(weak)  # its weights take no gradient, so it builds no graph
        targets = _as_targets(teacher.detections(), spec.threshold)
        self.readings["labels_per_image"] = (targets.labels >= 0).sum() / len(images)
        if spec.labels == "soft":
            # Soft scores are safe to learn from even where the teacher is sure of nothing.
            everywhere = targets._replace(labelled=torch.ones_like(targets.labelled))
            return student.open(strong._replace(targets=everywhere)).distil(teacher)
        return student.open(strong._replace(targets=targets)).losses()

    @torch.no_grad()
    def update(self, student: Detector) -> None:
        for average, current in zip(self.teacher.parameters(), student.parameters()):
            if current.requires_grad:
                average.lerp_(current, 1 - self.momentum)
        for theirs, ours in zip(self.teacher.buffers(), student.buffers()):
            theirs.copy_(ours)

    def finish(self, student: Detector) -> None:
        student.load_state_dict(self.teacher.state_dict())


def _as_targets(found: Sequence[Detections], threshold: float) -> Targets:
    kept = [(d.scores >= threshold) & (d.boxes[:, 2:] > d.boxes[:, :2]).all(1) for d in found]
    boxes = pad_sequence([d.boxes[keep] for d, keep in zip(found, kept)], batch_first=True)
    labels = pad_sequence([d.labels[keep] for d, keep in zip(found, kept)], True, -1)
    boxes, labels = F.pad(boxes, (0, 0, 0, 1)), F.pad(labels, (0, 1), value=-1)  # at least one
    return Targets(boxes, labels, torch.zeros_like(labels, dtype=torch.bool), (labels >= 0).any(1))
