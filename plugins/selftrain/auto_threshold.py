"""Thresholds from the scores themselves.

A detection with score s is right with a probability of about s, so a class has about Σs objects.
That many of its best detections become labels. A short run scores everything too low, so scores
are first stretched until the camera's best reach 1.
"""

from dataclasses import dataclass, replace

import numpy as np

from dafw.nn import Boxes, PseudoLabeler, greedy

# The many faint detections would add up to objects that are not there.
FAINT = 0.2
LEAST_SURE = 0.25
# A box may show only a part of an object if this share of it lies inside a better box,
PART_SHARE = 0.85
# or a group of objects if it holds this share of a better box.
GROUP_SHARE = 0.6


@dataclass(frozen=True)
class AutoThreshold(PseudoLabeler):
    ignore_share: float

    def select(self, detections: Boxes) -> Boxes:
        if not len(detections):
            return detections
        ranked = detections.ranked()
        best_of_image = ranked.score[np.unique(ranked.image, return_index=True)[1]]
        # Where few frames or none show an object, the usual best is a mistake.
        sure = max(np.quantile(best_of_image, 0.9), 0.6 * best_of_image.max(), LEAST_SURE)
        ranked = ranked[ranked.score >= self.ignore_share * FAINT * sure]
        chances, single = np.minimum(ranked.score / sure, 1), single_objects(ranked)
        needed = np.ones(len(ranked))
        for label in np.unique(ranked.label):
            own = ranked.label == label
            needed[own] = _threshold(chances[own & single])
        doubtful = (chances < needed) | ~single
        return replace(ranked, crowd=doubtful)[chances >= self.ignore_share * needed]


def single_objects(ranked: Boxes) -> np.ndarray:
    """False for a box inside or around a better one of its class."""
    single = [np.zeros(0, bool)]
    for image in np.unique(ranked.image):
        own = ranked.in_image(image)
        # The share of each row's box that lies in each column's.
        inside = own.overlaps(replace(own, crowd=np.ones(len(own), bool)))
        single.append(greedy((inside.T > PART_SHARE) | (inside > GROUP_SHARE)))
    return np.concatenate(single)


def _threshold(chances: np.ndarray) -> float:
    likely = np.sort(chances[chances >= FAINT])[::-1]
    objects = round(likely.sum())
    return float(likely[objects - 1]) if objects else 1
