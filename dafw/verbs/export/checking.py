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
from dafw.nn import suppress
from dafw.verbs.export.networks import Form

#: Runs a graph on its `image`.
type Runtime = Callable[[np.ndarray], Sequence[np.ndarray]]


def detect(run: Runtime, image: np.ndarray, model: Model, form: Form) -> Boxes:
    """What a graph finds in one image that suits its input."""
    outputs = run(np.stack([image] * form.batch) if form.batch else image)
    parts = [torch.tensor(output[-1] if form.batch else output) for output in outputs]
    boxes, scores, labels = (
        parts if form.nms else suppress(parts[0], parts[1], model.detector.suppression)
    )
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
    return (
        f"it finds {len(pixels)} of the model's {sought} best detections. The largest difference "
        f"is {max(pixels, default=0):.2f} pixels in a box and "
        f"{max(scores, default=0):.4f} in a score."
    )


def _first_window(frame: Tensor, model: Model) -> Tensor:
    (height, width), scale = model.blueprint.image_size, model.blueprint.tile_scale
    return show([frame], (height, width), tile_scale=scale).batch.images[0, :, :height, :width]
