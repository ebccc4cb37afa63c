"""Thresholds from the scores themselves.

A detection with score s is right with a probability of about s, so a class has about Σs objects.
That many of its best detections become labels. A short run scores everything too low, so scores
are first stretched until the camera's best reach 1.
"""

from dataclasses import dataclass, replace

import numpy as np

from dafw.nn import Boxes, PseudoLabeler

# The many faint detections would add up to objects that are not there.
FAINT = 0.2
LEAST_SURE = 0.25


@dataclass(frozen=True)
class AutoThreshold(PseudoLabeler):
    ignore_share: float

    def select(self, detections: Boxes) -> Boxes:
        if not len(detections):
            return detections
        best_of_image = np.zeros(detections.image.max() + 1)
        np.maximum.at(best_of_image, detections.image, detections.score)
        usual_best = np.quantile(best_of_image[best_of_image > 0], 0.9)
        # Where few frames or none show an object, the usual best is a mistake.
        sure = max(usual_best, 0.6 * best_of_image.max(), LEAST_SURE)
        chances = np.minimum(detections.score / sure, 1)
        thresholds = np.zeros(detections.label.max() + 1)
        for label in np.unique(detections.label):
            thresholds[label] = _threshold(chances[detections.label == label])
        needed = thresholds[detections.label]
        return replace(detections, crowd=chances < needed)[chances >= self.ignore_share * needed]


def _threshold(chances: np.ndarray) -> float:
    likely = np.sort(chances[chances >= FAINT])[::-1]
    objects = round(likely.sum())
    return float(likely[objects - 1]) if objects else 1
