"""The stage that trains a detector."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch

from dafw.data.classes import with_classes
from dafw.engine import training
from dafw.engine.batches import Batches
from dafw.engine.blueprint import Blueprint
from dafw.engine.canvas import LabelledPictures
from dafw.engine.device import choose_device, keep_freed_memory
from dafw.engine.features import FeatureStore
from dafw.engine.feed import Feed
from dafw.engine.model import Model
from dafw.engine.predictor import Predictor
from dafw.metrics import scoring
from dafw.nn import Loop
from dafw.nn.weights import weights_digest
from dafw.pipeline.artifacts import MODEL, PICTURE
from dafw.pipeline.stage import Workshop
from dafw.plugin import OnlineLabelerSpec
from dafw.tasks.detection.streams import labelled_images, streams_of

if TYPE_CHECKING:
    from dafw.tasks.detection.kinds import TrainDetector


def train(stage: TrainDetector, shop: Workshop) -> dict[str, Any]:
    # A round must not replay the order and augmentation of the training before it.
    seed = stage.seed + (stage.round.number << 32 if stage.round else 0)
    loop = Loop(shop.folder, seed, shop.journal, shop.runtime.checkpoint_seconds, shop.rank)
    device = choose_device(shop.runtime.device)
    model = _initial_model(stage, shop).place(device)
    if stage.train.steps and stage.detector.fits_itself:
        keep_freed_memory()
        examples = labelled_images([stream.data for stream in streams_of(stage, shop)])
        model.detector.fit(LabelledPictures(examples, stage.image_size, device), loop)
    elif stage.train.steps:
        _descend(model, stage, shop, loop, device)
    if shop.rank == 0:
        model.save(shop.folder / MODEL)
        if picture := model.detector.picture(model.classes):
            picture.save(shop.folder / PICTURE, quality=85)
    return {"weights": weights_digest(dict(model.named_parameters()))}


def _descend(
    model: Model, stage: TrainDetector, shop: Workshop, loop: Loop, device: torch.device
) -> None:
    batches = Batches(
        streams_of(stage, shop),
        stage.image_size,
        stage.train.augment,
        loop.seed,
        shop.rank,
        shop.world_size,
        tile_scale=stage.tile_scale,
    )
    store = FeatureStore.of(model, shop.cache, shop.runtime.feature_cache_gb)
    torch.manual_seed(stage.seed)
    feed = Feed(batches, stage.train, device, stage.transforms, store, shop.runtime.workers)
    spec = stage.round and stage.round.labeler
    labeler = spec.build(model, stage.train.steps) if isinstance(spec, OnlineLabelerSpec) else None
    test = _tester(stage, Predictor(model, store, shop.runtime.workers)) if shop.rank == 0 else None
    training.train(model, feed, loop, labeler, test, shop.runtime.cuda_graphs)


def _tester(stage: TrainDetector, predictor: Predictor) -> Callable[[], dict[str, float]]:
    truths = {
        f"ap50/{domain}": with_classes(test.load(), stage.classes, test.ref.path)
        for domain, test in stage.tests.items()
    }
    return lambda: {tag: scoring.ap50(t, predictor(t.images)) for tag, t in truths.items()}


def _initial_model(stage: TrainDetector, shop: Workshop) -> Model:
    use = {
        "tile_scale": stage.tile_scale,
        "mixed_precision": stage.train.mixed_precision,
        "provenance": stage.provenance,
    }
    if stage.round and stage.round.start:
        model = Model.load(shop.cache.folder(stage.round.start) / MODEL, to_train=True)
    else:
        torch.manual_seed(stage.seed)
        model = Model(
            Blueprint(
                detector=stage.detector,
                aligners=stage.aligners,
                num_targets=len(stage.targets),
                classes=stage.classes,
                image_size=stage.image_size,
            )
        )
        model.load_initial_weights()
    model.blueprint = model.blueprint.model_copy(update=use)
    return model
