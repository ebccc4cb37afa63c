"""The stage that writes into a model's file how it is to be used."""

from typing import TYPE_CHECKING, Any

import numpy as np

from dafw.engine.blueprint import Blueprint
from dafw.metrics.working import working_threshold
from dafw.nn.weights import read_weights, write_weights
from dafw.pipeline.artifacts import MODEL, read_boxes
from dafw.pipeline.stage import Workshop

if TYPE_CHECKING:
    from dafw.tasks.detection.kinds import Stamp


def stamp(stage: Stamp, shop: Workshop) -> dict[str, Any]:
    file = shop.cache.folder(stage.model) / MODEL
    scores = [read_boxes(shop.cache.folder(key)).score for key in stage.detections]
    threshold = working_threshold(np.concatenate(scores)) if scores else None
    changes = {"tile_scale": stage.tile_scale, "threshold": threshold}
    blueprint = Blueprint.read(file, to_train=True).model_copy(update=changes)
    write_weights(shop.folder / MODEL, read_weights(file), {"dafw": blueprint.model_dump_json()})
    return {}
