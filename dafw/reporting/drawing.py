"""Boxes drawn on images: truth in blue, right detections in green and wrong ones in red."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from dafw.data.boxes import Boxes
from dafw.data.sets import Category
from dafw.reporting.lettering import lettering

BLUE, GREEN, RED, AMBER, GREY = "#2979ff", "#00d45a", "#ff3030", "#ffc400", "#b0b0b0"
SHOWN_SCORE = 0.3
TILE_WIDTH, TILE_GAP = 384, 4


Mark = tuple[np.ndarray, str, str]  # box, colour, caption


def draw(
    image: Image.Image,
    detections: Boxes,
    classes: Sequence[Category],
    truth: Boxes | None = None,
    fit_within: int | None = None,
) -> Image.Image:
    """A copy of `image` with one image's detections, which are amber if there is no `truth`."""
    colours = [AMBER] * len(detections) if truth is None else judge(detections, truth)
    rows = zip(detections.xyxy, colours, detections.label, detections.score)
    marks = [(box, colour, f"{classes[c].name:.40} {score:.2f}") for box, colour, c, score in rows]
    beneath = [(box, colour, "") for box, colour, _ in _true_marks(truth, classes)] if truth else []
    return _paint(image, beneath + marks[::-1], fit_within)


def draw_truth(image: Image.Image, truth: Boxes, classes: Sequence[Category]) -> Image.Image:
    return _paint(image, _true_marks(truth, classes), None)


def judge(detections: Boxes, truth: Boxes) -> list[str]:
    """The colour of each detection, matched best first at an IoU of 0.5 as AP50 does."""
    if not len(detections) or not len(truth):
        return [RED] * len(detections)
    iou = detections.overlaps(truth)
    colours, free = [RED] * len(detections), ~truth.crowd
    for row in np.argsort(-detections.score, kind="stable"):
        if (fits := iou[row] * free).max() >= 0.5:
            colours[row], free[fits.argmax()] = GREEN, False
        elif (iou[row] * truth.crowd).max() >= 0.5:
            colours[row] = GREY
    return colours


def sample_indices(count: int, wanted: int = 4) -> list[int]:
    """Spread over the set by a fixed rule, so that the pictures are not picked for their looks."""
    if count <= wanted:
        return list(range(count))
    # Steps of the golden ratio cannot fall into step with a period in the data.
    return sorted({int(count * ((n * 0.618034 + 0.1) % 1)) for n in range(wanted)})


def contact_sheet(rows: Sequence[Sequence[Image.Image]]) -> Image.Image:
    tiles = [[ImageOps.contain(image, (TILE_WIDTH,) * 2) for image in row] for row in rows]
    heights = [max(tile.height for tile in row) + TILE_GAP for row in tiles]
    width = max(map(len, tiles)) * (TILE_WIDTH + TILE_GAP)
    sheet = Image.new("RGB", (width - TILE_GAP, sum(heights) - TILE_GAP), "white")
    for number, row in enumerate(tiles):
        for column, tile in enumerate(row):
            sheet.paste(tile, (column * (TILE_WIDTH + TILE_GAP), sum(heights[:number])))
    return sheet


def _true_marks(truth: Boxes, classes: Sequence[Category]) -> list[Mark]:
    rows = zip(truth.xyxy, truth.crowd, truth.label)
    return [(box, GREY if crowd else BLUE, classes[label].name[:40]) for box, crowd, label in rows]


def _paint(image: Image.Image, marks: Sequence[Mark], fit_within: int | None) -> Image.Image:
    drawn = ImageOps.contain(image, (fit_within,) * 2) if fit_within else image.copy()
    pen, thickness = ImageDraw.Draw(drawn), max(round(max(drawn.size) / 400), 2)
    for box, colour, caption in marks:
        x1, y1, x2, y2 = (box * drawn.width / image.width).tolist()
        pen.rectangle((x1, y1, x2, y2), outline=colour, width=thickness)
        line, font = lettering(caption, 6 * thickness)
        if line:
            corner = x1, max(y1 - 7 * thickness, 0)
            pen.rectangle(pen.textbbox(corner, line, font), colour)
            pen.text(corner, line, "black", font)
    return drawn
