"""The stage that makes a target's pseudo-labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import Tensor

from dafw.data.boxes import Boxes
from dafw.data.classes import relabel, rename
from dafw.data.predictions import read_predictions
from dafw.data.sets import ImageSet, LabelledSet
from dafw.engine.predictor import Predictor
from dafw.errors import UserError, abridge
from dafw.metrics.agreement import calibrated, merge_views
from dafw.pipeline.artifacts import MODEL, write_boxes
from dafw.pipeline.stage import Workshop
from dafw.plugin import PseudoLabelerSpec, View
from dafw.tasks.detection.classes import names_to_ask
from dafw.tasks.detection.inference import open_predictor
from dafw.tasks.detection.overview import describe

if TYPE_CHECKING:
    from dafw.tasks.detection.kinds import Label

FOUND = 0.25  # the score at which a teacher has found something


def label(stage: Label, shop: Workshop) -> dict[str, Any]:
    assert isinstance(stage.labeler, PseudoLabelerSpec)
    images, teachers = stage.images.load(), Teachers(stage.labeler)
    if stage.model:
        teachers.models.append(
            Adviser(open_predictor(shop.cache.folder(stage.model) / MODEL, shop))
        )
    if (outsider := stage.outsider) and outsider.model:
        wanted = names_to_ask([category.name for category in stage.classes], outsider.names)
        predictor = open_predictor(outsider.model, shop, wanted)

        def in_our_classes(found: Boxes) -> Boxes:
            theirs, found = rename(predictor.classes, found, outsider.names)
            return relabel(found, [category.name for category in theirs], stage.classes)

        teachers.models.append(Adviser(predictor, in_our_classes))
    elif outsider and outsider.predictions:
        teachers.stored = _read(outsider.predictions, stage)
    if not teachers.stored:
        teachers.image_size = teachers.models[0].predictor.model.blueprint.image_size
    labels = stage.labeler.build().label(images, teachers).sorted()
    write_boxes(shop.folder, labels)
    summary = describe(images, stage.classes, labels[~labels.crowd], shop)
    return summary | {"best_score": teachers.best_score}


@dataclass(frozen=True)
class Adviser:
    predictor: Predictor
    in_our_classes: Callable[[Boxes], Boxes] = lambda found: found


class Teachers:
    """The `Detect` that a labeler gets: what all of its teachers see, merged."""

    def __init__(self, spec: PseudoLabelerSpec) -> None:
        self.spec, self.best_score = spec, 0.0
        self.image_size: tuple[int, int] | None = None
        self._voters: dict[int, set[int]] = {}
        self.models: list[Adviser] = []
        self.stored: tuple[ImageSet, Boxes] | None = None

    def __call__(self, images: ImageSet, view: View | None = None) -> Boxes:
        views = [view] if view else list(dict.fromkeys(self.spec.views))
        opinions = [self._ask(adviser, images, views, not view) for adviser in self.models]
        found = self._merged(opinions + self._stored(images))
        self.best_score = float(found.score.max(initial=self.best_score))
        return found

    def in_pixels(self, images: Sequence[Tensor], view: View) -> Boxes:
        return self._merged(
            [a.in_our_classes(a.predictor.in_pixels(images, view)) for a in self.models]
        )

    def scale(self, size: Sequence[int]) -> float:
        blueprint = self.models[0].predictor.model.blueprint
        return max(np.divide(blueprint.image_size, size).min(), blueprint.tile_scale or 0)

    def _merged(self, opinions: Sequence[Boxes]) -> Boxes:
        """A teacher that has not yet found a class anywhere has no vote on it."""
        for number, found in enumerate(opinions):
            for label in np.unique(found.label[found.score >= FOUND]).tolist():
                self._voters.setdefault(label, set()).add(number)
        merged = merge_views(opinions)
        voters = [len(self._voters.get(label, opinions)) for label in merged.label.tolist()]
        return replace(merged, score=(merged.score * len(opinions) / voters).clip(max=1))

    def _ask(self, adviser: Adviser, images: ImageSet, views: list[View], own: bool) -> Boxes:
        found = merge_views([adviser.predictor(images, view) for view in views])
        if own and self.spec.calibrate:
            found = calibrated(found, adviser.predictor(images)).clipped(images.sizes)
        return adviser.in_our_classes(found[(found.sides > 0).all(axis=1)])

    def _stored(self, images: ImageSet) -> list[Boxes]:
        if not self.stored:
            return []
        whole, found = self.stored
        rows = {path: row for row, path in enumerate(images.paths.tolist())}
        places = np.array([rows.get(path, -1) for path in whole.paths.tolist()])
        found = replace(found, image=places[found.image])
        return [found[found.image >= 0].sorted()]


def _read(file: Path, stage: Label) -> tuple[ImageSet, Boxes]:
    assert stage.outsider
    images = stage.images.model_copy(update={"limit": None}).load()
    wanted = LabelledSet(images, stage.classes, Boxes.join([]))
    found = read_predictions(file, wanted, stage.classes, stage.outsider.names)
    if not len(found) or found.score.min() < 0 or found.score.max() > 1:
        raise UserError(
            f"{file}: gives no detections of {abridge(c.name for c in stage.classes)} with "
            "scores from 0 to 1. If it has other names for them, rename those with data.classes."
        )
    return images, found
