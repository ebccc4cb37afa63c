"""The stages that run a trained detector over a set of images."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from dafw.engine.device import choose_device
from dafw.engine.features import FeatureStore
from dafw.engine.model import Model
from dafw.engine.predictor import Predictor
from dafw.metrics.divergence import measure_gap
from dafw.nn import Pass, masked_mean
from dafw.pipeline.artifacts import MODEL, write_boxes
from dafw.pipeline.stage import Workshop

if TYPE_CHECKING:
    from dafw.tasks.detection.kinds import Compare, Predict

COMPARED_IMAGES = 32  # of each domain


def predict(stage: Predict, shop: Workshop) -> dict[str, Any]:
    images = stage.images.load()
    found = open_predictor(shop.cache.folder(stage.model) / MODEL, shop)(images, stage.view)
    write_boxes(shop.folder, found)
    return {}


def compare(stage: Compare, shop: Workshop) -> dict[str, Any]:
    def means(pass_: Pass) -> torch.Tensor:
        return masked_mean(pass_.features(stage.tap), pass_.mask(stage.tap)).cpu()

    predictor = open_predictor(shop.cache.folder(stage.model) / MODEL, shop)
    samples = (domain.load().sample(COMPARED_IMAGES) for domain in stage.domains)
    gap = measure_gap([np.concatenate(predictor.read(images, means)) for images in samples])
    return {"gap": gap and gap.model_dump()}


def open_predictor(
    model: str | Path, shop: Workshop, classes: Sequence[str] | None = None
) -> Predictor:
    loaded = Model.load(model, classes).place(choose_device(shop.runtime.device))
    store = FeatureStore.of(loaded, shop.cache, shop.runtime.feature_cache_gb)
    return Predictor(loaded, store, shop.runtime.workers, shop.journal.progress)
