"""`dafw eval`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dafw.config.data import DataRef
from dafw.data.classes import rename
from dafw.data.loading import load_labelled
from dafw.data.predictions import read_predictions
from dafw.errors import UserError
from dafw.metrics import scoring


def eval(
    *,
    truth: str | Path,
    predictions: str | Path,
    split: str | None = None,
    classes: Mapping[str, str | None] | None = None,
) -> dict[str, Any]:
    """`{"ap50", "ap", "classes": {name: {"ap50", "ap"}}}`, from 0 to 1. Needs no image files."""
    ref = DataRef(path=Path(truth), split=split)
    data = load_labelled(ref, "test", None, need_pixels=False, warn=True)
    kept, boxes = rename(data.classes, data.boxes, classes or {})
    renamed = replace(data, classes=kept, boxes=boxes)
    if boxes.crowd.all():
        raise UserError(f"{truth}: has no objects left once the classes are dropped.")
    detections = read_predictions(Path(predictions), renamed, data.classes, classes or {})
    return scoring.score(renamed, detections)
