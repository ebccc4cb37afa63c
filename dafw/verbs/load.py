"""`dafw.load`: a trained detector to call from Python."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from torch import Tensor

from dafw.data.images import read_image, upright_rgb
from dafw.engine.canvas import as_tensor
from dafw.engine.device import choose_device
from dafw.engine.model import Model
from dafw.engine.predictor import Predictor
from dafw.errors import UserError

AnyImage = Image.Image | np.ndarray | Tensor | Path | str


@dataclass(frozen=True)
class Prediction:
    """The objects in one image, best first."""

    boxes: np.ndarray  # [N, 4] x1, y1, x2, y2 in the image's pixels
    scores: np.ndarray  # [N]
    labels: np.ndarray  # [N] indices into the detector's `classes`
    names: list[str]

    def __len__(self) -> int:
        return len(self.scores)


class LoadedDetector:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.classes = [category.name for category in model.blueprint.classes]

    def __call__(self, image: AnyImage, threshold: float = 0) -> Prediction:
        """`image` is a path, a PIL image, or an RGB array or tensor: [H, W, 3] or [3, H, W], of
        bytes or of floats from 0 to 1."""
        found = Predictor(self.model).in_pixels([as_tensor(_as_pil(image))])
        found = found[found.score >= threshold]
        names = [self.classes[label] for label in found.label]
        return Prediction(found.xyxy, found.score, found.label, names)


def load(path: str | Path, *, device: str = "auto") -> LoadedDetector:
    """Open a model file. Needs no network."""
    return LoadedDetector(Model.load(Path(path)).place(choose_device(device)))


def _as_pil(image: AnyImage) -> Image.Image:
    if isinstance(image, Path | str):
        return read_image(image)
    if isinstance(image, Image.Image):
        return upright_rgb(image)
    array = image
    if isinstance(array, Tensor):
        array = (array.float() if array.is_floating_point() else array).numpy(force=True)
    if array.ndim == 3 and array.shape[0] in (1, 3, 4) and array.shape[2] > 4:
        array = array.transpose(1, 2, 0)
    if array.ndim not in (2, 3) or array.shape[2:] not in ((), (1,), (3,), (4,)) or not array.size:
        raise UserError(f"Expected one image, [H, W, 3] or [3, H, W], not {list(image.shape)}.")
    if array.dtype == np.uint16:
        array = array / 65535
    if array.dtype.kind == "f" and -0.01 <= array.min() <= array.max() <= 1.01:
        array = (array.clip(0, 1) * 255).round().astype(np.uint8)
    if array.dtype != np.uint8:
        raise UserError(
            f"Expected uint8 pixels or floats from 0 to 1, not {array.dtype} from "
            f"{array.min():g} to {array.max():g}. Do not normalise the image."
        )
    return upright_rgb(Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array))
