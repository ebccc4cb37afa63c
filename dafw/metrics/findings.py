"""What the report tells of one model on one test set, beyond its AP."""

from collections import Counter

import numpy as np
from pydantic import BaseModel

from dafw.data.boxes import Boxes
from dafw.data.sets import LabelledSet
from dafw.files import digest
from dafw.metrics import bootstrap, thresholds
from dafw.metrics.matching import Matches, Method
from dafw.metrics.scoring import ap50_by_size

COMMONEST = 12


class Findings(BaseModel):
    #: At the threshold: `precision`, `recall`, `f1` and `false_alarms_per_frame`.
    rates: dict[str, float]
    best_f1: float  # at the threshold that these labels would choose
    precision: list[float]  # at `thresholds.CURVE_RECALLS`
    class_precision: dict[str, list[float]]
    by_size: dict[str, float]
    confusions: list[tuple[str | None, str | None, int]]  # true class, class given, count
    stretches: int
    draws: str  # equal for two models whose `resampled` are pairs
    resampled: list[float]


def examine(
    truth: LabelledSet, detections: Boxes, matches: Matches, threshold: float, method: Method
) -> Findings:
    def name(label: int | None) -> str | None:
        return None if label is None else truth.classes[label].name

    kept, known = matches.above(threshold), np.flatnonzero(~truth.unlabelled)
    alarms = round(float((~kept.right).sum() / len(known)), 6)
    groups = np.zeros(len(truth.images), np.int64)
    groups[known] = bootstrap.stretches(truth.images.take(known))
    mistakes = thresholds.confusions(kept).most_common(COMMONEST)
    return Findings(
        rates=thresholds.rates(matches, threshold) | {"false_alarms_per_frame": alarms},
        best_f1=thresholds.rates(matches, thresholds.best_threshold(matches))["f1"],
        precision=thresholds.precision_curve(matches),
        class_precision={
            truth.classes[label].name: thresholds.precision_curve(matches, label)
            for label, _ in Counter(matches.objects.label.tolist()).most_common(COMMONEST)
        },
        by_size=ap50_by_size(truth, detections),
        confusions=[(name(true), name(given), count) for (true, given), count in mistakes],
        stretches=int(groups.max()) + 1,
        draws=digest(truth.digest, groups.tolist(), method),
        resampled=bootstrap.resample(matches, method, groups).round(4).tolist(),
    )
