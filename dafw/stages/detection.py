"""The stages that run a detector: training it, and predicting with it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from dafw.data.classes import with_classes
from dafw.data.sets import Boxes, ImageSet, LabelledSet, text_array
from dafw.engine import training
from dafw.engine.batches import Batches, Stream
from dafw.engine.device import choose_device
from dafw.engine.inference import detect_set
from dafw.engine.model import Blueprint, Model
from dafw.nn import Loop
from dafw.stages.artifacts import MODEL, read_boxes, translation_path, write_boxes
from dafw.stages.job import Workshop
from dafw.stages.kinds import Predict, TrainDetector


def train(stage: TrainDetector, shop: Workshop) -> dict[str, Any]:
    fit(stage, shop)
    return {}


def fit(stage: TrainDetector, shop: Workshop) -> Model:
    streams = [_source_stream(stage, shop), *_target_streams(stage, shop)]
    # A round must not replay the order and augmentation of the training before it.
    seed = stage.seed + (stage.round.number << 32 if stage.round else 0)
    batches = Batches(
        streams, stage.image_size, stage.train.augment, seed, shop.rank, shop.world_size
    )
    loop = Loop(shop.folder, seed, shop.journal, shop.runtime.checkpoint_seconds, shop.rank)
    model = _initial_model(stage, shop)
    device = choose_device(shop.runtime.device)
    training.train(model, batches, stage.train, loop, device, shop.runtime.workers)
    if shop.rank == 0:
        model.save(shop.folder / MODEL)
    return model


def predict(stage: Predict, shop: Workshop) -> dict[str, Any]:
    model = Model.load(shop.cache.folder(stage.model) / MODEL)
    model.place(choose_device(shop.runtime.device))
    found = detect_set(model, stage.images.load(), shop.journal.progress, shop.runtime.workers)
    write_boxes(shop.folder, found)
    return {}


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
    if not stage.round:
        return [Stream(images, stage.train.target_batch) for images in targets]
    streams = []
    for images, key in zip(targets, stage.round.labels):
        boxes = read_boxes(shop.cache.folder(key))
        unlabelled = ~np.isin(np.arange(len(images)), boxes.image[~boxes.crowd])
        unlabelled &= not stage.round.empty_is_background
        data = LabelledSet(images, stage.classes, boxes, unlabelled)
        streams.append(Stream(data, stage.train.target_batch, stage.round.target_weight))
    return streams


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
