"""Thresholds from the scores themselves.

If a detection with score s were right with probability s, a class would have Σs objects. In a new
domain, and after a short run, a detector is too timid for that. So scores are first stretched until
the camera's best reach 1, and a class's Σ√s best detections become labels.
"""

from dataclasses import dataclass, replace

import numpy as np

from dafw.nn import Boxes, PseudoLabeler

# The many faint detections would add up to objects that are not there.
FAINT = 0.2
LEAST_SURE = 0.25
# A box that lies this far inside a better one of its class shows a part of the same object.
NESTED_SHARE = 0.8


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
        thresholds = np.zeros(detections.label.max() + 1)
        detections = _whole_objects(detections[detections.score >= self.ignore_share * FAINT * sure])
        chances = np.minimum(detections.score / sure, 1)
        for label in np.unique(detections.label):
            thresholds[label] = _threshold(chances[detections.label == label])
        needed = thresholds[detections.label]
        return replace(detections, crowd=chances < needed)[chances >= self.ignore_share * needed]


def _whole_objects(detections: Boxes) -> Boxes:
    ordered, kept = detections.sorted(), []
    for image in np.unique(ordered.image):
        own = ordered.in_image(image)
        inside = own.overlaps(replace(own, crowd=np.ones(len(own), bool))) > NESTED_SHARE
        kept.append(own[~(inside & (own.score > own.score[:, None])).any(1)])
    return Boxes.join(kept)


def _threshold(chances: np.ndarray) -> float:
    likely = np.sort(chances[chances >= FAINT])[::-1]
    objects = round(np.sqrt(likely).sum())
    return float(likely[objects - 1]) if objects else 1
