"""How a detector does at one score threshold. All classes count together, at an IoU of 0.5."""

from collections import Counter
from dataclasses import replace

import numpy as np

from dafw.metrics.matching import IOU, Matches

CURVE_RECALLS = np.linspace(0, 1, 51)


def best_threshold(matches: Matches) -> float | None:
    """The lowest score to keep for the highest F1. None if there is no detection."""
    scores = matches.found.score
    if not len(scores):
        return None
    f1 = 2 * matches.right.cumsum() / (np.arange(1, len(scores) + 1) + len(matches.objects))
    last_of_its_score = np.append(scores[1:] < scores[:-1], True)
    return float(scores[np.where(last_of_its_score, f1, -1).argmax()])


def rates(matches: Matches, threshold: float | None) -> dict[str, float]:
    kept = matches if threshold is None else matches.above(threshold)
    hits, found, objects = int(kept.right.sum()), len(kept.found), len(kept.objects)
    return {
        "precision": round(hits / max(found, 1), 6),
        "recall": round(hits / objects, 6),
        "f1": round(2 * hits / (found + objects), 6),
    }


def precision_curve(matches: Matches, label: int | None = None) -> list[float]:
    """The best precision from each of `CURVE_RECALLS` on, as far as they are reached."""
    right, objects = matches.right, len(matches.objects)
    if label is not None:
        right, objects = right[matches.found.label == label], (matches.objects.label == label).sum()
    precision = right.cumsum() / np.arange(1, len(right) + 1)
    reached = (right.cumsum() / objects).searchsorted(CURVE_RECALLS)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return envelope[reached[reached < len(right)]].round(3).tolist()


def confusions(matches: Matches) -> Counter[tuple[int | None, int | None]]:
    """The mistakes, by the true class and the class given. None stands for no box.

    A false alarm on a missed object of another class is one mistake, and not two.
    """
    alarms, missed = matches.found[~matches.right].ranked(), matches.missed.sorted()
    counts: Counter[tuple[int | None, int | None]] = Counter()
    for image in np.union1d(alarms.image, missed.image):
        ours, theirs = alarms.in_image(image), missed.in_image(image)
        iou = replace(ours, label=ours.label * 0).overlaps(replace(theirs, label=theirs.label * 0))
        iou *= ours.label[:, None] != theirs.label
        free = np.ones(len(theirs), bool)
        for given, overlaps in zip(ours.label.tolist(), iou):
            true = None
            if (fits := overlaps * free).max(initial=0) >= IOU:
                true, free[fits.argmax()] = int(theirs.label[fits.argmax()]), False
            counts[true, given] += 1
        counts.update((true, None) for true in theirs.label[free].tolist())
    return counts
