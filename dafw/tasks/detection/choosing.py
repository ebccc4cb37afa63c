"""The stages that choose a model without labels."""

import shutil
from statistics import mean
from typing import TYPE_CHECKING, Any

from dafw.cache import SUMMARY
from dafw.files import read_json
from dafw.metrics.agreement import consistency
from dafw.pipeline.artifacts import MODEL, read_boxes
from dafw.pipeline.stage import Workshop

if TYPE_CHECKING:
    from dafw.tasks.detection.kinds import Choose, Estimate


def estimate(stage: Estimate, shop: Workshop) -> dict[str, Any]:
    pairs = [[read_boxes(shop.cache.folder(key)) for key in pair] for pair in stage.pairs]
    return {"label_free": round(mean(consistency(*pair) for pair in pairs), 6)}


def choose(stage: Choose, shop: Workshop) -> dict[str, Any]:
    scores = {
        model: read_json(shop.cache.folder(key) / SUMMARY)["label_free"]
        for model, key in stage.estimates.items()
    }
    best = max(scores, key=scores.__getitem__)
    shutil.copyfile(shop.cache.folder(best) / MODEL, shop.folder / MODEL)
    return {"label_free": scores[best]}
