"""What to search, and where the detections go."""

from collections.abc import Generator, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from dafw.config.data import DataRef
from dafw.data.loading import given_classes, load_footage
from dafw.data.predictions import with_ids_of
from dafw.data.sets import Category, ImageSet
from dafw.engine.device import keep_freed_memory
from dafw.engine.predictor import Predictor
from dafw.errors import UserError, suggest
from dafw.reporting import drawing
from dafw.reporting.output import OutputFolder
from dafw.reporting.terminal import say
from dafw.verbs.load import Threshold, resolve_threshold
from dafw.verbs.predict.frames import Found, Search, drawn_name, drawn_video_names
from dafw.verbs.predict.writers import CocoWriter, LinesWriter, Writer, YoloWriter, frame_as_coco

FORMATS = ("coco", "yolo", "jsonl")


def predict(
    model: str | Path,
    data: str | Path,
    *,
    out: str | Path | None = None,
    format: Literal["coco", "yolo", "jsonl"] | None = None,
    threshold: Threshold | None = None,
    draw: str | Path | None = None,
    split: str | None = None,
    stride: int = 1,
    device: str = "auto",
    collect: bool = True,
) -> dict[str, Any]:
    """The detections as a COCO data set, in the pixels of the upright original images.

    `out` is written in `format` as the work goes on. Without `collect` nothing else is kept, and
    the result holds only the numbers of `images` and `annotations`. `draw` names a folder for
    copies of the images and videos with the boxes drawn.
    """
    kind = format or ("jsonl" if str(out).lower().endswith((".jsonl", ".ndjson")) else "coco")
    if kind not in FORMATS:
        raise UserError(f"'{kind}' is not a format of predictions. {suggest(kind, FORMATS)}")
    if stride < 1:
        raise UserError(f"The stride is a whole number from 1 up, and not {stride}.")
    predictor = Predictor.open(model, device)
    keep_freed_memory()
    blueprint = predictor.model.blueprint
    if threshold is None and kind == "yolo":
        threshold = blueprint.threshold or drawing.SHOWN_SCORE
        say(f"YOLO's files hold no scores, so they get the boxes that score {threshold} or more.")
    lowest = resolve_threshold(threshold, blueprint)

    ref = DataRef(path=Path(data), split=split, stride=stride)
    images, videos = load_footage(ref)
    listed = given_classes(ref)
    classes = with_ids_of(predictor.classes, listed)
    writer = _writer(Path(out), kind, classes, listed) if out else None
    drawn = OutputFolder(draw) if draw else None
    if drawn:
        drawn.check(map(drawn_name, images.names.tolist()))
        drawn.check(drawn_video_names(videos).values())
    search = Search(predictor, drawn, drawing.SHOWN_SCORE if threshold is None else lowest)

    whole: dict[str, Any] = {"images": [], "annotations": []}
    counts = dict.fromkeys(whole, 0)
    with writer or nullcontext(), closing(_frames(search, images, videos, stride)) as frames:
        for found in frames:
            found = replace(found, boxes=found.boxes[found.boxes.score >= lowest])
            coco = frame_as_coco(found, classes, counts["annotations"])
            if writer:
                writer.add(found, coco)
            for key in counts:
                counts[key] += len(coco[key])
                whole[key] += coco[key] if collect else []
    return coco | (whole if collect else counts)


def _frames(
    search: Search, images: ImageSet, videos: dict[str, Path], stride: int
) -> Generator[Found]:
    yield from search.in_images(images)
    last_id = max((number for number in images.ids if isinstance(number, int)), default=0)
    for name, copy in drawn_video_names(videos).items():
        for found in search.in_video(videos[name], name, copy, stride, last_id + 1):
            last_id += 1
            yield found


def _writer(
    out: Path, kind: str, classes: Sequence[Category], listed: Sequence[Category]
) -> Writer:
    if kind == "yolo":
        return YoloWriter(out, classes, listed)
    return CocoWriter(out) if kind == "coco" else LinesWriter(out)
