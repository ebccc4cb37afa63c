"""The mean teacher of Adaptive Teacher (Li et al. 2022) and ALDI++ (Kay et al. 2024).

teacher ← momentum · teacher + (1 − momentum) · student, after each step
L = L_det(strong source) + Σ over targets of L(student on strong view, teacher on weak view)
"""

import torch
from torch import Tensor

from dafw.nn import Batch, Detector, MovingAverage, OnlineLabeler, Pass, Targets

from .specs import MeanTeacherSpec
from .strong_view import StrongView


class MeanTeacher(OnlineLabeler):
    def __init__(self, spec: MeanTeacherSpec, student: Detector, steps: int) -> None:
        super().__init__()
        self.spec = spec
        momentum = max(1 - 6 / steps, 0) if spec.momentum is None else spec.momentum
        self.teacher = MovingAverage(student, momentum)
        self.strong_view = StrongView()
        self._seen: list[Pass] = []  # the teacher's passes of this step

    def label(self, student: Detector, batch: Batch) -> Batch:
        if not self.spec.target_weight:
            return batch
        self._seen.append(pass_ := self.teacher.open(batch))
        images = []
        for boxes, scores, labels in pass_.detections():
            kept = (scores >= self.spec.threshold) & (boxes[:, 2:] > boxes[:, :2]).all(1)
            images.append((boxes[kept], labels[kept], torch.zeros_like(kept)[kept]))
        targets = Targets.of(images)
        if self.spec.labels == "hard":
            # Soft scores are safe to learn from even where the teacher is sure of nothing.
            targets = targets._replace(labelled=(targets.labels >= 0).any(1))
        return batch._replace(targets=targets)

    def losses(self, student: Detector, plain: Pass) -> dict[str, Tensor]:
        spec, weak = self.spec, plain.batch
        self.readings = {}
        if weak.targets is None:
            return {}
        truly_labelled = weak.role != "target"
        images = self.strong_view(weak.images, "erase" if truly_labelled else spec.target_masking)
        strong = student.open(weak._replace(images=images, encoded=None))
        if truly_labelled:
            weak_losses = plain.losses() if spec.weak_source else {}
            return strong.losses() | {f"weak_{name}": loss for name, loss in weak_losses.items()}
        self.readings["labels_per_image"] = (weak.targets.labels >= 0).sum() / len(images)
        return (
            strong.distil(self._teachers_pass(weak)) if spec.labels == "soft" else strong.losses()
        )

    def update(self, student: Detector) -> None:
        self.teacher.update(student)
        self._seen.clear()

    def finish(self, student: Detector) -> None:
        self.teacher.copy_to(student)

    def _teachers_pass(self, weak: Batch) -> Pass:
        """The one that labelled the batch, unless a transform has changed the images since."""
        same = (pass_ for pass_ in self._seen if pass_.batch.images is weak.images)
        return next(same, None) or self.teacher.open(weak._replace(targets=None))
