"""The stages that run a trained detector over a set of images."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from dafw.data.boxes import Boxes
from dafw.data.classes import relabel, rename
from dafw.data.predictions import read_predictions
from dafw.data.sets import ImageSet, LabelledSet
from dafw.engine.device import choose_device
from dafw.engine.features import FeatureStore
from dafw.engine.model import Model
from dafw.engine.predictor import Predictor
from dafw.errors import UserError, abridge
from dafw.metrics.divergence import measure_gap
from dafw.nn import Pass, masked_mean
from dafw.pipeline.artifacts import MODEL, write_boxes
from dafw.pipeline.stage import Workshop

if TYPE_CHECKING:
    from dafw.tasks.detection.kinds import Compare, Consult, Predict

COMPARED_IMAGES = 96  # of each domain


def predict(stage: Predict, shop: Workshop) -> dict[str, Any]:
    images = stage.images.load()
    found = _open(shop.cache.folder(stage.model) / MODEL, shop)(images, stage.view)
    write_boxes(shop.folder, found)
    return {}


def consult(stage: Consult, shop: Workshop) -> dict[str, Any]:
    images = stage.images.load()
    if stage.is_model:
        found = _ask_model(stage, images, shop)
    else:
        wanted = LabelledSet(images, stage.classes, Boxes.join([]))
        found = read_predictions(stage.file, wanted, stage.classes, stage.names)
    if not len(found) or found.score.min() < 0 or found.score.max() > 1:
        raise UserError(
            f"{stage.file}: gives no detections of {abridge(c.name for c in stage.classes)} with "
            "scores from 0 to 1. If it has other names for them, rename those with data.classes."
        )
    write_boxes(shop.folder, found.sorted())
    return {}


def compare(stage: Compare, shop: Workshop) -> dict[str, Any]:
    def means(pass_: Pass) -> torch.Tensor:
        return masked_mean(pass_.features(stage.tap), pass_.mask(stage.tap)).cpu()

    predictor = _open(shop.cache.folder(stage.model) / MODEL, shop)
    samples = (domain.load().sample(COMPARED_IMAGES) for domain in stage.domains)
    gap = measure_gap([np.concatenate(predictor.read(images, means)) for images in samples])
    return {"gap": gap and gap.model_dump()}


def _ask_model(stage: Consult, images: ImageSet, shop: Workshop) -> Boxes:
    predictor = _open(stage.file, shop)
    classes, found = rename(predictor.classes, predictor(images, stage.view), stage.names)
    return relabel(found, [category.name for category in classes], stage.classes)


def _open(file: Path, shop: Workshop) -> Predictor:
    model = Model.load(file).place(choose_device(shop.runtime.device))
    store = FeatureStore.of(model.detector, shop.cache, shop.runtime.feature_cache_gb)
    return Predictor(model, store, shop.runtime.workers, shop.journal.progress)
