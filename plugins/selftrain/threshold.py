"""One round of Algorithm 1 in Pasqualino et al. 2022: labels = {detections with score ≥ t}."""

from dataclasses import dataclass, replace

from dafw.nn import Boxes, PseudoLabeler


@dataclass(frozen=True)
class Threshold(PseudoLabeler):
    threshold: float
    ignore_above: float | None

    def select(self, detections: Boxes) -> Boxes:
        floor = self.threshold if self.ignore_above is None else self.ignore_above
        kept = detections[detections.score >= min(floor, self.threshold)]
        return replace(kept, crowd=kept.crowd | (kept.score < self.threshold))
