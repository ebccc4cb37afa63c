"""How much a difference in AP50 depends on which images were tested: a paired bootstrap.

Neighbouring frames show the same objects, so whole stretches of a video are drawn.
"""

import math
from collections.abc import Sequence

import numpy as np

from dafw.data.sets import ImageSet
from dafw.data.spacing import time_order
from dafw.metrics.matching import Matches, Method
from dafw.metrics.scoring import class_aps

RESAMPLES, AT_ONCE = 1000, 50
#: With fewer, no interval is given. More would only cost time.
MIN_STRETCHES, MAX_STRETCHES = 5, 200
#: Lone pictures go in runs too, in case they are frames after all; but in at least so many.
LONE_RUNS = 20
CONFIDENCE = 0.95


def stretches(images: ImageSet) -> np.ndarray:
    """[N] the stretch of each image, from 0. Of n frames in clips, a stretch has about √n."""
    length = math.sqrt((images.clips >= 0).sum())
    order = time_order(images)
    _, starts = np.unique(images.clips[order], return_index=True)
    numbers, count = np.zeros(len(images), np.int64), 0
    for rows in np.split(order, starts[1:]):
        if images.clips[rows[0]] >= 0:
            pieces = max(round(len(rows) / length), 1)
        else:
            pieces = min(max(LONE_RUNS, math.isqrt(len(rows))), len(rows))
        numbers[rows] = count + np.arange(len(rows)) * pieces // len(rows)
        count += pieces
    return numbers * min(count, MAX_STRETCHES) // count


def resample(matches: Matches, method: Method, groups: np.ndarray) -> np.ndarray:
    """[RESAMPLES] AP50 on stretches drawn with replacement. Every model gets the same draws."""
    count = int(groups.max()) + 1
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    batches = np.split(draws.astype(float), RESAMPLES // AT_ONCE)
    aps = np.concatenate([class_aps(matches, method, groups, weights) for weights in batches])
    return np.nansum(aps, axis=1) / np.isfinite(aps).sum(axis=1).clip(min=1)


def interval(differences: Sequence[np.ndarray], count: int) -> tuple[float, float] | None:
    """For the mean over seeds of the `differences` between two `resample`s of `count` stretches.

    Seeds are drawn with replacement as well. Plain percentiles are too narrow for few stretches,
    so they move out as Student's t does from the normal distribution.
    """
    from scipy.special import ndtr, stdtrit  # slow to import

    if count < MIN_STRETCHES:
        return None
    table = np.array(differences)  # [seeds, RESAMPLES]
    seeds = np.random.default_rng(0).integers(len(table), size=(len(table), RESAMPLES))
    means = table[seeds, np.arange(RESAMPLES)].mean(axis=0)
    tail = ndtr(math.sqrt(count / (count - 1)) * stdtrit(count - 1, (1 - CONFIDENCE) / 2))
    low, high = np.quantile(means, (tail, 1 - tail))
    return float(low), float(high)
