"""The images and labels that a training stage draws its batches from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from dafw.data.boxes import Boxes
from dafw.data.classes import with_classes
from dafw.data.sets import ImageSet, LabelledSet, text_array
from dafw.engine.batches import Stream
from dafw.pipeline.artifacts import read_boxes, translation_path
from dafw.pipeline.stage import Labelled, Workshop
from dafw.plugin import PseudoLabelerSpec

if TYPE_CHECKING:
    from dafw.tasks.detection.kinds import TrainDetector

# However few they are, a camera's labelled frames outweigh its pseudo-labels.
REVIEWED_WEIGHT = 2


def streams_of(stage: TrainDetector, shop: Workshop) -> list[Stream]:
    """The sources as one, each target, and the targets' labelled frames as one."""
    streams = [_source(stage, shop)] if stage.labelled else []
    streams += _targets(stage, shop)
    if stage.reviewed:
        frames = labelled_images(_load(stage.reviewed, stage))
        streams.append(Stream(frames, stage.train.source_batch, "labelled", REVIEWED_WEIGHT))
    return streams


def labelled_images(given: Sequence[ImageSet | LabelledSet]) -> LabelledSet:
    """The labelled sets as one, without the images whose objects are unknown."""
    sets = [data for data in given if isinstance(data, LabelledSet)]
    known = ~np.concatenate([data.unlabelled for data in sets])
    starts = np.cumsum([0, *(len(data.images) for data in sets)])
    position = np.where(known, known.cumsum() - 1, -1)
    parts = [replace(d.boxes, image=position[d.boxes.image + s]) for d, s in zip(sets, starts)]
    boxes = Boxes.join(parts)
    paths = text_array([path for data in sets for path in data.images.paths.tolist()])[known]
    sizes = np.concatenate([data.images.sizes for data in sets])[known]
    images = ImageSet(paths, sizes, digest="", names=paths, ids=range(len(paths)))
    return LabelledSet(images, sets[0].classes, boxes[boxes.image >= 0])


def _load(parts: Sequence[Labelled], stage: TrainDetector) -> list[LabelledSet]:
    return [with_classes(part.load(), stage.classes, part.ref.path) for part in parts]


def _source(stage: TrainDetector, shop: Workshop) -> Stream:
    sets = _load(stage.labelled, stage)
    if stage.translated:
        folder, images = shop.cache.folder(stage.translated), sets[0].images
        paths = text_array([str(translation_path(folder, index)) for index in range(len(images))])
        translated = replace(sets[0], images=replace(images, paths=paths))
        sets = [*sets, translated] if stage.keep_source else [translated]
    classes = np.arange(len(stage.classes))
    own = np.array([np.isin(classes, data.boxes.label[~data.boxes.crowd]) for data in sets])
    known = own.repeat([(~data.unlabelled).sum() for data in sets], axis=0)
    return Stream(
        labelled_images(sets),
        stage.train.source_batch,
        "labelled" if stage.oracle else "source",
        loss_weight=stage.round.labeler.source_weight if stage.round else 1,
        # An oracle's cameras label the same classes, though some may not occur in each.
        known_classes=None if known.all() or stage.oracle else known,
    )


def _targets(stage: TrainDetector, shop: Workshop) -> list[Stream]:
    targets, batch_size = [target.load() for target in stage.targets], stage.train.target_batch
    if not stage.round:
        return [Stream(images, batch_size, "target") for images in targets]
    labeler = stage.round.labeler
    sets: list[ImageSet | LabelledSet] = [*targets]
    for number, (images, key) in enumerate(zip(targets, stage.round.labels)):
        assert isinstance(labeler, PseudoLabelerSpec)
        boxes = read_boxes(shop.cache.folder(key))
        unlabelled = ~np.isin(np.arange(len(images)), boxes.image[~boxes.crowd])
        unlabelled &= not labeler.empty_is_background
        sets[number] = LabelledSet(images, stage.classes, boxes, unlabelled)
    notes = dict.fromkeys(labeler.leaves_notes(), True)
    return [
        Stream(data, batch_size, "target", labeler.target_weight, labeler.regress, notes)
        for data in sets
    ]
