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
# A box shows a part of an object if this share of it lies inside a better box of its class,
PART_SHARE = 0.85
# and a group of objects if it holds this share of a better box.
GROUP_SHARE = 0.6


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
        detections = _single_objects(
            detections[detections.score >= self.ignore_share * FAINT * sure]
        )
        chances = np.minimum(detections.score / sure, 1)
        for label in np.unique(detections.label):
            thresholds[label] = _threshold(chances[detections.label == label])
        needed = thresholds[detections.label]
        return replace(detections, crowd=chances < needed)[chances >= self.ignore_share * needed]


def _single_objects(detections: Boxes) -> Boxes:
    ranked, kept = detections[np.lexsort((-detections.score, detections.image))], []
    for image in np.unique(ranked.image):
        own = ranked.in_image(image)
        keep = np.ones(len(own), bool)
        inside = own.overlaps(replace(own, crowd=keep))  # the share of each row in each column
        for row, clashes in enumerate(np.triu((inside.T > PART_SHARE) | (inside > GROUP_SHARE), 1)):
            keep &= ~(clashes & keep[row])
        kept.append(own[keep])
    return Boxes.join(kept)


def _threshold(chances: np.ndarray) -> float:
    likely = np.sort(chances[chances >= FAINT])[::-1]
    objects = round(np.sqrt(likely).sum())
    return float(likely[objects - 1]) if objects else 1
