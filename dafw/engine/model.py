"""A detector with its aligners, and the self-describing file that stores it."""

import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from torch import nn

from dafw.config.models import publisher
from dafw.data.sets import Category
from dafw.engine.blueprint import Blueprint, describe
from dafw.nn import Aligner, Batch, Detector, Pass, load_weights, read_weights
from dafw.nn.weights import write_weights

__all__ = ["Blueprint", "Model"]


class Model(Detector):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.blueprint = blueprint
        context_size = sum(spec.context_size() for spec in blueprint.aligners)
        self.detector = blueprint.detector.build(len(blueprint.classes), context_size)
        self.classes = self.detector.classes = [category.name for category in blueprint.classes]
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
        if isinstance(weights, Path) and (description := describe(weights)):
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
    def load(
        cls, model: str | Path, classes: Sequence[str] | None = None, *, to_train: bool = False
    ) -> Self:
        """Takes what `Blueprint.read` does."""
        loaded = cls(Blueprint.read(model, classes, to_train=to_train))
        if publisher(model):
            loaded.load_initial_weights()
        else:
            unbuilt = () if loaded.aligners else ("aligners.",)
            load_weights(loaded, read_weights(Path(model)), model, skip=unbuilt)
        return loaded.eval()
