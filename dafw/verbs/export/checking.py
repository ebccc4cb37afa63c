"""Running an exported graph, and comparing what it finds with what the model does."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from dafw.data.boxes import Boxes
from dafw.engine.canvas import as_tensor
from dafw.engine.model import Model
from dafw.engine.predictor import Predictor, show
from dafw.engine.tiles import MAX_DETECTIONS
from dafw.nn import suppress
from dafw.verbs.export.networks import Form

#: Runs a graph on its `image`.
type Runtime = Callable[[np.ndarray], Sequence[np.ndarray]]


def detect(run: Runtime, image: np.ndarray, model: Model, form: Form) -> Boxes:
    """What a graph finds in one image that suits its input."""
    outputs = run(np.stack([image] * form.batch) if form.batch else image)
    parts = [torch.tensor(output[-1] if form.batch else output) for output in outputs]
    rule = model.detector.suppression
    if model.blueprint.tile_scale and not form.static:
        rule = rule._replace(max_detections=MAX_DETECTIONS)
    boxes, scores, labels = parts if form.nms else suppress(parts[0], parts[1], rule)
    found = Boxes.of([0] * len(boxes), boxes, labels, score=scores)
    return found[(found.score > 0) & (found.sides > 0).all(axis=1)]


def difference(run: Runtime, frames: Sequence[Image.Image], model: Model, form: Form) -> str:
    """A sentence on the detections that score at least half as well as their frame's best."""
    sought, pixels, scores = 0, [], []
    for frame in frames:
        image = _first_window(as_tensor(frame), model) if form.static else as_tensor(frame)
        found = detect(run, image.permute(1, 2, 0).contiguous().numpy(), model, form)
        expected = Predictor(model).in_pixels([image])
        expected = expected[
            expected.score >= max(expected.score.max(initial=0) / 2, form.threshold)
        ]
        sought += len(expected)
        if len(found) and len(expected):
            overlaps = expected.overlaps(found)
            matched = overlaps.max(axis=1) >= 0.5
            ours, theirs = expected[matched], found[overlaps.argmax(axis=1)[matched]]
            pixels += np.abs(ours.xyxy - theirs.xyxy).max(axis=1).tolist()
            scores += np.abs(ours.score - theirs.score).tolist()
    if not sought:
        return "the graph runs, but the model finds nothing there to compare."
    verdict = f"it finds {len(pixels)} of the model's {sought} best detections."
    if pixels:
        verdict += (
            f" Boxes differ by {np.median(pixels):.2f} pixels (at most {max(pixels):.2f}), and "
            f"scores by {np.median(scores):.4f} (at most {max(scores):.4f})."
        )
    return verdict


def _first_window(frame: Tensor, model: Model) -> Tensor:
    (height, width), scale = model.blueprint.image_size, model.blueprint.tile_scale
    return show([frame], (height, width), tile_scale=scale).batch.images[0, :, :height, :width]
