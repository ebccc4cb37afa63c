"""The stages that run a trained detector over a set of images."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from dafw.data.classes import relabel, rename
from dafw.data.predictions import read_predictions
from dafw.data.sets import Boxes, ImageSet, LabelledSet
from dafw.divergence import measure_gap
from dafw.engine.device import autocast, choose_device
from dafw.engine.features import FeatureStore
from dafw.engine.inference import batches_of, detect_set
from dafw.engine.model import Model
from dafw.errors import UserError, abridge
from dafw.nn import masked_mean
from dafw.plugin import View
from dafw.stages.artifacts import MODEL, write_boxes
from dafw.stages.detection.kinds import Compare, Consult, Predict
from dafw.stages.job import Workshop

COMPARED_IMAGES = 96  # of each domain


def predict(stage: Predict, shop: Workshop) -> dict[str, Any]:
    images = stage.images.load()
    _, found = _detect(shop.cache.folder(stage.model) / MODEL, images, stage.view, shop)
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


@torch.no_grad()
def compare(stage: Compare, shop: Workshop) -> dict[str, Any]:
    model, store = _open(shop.cache.folder(stage.model) / MODEL, shop)
    device, domains = choose_device(shop.runtime.device), []
    for domain in stage.domains:
        images, means = domain.load().sample(COMPARED_IMAGES), []
        for batch, _ in batches_of(model, images, View(), shop.runtime.workers, store):
            with autocast(device):
                pass_ = model.open(batch.to(device))
                means.append(masked_mean(pass_.features(stage.tap), pass_.mask(stage.tap)))
        domains.append(np.asarray(torch.cat(means).cpu()))
    gap = measure_gap(domains)
    return {"gap": gap and gap.model_dump()}


def _ask_model(stage: Consult, images: ImageSet, shop: Workshop) -> Boxes:
    model, found = _detect(stage.file, images, stage.view, shop)
    classes, found = rename(model.blueprint.classes, found, stage.names)
    return relabel(found, [category.name for category in classes], stage.classes)


def _detect(file: Path, images: ImageSet, view: View, shop: Workshop) -> tuple[Model, Boxes]:
    model, store = _open(file, shop)
    found = detect_set(model, images, shop.journal.progress, shop.runtime.workers, view, store)
    return model, found


def _open(file: Path, shop: Workshop) -> tuple[Model, FeatureStore | None]:
    model = Model.load(file).place(choose_device(shop.runtime.device))
    return model, FeatureStore.of(model.detector, shop.cache, shop.runtime.feature_cache_gb)
