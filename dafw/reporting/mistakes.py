"""Close-ups of a model's worst mistakes: its largest misses, and its surest false alarms."""

from dataclasses import replace

import numpy as np
from PIL import Image

from dafw.data.boxes import Boxes
from dafw.data.images import read_image
from dafw.data.sets import LabelledSet
from dafw.metrics.bootstrap import stretches
from dafw.metrics.matching import Matches
from dafw.reporting.drawing import TILE_GAP, draw, draw_truth

MISSES, FALSE_ALARMS = SHEETS = "misses", "false_alarms"
SHOWN, SIDE = 6, 256
CONTEXT, MIN_VIEW = 2, 64  # a close-up shows twice the box, and at least so many pixels


def mistake_sheets(truth: LabelledSet, matches: Matches) -> dict[str, Image.Image]:
    """A row of close-ups for each kind of mistake that occurs."""
    missed, groups = matches.missed, stretches(truth.images)
    worst_first = {
        MISSES: missed[np.argsort(-missed.sides.prod(axis=1), kind="stable")],
        FALSE_ALARMS: matches.found[~matches.right],
    }
    sheets = {}
    for kind, boxes in worst_first.items():
        # One from a stretch, or a parked car would fill the row.
        rows = np.sort(np.unique(groups[boxes.image], return_index=True)[1])[:SHOWN]
        if len(rows):
            sheets[kind] = Image.new("RGB", (len(rows) * (SIDE + TILE_GAP), SIDE), "white")
        for column, row in enumerate(rows):
            tile = _close_up(truth, boxes[row : row + 1], kind)
            sheets[kind].paste(tile, (column * (SIDE + TILE_GAP), 0))
    return sheets


def _close_up(truth: LabelledSet, box: Boxes, kind: str) -> Image.Image:
    image = read_image(truth.images.paths[box.image[0]])
    side = int(min(max(CONTEXT * box.sides.max(), MIN_VIEW), max(image.size)))
    spare = np.array(image.size) - side  # negative along a side that is too short for the view
    corner = (box.xyxy[0, :2] + box.sides[0] / 2 - side / 2).clip(0, spare.clip(min=0))
    left, top = np.where(spare < 0, spare / 2, corner).astype(int).tolist()
    view = image.crop((left, top, left + side, top + side)).resize((SIDE, SIDE))

    def moved(boxes: Boxes) -> Boxes:
        return replace(boxes, xyxy=(boxes.xyxy - [left, top, left, top]) * SIDE / side)

    if kind == MISSES:
        return draw_truth(view, moved(box), truth.classes)
    # The truth gets a class of its own, or a second box on an object would be drawn as right.
    near = moved(truth.boxes.in_image(box.image[0]))
    near = replace(near, label=np.full(len(near), len(truth.classes)))
    return draw(view, moved(box), [*truth.classes, truth.classes[0]], near)
