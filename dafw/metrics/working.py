"""A score threshold to work with, from detections on unlabelled images."""

import numpy as np

# Lower scores are so many that they would split among themselves.
FLOOR = 0.15
LOWEST = 0.25


def working_threshold(scores: np.ndarray) -> float:
    """The cut that best parts the scores into a low and a high group (Otsu 1979)."""
    scores = np.sort(scores[scores >= FLOOR])
    if len(scores) < 2:
        return 0.5
    below, sums = np.arange(1, len(scores)), scores.cumsum()[:-1]
    low, high = sums / below, (scores.sum() - sums) / below[::-1]
    cut = (below * below[::-1] * (high - low) ** 2).argmax()
    return round(max(float(low[cut] + high[cut]) / 2, LOWEST), 2)
