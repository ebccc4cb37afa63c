"""`dafw predict`."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from dafw.config.data import DataRef
from dafw.data import formats, video
from dafw.data.boxes import Boxes
from dafw.data.images import read_image
from dafw.data.loading import load_images
from dafw.data.predictions import DESCRIPTION, as_coco, with_ids_of
from dafw.data.sets import Category, ImageSet, text_array
from dafw.engine.canvas import as_tensor
from dafw.engine.device import keep_freed_memory
from dafw.engine.model import Model
from dafw.engine.predictor import Predictor
from dafw.errors import UserError
from dafw.files import write_json
from dafw.reporting import drawing
from dafw.reporting.output import OutputFolder, check_replaceable
from dafw.reporting.terminal import progress_bar
from dafw.verbs.load import load


def predict(
    model: str | Path,
    data: str | Path,
    *,
    out: str | Path | None = None,
    threshold: float | None = None,
    draw: str | Path | None = None,
    split: str | None = None,
    stride: int = 1,
    device: str = "auto",
) -> dict[str, Any]:
    """The detections as a COCO data set, in the pixels of the upright original images.

    `draw` names a folder for copies of the images, or of the video, with the boxes drawn.
    """
    if out:
        check_replaceable(Path(out), DESCRIPTION.encode())
    ref = DataRef(path=Path(data), split=split, stride=stride)
    network = load(model, device=device).model
    keep_freed_memory()
    classes = network.blueprint.classes
    folder = OutputFolder(draw) if draw else None
    shown = drawing.SHOWN_SCORE if threshold is None else threshold
    if ref.path.is_file() and video.is_video(ref.path):
        images, boxes = _detect_in_video(network, ref.path, stride, folder, shown)
    else:
        images = load_images(ref, "test")
        if folder:
            folder.check(_drawn_names(images))
        with progress_bar("detect") as progress:
            boxes = Predictor(network, progress=progress)(images)
        if folder:
            _draw_images(images, classes, boxes[boxes.score >= shown], folder)
        classes = with_ids_of(classes, _own_categories(ref))
    coco = as_coco(images, classes, boxes[boxes.score >= (threshold or 0)])
    if out:
        write_json(Path(out), coco)
    return coco


def _own_categories(ref: DataRef) -> Sequence[Category]:
    with suppress(UserError):  # predicting needs no labels, so faults in them do not stop it
        return formats.reader(ref, "test", labels=False)(True).classes
    return ()


def _drawn_names(images: ImageSet) -> list[str]:
    """Each image's name as a JPEG's, kept inside the folder whatever the annotations call it."""
    names = (PurePosixPath(name.replace("\\", "/")) for name in images.names.tolist())
    safe = ["/".join(part for part in name.parts if part not in ("/", "..")) for name in names]
    return [name if name.lower().endswith((".jpg", ".jpeg")) else f"{name}.jpg" for name in safe]


def _draw_images(
    images: ImageSet, classes: Sequence[Category], boxes: Boxes, folder: OutputFolder
) -> None:
    with progress_bar("draw") as progress:
        for index, name in enumerate(_drawn_names(images)):
            progress(index, len(images))
            drawn = drawing.draw(read_image(images.paths[index]), boxes.in_image(index), classes)
            with folder.writing(name) as temporary:
                drawn.save(temporary, quality=90)


def _detect_in_video(
    model: Model, path: Path, stride: int, folder: OutputFolder | None, shown: float
) -> tuple[ImageSet, Boxes]:
    """Frames are decoded, searched and drawn one at a time, so a long video needs no space."""
    rate, count = video.Video(path).timing()
    names: list[str] = []
    sizes: list[tuple[int, int]] = []
    parts: list[Boxes] = []
    with (
        progress_bar("detect") as progress,
        folder.writing(f"{path.stem}.mp4") if folder else nullcontext() as temporary,
        video.writer(temporary, rate / stride) if temporary else nullcontext() as write,
    ):
        for number, time, frame in video.Video(path).frames(stride):
            progress(number, count)
            found = Predictor(model).in_pixels([as_tensor(frame)])
            parts.append(replace(found, image=found.image + len(parts)))
            names.append(video.frame_name(path.name, number))
            sizes.append((frame.height, frame.width))
            if write:
                write(
                    drawing.draw(frame, found[found.score >= shown], model.blueprint.classes),
                    time or 0,
                )
        if not names:
            raise UserError(f"{path}: holds no frames.")
    texts = text_array(names)
    images = ImageSet(texts, np.array(sizes), "", texts, range(1, len(names) + 1))
    return images, Boxes.join(parts).clipped(images.sizes)
