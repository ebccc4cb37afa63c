"""Counts and sample pictures of a stage's boxes, for the report."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dafw.data.boxes import Boxes
from dafw.data.images import read_image
from dafw.data.sets import Category, ImageSet, LabelledSet
from dafw.pipeline.artifacts import PICTURE
from dafw.pipeline.stage import Workshop
from dafw.reporting.drawing import TILE_WIDTH, contact_sheet, draw, sample_indices


def describe(
    images: ImageSet, classes: Sequence[Category], boxes: Boxes, shop: Workshop
) -> dict[str, Any]:
    picture(images, classes, boxes, shop)
    return {
        "counts": LabelledSet(images, classes, boxes).counts(),
        "images": len(images),
        "images_with_boxes": len(np.unique(boxes.image)),
    }


def picture(
    images: ImageSet,
    classes: Sequence[Category],
    boxes: Boxes,
    shop: Workshop,
    truth: Boxes | None = None,
) -> None:
    tiles = [
        draw(
            read_image(images.paths[index]),
            boxes.in_image(index),
            classes,
            None if truth is None else truth.in_image(index),
            TILE_WIDTH,
        )
        for index in sample_indices(len(images))
    ]
    contact_sheet([tiles]).save(shop.folder / PICTURE, quality=85)
