"""The stage that trains a detector."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from dafw.data.boxes import Boxes
from dafw.data.classes import with_classes
from dafw.data.sets import ImageSet, LabelledSet, text_array
from dafw.engine import training
from dafw.engine.batches import Batches, Stream
from dafw.engine.canvas import LabelledPictures
from dafw.engine.device import choose_device, keep_freed_memory
from dafw.engine.features import FeatureStore
from dafw.engine.model import Blueprint, Model
from dafw.nn import Loop
from dafw.nn.weights import weights_digest
from dafw.pipeline.artifacts import MODEL, PICTURE, read_boxes, translation_path
from dafw.pipeline.stage import Workshop
from dafw.plugin import OnlineLabelerSpec

if TYPE_CHECKING:
    from dafw.tasks.detection.kinds import TrainDetector


def train(stage: TrainDetector, shop: Workshop) -> dict[str, Any]:
    streams = [_source_stream(stage, shop), *_target_streams(stage, shop)]
    # A round must not replay the order and augmentation of the training before it.
    seed = stage.seed + (stage.round.number << 32 if stage.round else 0)
    loop = Loop(shop.folder, seed, shop.journal, shop.runtime.checkpoint_seconds, shop.rank)
    device = choose_device(shop.runtime.device)
    model = _initial_model(stage, shop).place(device)
    if stage.detector.fits_itself:
        keep_freed_memory()
        labelled = [stream.data for stream in streams if isinstance(stream.data, LabelledSet)]
        model.detector.fit(
            LabelledPictures(_labelled_images(labelled), stage.image_size, device), loop
        )
    else:
        augment, online = stage.train.augment, stage.round and stage.round.online
        batches = Batches(streams, stage.image_size, augment, seed, shop.rank, shop.world_size)
        labeler, store = None, None
        if isinstance(online, OnlineLabelerSpec):
            labeler = online.build(model, stage.train.steps)
        if not augment.colour:  # recoloured images never come twice
            store = FeatureStore.of(model.detector, shop.cache, shop.runtime.feature_cache_gb)
        training.train(
            model, batches, stage.train, loop, device, shop.runtime.workers, labeler, store
        )
    if shop.rank == 0:
        model.save(shop.folder / MODEL)
        if picture := model.detector.picture([category.name for category in stage.classes]):
            picture.save(shop.folder / PICTURE, quality=85)
    return {"weights": weights_digest(dict(model.named_parameters()))}


def _initial_model(stage: TrainDetector, shop: Workshop) -> Model:
    if stage.round and stage.round.start:
        return Model.load(shop.cache.folder(stage.round.start) / MODEL, to_train=True)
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
    return model


def _source_stream(stage: TrainDetector, shop: Workshop) -> Stream:
    sets = [with_classes(part.load(), stage.classes, part.ref.path) for part in stage.labelled]
    if stage.translated:
        folder, images = shop.cache.folder(stage.translated), sets[0].images
        paths = text_array([str(translation_path(folder, index)) for index in range(len(images))])
        translated = replace(sets[0], images=replace(images, paths=paths))
        sets = [*sets, translated] if stage.keep_source else [translated]
    weight = stage.round.source_weight if stage.round else 1
    return Stream(_labelled_images(sets), stage.train.source_batch, weight)


def _target_streams(stage: TrainDetector, shop: Workshop) -> list[Stream]:
    targets = [target.load() for target in stage.targets]
    batch_size, round_ = stage.train.target_batch, stage.round
    if not round_:
        return [Stream(images, batch_size) for images in targets]
    sets: list[ImageSet | LabelledSet] = [*targets]
    for number, (images, key) in enumerate(zip(targets, round_.labels)):
        boxes = read_boxes(shop.cache.folder(key))
        unlabelled = ~np.isin(np.arange(len(images)), boxes.image[~boxes.crowd])
        unlabelled &= not round_.empty_is_background
        sets[number] = LabelledSet(images, stage.classes, boxes, unlabelled)
    return [
        Stream(data, batch_size, round_.target_weight, round_.regress, round_.classify)
        for data in sets
    ]


def _labelled_images(sets: Sequence[LabelledSet]) -> LabelledSet:
    """The sets as one, without the images whose objects are unknown."""
    known = ~np.concatenate([data.unlabelled for data in sets])
    starts = np.cumsum([0, *(len(data.images) for data in sets)])
    position = known.cumsum() - 1
    boxes = [replace(d.boxes, image=position[d.boxes.image + s]) for d, s in zip(sets, starts)]
    paths = np.concatenate([data.images.paths for data in sets])[known]
    sizes = np.concatenate([data.images.sizes for data in sets])[known]
    images = ImageSet(paths, sizes, digest="", names=paths, ids=range(len(paths)))
    return LabelledSet(images, sets[0].classes, Boxes.join(boxes))
