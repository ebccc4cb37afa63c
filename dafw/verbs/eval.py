"""`dafw eval`."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dafw.config.data import DataRef
from dafw.data.classes import rename
from dafw.data.loading import load_labelled
from dafw.data.predictions import read_predictions
from dafw.errors import UserError, suggest
from dafw.metrics import scoring, thresholds
from dafw.metrics.matching import Method, match

log = logging.getLogger("dafw")
#: Boxes meet the objects of other images about this well by chance.
CHANCE_AP50 = 0.05


def eval(
    *,
    truth: str | Path,
    predictions: str | Path,
    split: str | None = None,
    classes: Mapping[str, str | None] | None = None,
    ap_method: Method = "coco",
) -> dict[str, Any]:
    """`ap50` and `ap` from 0 to 1, in all and under `classes`. Needs no image files.

    Also the `threshold` of the best F1, and `precision`, `recall` and `f1` at it.
    """
    if ap_method not in scoring.RECALLS:
        raise UserError(f"'{ap_method}' is no kind of AP. {suggest(ap_method, scoring.RECALLS)}")
    ref, rules = DataRef(path=Path(truth), split=split), classes or {}
    data = load_labelled(ref, "test", None, need_pixels=False, warn=True)
    kept, boxes = rename(data.classes, data.boxes, rules)
    renamed = replace(data, classes=kept, boxes=boxes)
    if boxes.crowd.all():
        raise UserError(f"{truth}: has no objects left once the classes are dropped.")
    found = read_predictions(Path(predictions), renamed, data.classes, rules, all_rules_apply=True)
    scores, matches = scoring.score(renamed, found, ap_method), match(renamed, found, ap_method)
    if len(found) and scores["ap50"] < CHANCE_AP50:
        log.warning(
            f"{predictions}: hardly any box meets an object of {truth}. Unless the model fails "
            "altogether, these are predictions for other images, such as another camera's frames "
            "with the same names."
        )
    threshold = thresholds.best_threshold(matches)
    return scores | {"threshold": threshold} | thresholds.rates(matches, threshold)
