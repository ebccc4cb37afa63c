"""A detector with its aligners, and the self-describing file that stores it."""

import json
import weakref
from pathlib import Path
from typing import Literal, Self

import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from torch import nn

from dafw.data.sets import Category
from dafw.errors import UserError
from dafw.nn import Aligner, Batch, Detector, Pass, load_weights, read_weights
from dafw.nn.weights import write_weights
from dafw.plugin import AlignerSpec, DetectorSpec, Installed
from dafw.settings import Settings

FORMAT = 1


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
    #: The cameras whose labels it has learnt from: all of them as an oracle, or a few frames.
    oracle: bool = False
    labelled_cameras: list[str] = []


class Model(Detector):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.blueprint = blueprint
        context_size = sum(spec.context_size() for spec in blueprint.aligners)
        self.detector = blueprint.detector.build(len(blueprint.classes), context_size)
        taps = blueprint.detector.taps()
        self.aligners: list[Aligner] = nn.ModuleList(  # type: ignore[assignment]
            spec.build(taps, spec.domain_classes(blueprint.num_targets))
            for spec in blueprint.aligners
        )

    def open(self, batch: Batch) -> Pass:
        pass_ = self.detector.open(batch)
        givers = [a for a, s in zip(self.aligners, self.blueprint.aligners) if s.context_size()]
        if givers:
            # A cycle would keep a step's activations alive until the garbage collector ran.
            same_pass = weakref.proxy(pass_)
            pass_.context = lambda: torch.cat([a.context(same_pass) for a in givers], dim=1)
        return pass_

    def place(self, device: torch.device) -> Self:
        return self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def load_initial_weights(self) -> None:
        weights = self.blueprint.detector.weights
        if isinstance(weights, Path) and (description := _description(weights)):
            same = [Category(**c).key for c in description["classes"]] == [
                category.key for category in self.blueprint.classes
            ]
            state = {
                name.removeprefix("detector."): tensor
                for name, tensor in read_weights(weights).items()
                if name.startswith("detector.")
            }
            load_weights(self.detector, state, weights, () if same else self.detector.class_layers)
        elif weights is not None:
            self.detector.load_pretrained(weights)

    def save(self, path: Path) -> None:
        # The path of the initial weights says nothing to others, and may say too much of the user.
        detector = self.blueprint.detector.model_copy(update={"weights": None})
        needed = any(spec.context_size() for spec in self.blueprint.aligners)
        changes = {"detector": detector, "aligners_at_inference": needed}
        blueprint = self.blueprint.model_copy(update=changes)
        write_weights(path, self.state_dict(), {"dafw": blueprint.model_dump_json()})

    @classmethod
    def load(cls, model: str | Path, *, to_train: bool = False) -> Self:
        """Leaves out aligners that only serve training, whose plugins may not be installed."""
        path = Path(model)
        weights = read_weights(path)
        description = _description(path)
        if not description:
            raise UserError(f"{path}: is not a dafw model. Use a run's model.safetensors.")
        if description["format"] > FORMAT:
            raise UserError(f"{path}: was written by a newer dafw. Upgrade to open it.")
        if not (to_train or description.get("aligners_at_inference")):
            description["aligners"] = []
            weights = {name: t for name, t in weights.items() if name.startswith("detector.")}
        try:
            loaded = cls(Blueprint.model_validate(description))
        except ValidationError as error:
            raise UserError(f"{path}: cannot be built here: {error.errors()[0]['msg']}") from None
        load_weights(loaded, weights, path)
        return loaded.eval()


def _description(path: Path) -> dict | None:
    try:
        with safe_open(path, "pt") as file:
            return json.loads((file.metadata() or {})["dafw"])
    except SafetensorError, KeyError, ValueError:
        return None
