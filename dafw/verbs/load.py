"""`dafw.load`: a trained detector to call from Python."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from PIL import Image
from torch import Tensor

from dafw.data.depth import to_bytes
from dafw.data.images import read_image, upright_rgb
from dafw.engine.canvas import as_tensor
from dafw.engine.model import Blueprint, Model
from dafw.engine.predictor import Predictor
from dafw.errors import UserError

if TYPE_CHECKING:
    import supervision

AnyImage = Image.Image | np.ndarray | Tensor | Path | str
#: A score, or `auto` for the working threshold that the model file records.
type Threshold = float | str


@dataclass(frozen=True)
class Prediction:
    """The objects in one image, best first."""

    boxes: np.ndarray  # [N, 4] x1, y1, x2, y2 in the image's pixels
    scores: np.ndarray  # [N]
    labels: np.ndarray  # [N] indices into the detector's `classes`
    names: list[str]

    def __len__(self) -> int:
        return len(self.scores)

    def to_supervision(self) -> supervision.Detections:
        """For supervision's trackers, zones and annotators. It must be installed."""
        import supervision

        return supervision.Detections(
            xyxy=self.boxes.astype(np.float32),
            confidence=self.scores.astype(np.float32),
            class_id=self.labels,
            data={"class_name": np.array(self.names, dtype=str)},
        )


class LoadedDetector:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.classes = [category.name for category in model.blueprint.classes]

    @overload
    def __call__(self, image: Image.Image | Path | str, threshold: Threshold = 0) -> Prediction: ...
    @overload
    def __call__(
        self, image: list[Any] | tuple[Any, ...], threshold: Threshold = 0
    ) -> list[Prediction]: ...
    @overload
    def __call__(self, image: np.ndarray | Tensor, threshold: Threshold = 0) -> Any: ...

    def __call__(self, image: Any, threshold: Threshold = 0) -> Prediction | list[Prediction]:
        """`image` is a path, a PIL image, or an RGB array or tensor: [H, W, 3] or [3, H, W], of
        bytes or of floats from 0 to 1. A list or a batch of them gives a list."""
        lowest = resolve_threshold(threshold, self.model.blueprint)
        several = isinstance(image, list | tuple) or getattr(image, "ndim", 0) == 4
        images: Sequence[AnyImage] = image if several else [image]
        found = Predictor(self.model).in_pixels(as_tensor(_as_pil(one)) for one in images)
        found = found[found.score >= lowest]
        predictions = [
            Prediction(own.xyxy, own.score, own.label, [self.classes[n] for n in own.label])
            for own in map(found.in_image, range(len(images)))
        ]
        return predictions if several else predictions[0]


def load(path: str | Path, *, device: str = "auto") -> LoadedDetector:
    """Open a model file, which needs no network, or `hf:NAME_OR_FOLDER`."""
    return LoadedDetector(Predictor.open(path, device).model)


def resolve_threshold(threshold: Threshold | None, blueprint: Blueprint) -> float:
    if threshold == "auto":
        if blueprint.threshold is None:
            raise UserError(
                "This model records no working threshold, so 'auto' has no value. Give a number: "
                "`dafw eval` finds the best one for a labelled set."
            )
        return blueprint.threshold
    try:
        if 0 <= (number := float(threshold or 0)) <= 1:
            return number
    except ValueError:
        pass
    raise UserError(f"The threshold is a number from 0 to 1, or auto, and not '{threshold}'.")


def _as_pil(image: AnyImage) -> Image.Image:
    if isinstance(image, Path | str):
        return read_image(image)
    if isinstance(image, Image.Image):
        return upright_rgb(image)
    if isinstance(image, Tensor):
        image = (image.float() if image.is_floating_point() else image).numpy(force=True)
    if not isinstance(image, np.ndarray):
        raise UserError(f"Expected a path, an image or an array, not {type(image).__name__}.")
    array = np.atleast_3d(image) if image.ndim == 2 else image
    if image.ndim == 3 and image.shape[0] in (1, 3, 4) and image.shape[2] > 4:
        array = image.transpose(1, 2, 0)
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4) or not array.size:
        raise UserError(f"Expected an image, [H, W, 3] or [3, H, W], not {list(image.shape)}.")
    pixels = _as_bytes(array[..., :3])
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).convert("RGB")


def _as_bytes(array: np.ndarray) -> np.ndarray:
    """One channel, or 16 bits, is read as from a file. Other floats must run from 0 to 1."""
    if array.dtype == np.uint8:
        return array
    if array.shape[2] == 1 or array.dtype.name == "uint16":
        return to_bytes(array)
    if array.dtype.kind == "f" and -0.01 <= array.min() <= array.max() <= 1.01:
        return (array.clip(0, 1) * 255).round().astype(np.uint8)
    raise UserError(
        f"Expected uint8 pixels or floats from 0 to 1, not {array.dtype} from "
        f"{array.min():g} to {array.max():g}. Do not normalise the image."
    )
