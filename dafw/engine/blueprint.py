"""What a model is, apart from its weights. Reading it needs no torch."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open

from dafw.config.models import publisher
from dafw.data.sets import Category
from dafw.errors import UserError
from dafw.plugin import AlignerSpec, DetectorSpec, Installed
from dafw.settings import Settings

FORMAT = 2


class Provenance(Settings):
    """Which labels of the targets a model has learnt from, itself or through another model."""

    oracle: bool = False
    #: How many labelled frames of each camera.
    labelled_cameras: dict[str, int] = {}

    def __or__(self, other: Self) -> Self:
        cameras = self.labelled_cameras | other.labelled_cameras
        return type(self)(oracle=self.oracle or other.oracle, labelled_cameras=cameras)


class Blueprint(Settings):
    """All that is needed to build the network again and to feed it."""

    format: int = FORMAT
    detector: Installed[DetectorSpec]
    aligners: list[Installed[AlignerSpec]] = []
    aligners_at_inference: bool = True
    num_targets: int = 0
    classes: list[Category]
    image_size: tuple[int, int]
    preprocessing: Literal["rgb_fit_and_pad"] = "rgb_fit_and_pad"
    #: A frame that `image_size` would shrink below this scale is searched in tiles at this scale.
    tile_scale: float | None = None
    mixed_precision: bool = True
    #: The working score threshold, chosen without test labels.
    threshold: float | None = None
    provenance: Provenance = Provenance()

    @classmethod
    def read(
        cls, model: str | Path, classes: Sequence[str] | None = None, *, to_train: bool = False
    ) -> Self:
        """Of a model file, or of a published model with those of `classes` that it can find.

        Leaves out aligners that only serve training, whose plugins may not be installed.
        """
        if kind := publisher(model):
            found = kind.published(str(model).partition(":")[2], classes)
            categories = [Category(number, name) for number, name in enumerate(found.classes, 1)]
            return cls(detector=found.detector, classes=categories, image_size=found.image_size)
        if not Path(model).is_file():
            raise UserError(f"{model}: there is no such file.")
        if not (description := describe(Path(model))):
            raise UserError(
                f"{model}: is not a dafw model, or not a whole one. Use a run's model.safetensors;"
                " dafw opens no pickles (.pt, .pth)."
            )
        if description["format"] > FORMAT:
            raise UserError(f"{model}: was written by a newer dafw. Upgrade to open it.")
        if not (to_train or description.get("aligners_at_inference")):
            description["aligners"] = []
        try:
            return cls.model_validate(description | {"format": FORMAT})
        except ValidationError as error:
            raise UserError(f"{model}: cannot be built here: {error.errors()[0]['msg']}") from None


def describe(path: Path) -> dict[str, Any] | None:
    """The blueprint in a model file, unchecked; None for any other file."""
    try:
        with safe_open(path, "np") as file:
            return json.loads((file.metadata() or {})["dafw"])
    except SafetensorError, KeyError, ValueError:
        return None


def provenance_of(weights: str | Path | None) -> Provenance:
    description = isinstance(weights, Path) and weights.is_file() and describe(weights)
    return Provenance.model_validate((description or {}).get("provenance", {}))
