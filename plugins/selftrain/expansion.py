"""Cross-depiction expansion (Cai et al. 2015).

With s₁ an image's best score, and s₂ the best of any other class, its best box becomes a label if
s₁ > a threshold and s₁ − s₂ > a margin. Scores are compared as log odds, which for DPM are the
SVM's own.
"""

from dataclasses import dataclass, replace

import numpy as np

from dafw.nn import Boxes, PseudoLabeler


@dataclass(frozen=True)
class Expansion(PseudoLabeler):
    min_score: float
    margin: float

    def select(self, detections: Boxes) -> Boxes:
        ranked = detections.ranked()
        _, firsts, image = np.unique(ranked.image, return_index=True, return_inverse=True)
        scores = ranked.score.clip(1e-6, 1 - 1e-6)
        odds = np.log(scores / (1 - scores))
        same_class = ranked.label == ranked.label[firsts][image]
        rival = np.full(len(firsts), -np.inf)
        np.maximum.at(rival, image[~same_class], odds[~same_class])
        chosen = (scores[firsts] > self.min_score) & (odds[firsts] - rival > self.margin)
        # The image may hold more objects of its class, which must not count as background.
        kept = chosen[image] & same_class & (scores > self.min_score)
        return replace(ranked, crowd=np.arange(len(ranked)) != firsts[image])[kept]
