"""The specs of the methods that make a detector."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import (
    NonNegativeInt,
    field_validator,
)

from dafw.errors import suggest
from dafw.plugin.base import Spec
from dafw.settings import resolve_path

if TYPE_CHECKING:
    from dafw.nn import Aligner, Backbone, Detector, Transform, Translator


@dataclass(frozen=True)
class Tap:
    """A feature map that a detector offers to aligners."""

    channels: int
    stride: int | None  # None for features of regions, which lie on no grid
    trainable: bool = True  # whether any weight beneath it learns


class BackboneSpec(Spec):
    plugin_kind = "backbone"

    @abstractmethod
    def taps(self) -> dict[str, Tap]:
        """Its maps, finest first: `c2` to `c5`, or none if it gives only tokens."""

    def frozen(self) -> bool:
        """Whether nothing in it learns."""
        return False

    @abstractmethod
    def build(self) -> Backbone: ...


@dataclass(frozen=True)
class Published:
    """A trained detector from outside dafw."""

    detector: DetectorSpec  # whose `weights` load it
    classes: Sequence[str]
    image_size: tuple[int, int]


class DetectorSpec(Spec):
    plugin_kind = "detector"
    weight_names: ClassVar[tuple[str, ...]] = ()
    #: Whether its passes have `distil`.
    distils: ClassVar[bool] = False
    #: Whether it is trained by its own `fit`, in place of its passes' losses.
    fits_itself: ClassVar[bool] = False
    #: Whether its detections can be traced to ONNX.
    exports: ClassVar[bool] = True
    #: The `Batch.notes` that its passes act on.
    reads_notes: ClassVar[tuple[str, ...]] = ()
    #: With a scheme, `SCHEME:NAME` stands for a model wherever a model file can.
    scheme: ClassVar[str | None] = None

    weights: str | Path | None = None
    """Initial weights: a name that the detector knows, a safetensors file, or null for random."""

    @field_validator("weights", mode="before")
    @classmethod
    def _name_or_file(cls, value: Any) -> str | Path | None:
        published = cls.scheme and isinstance(value, str) and value.startswith(f"{cls.scheme}:")
        if value is None or value in cls.weight_names or published:
            return value
        path = resolve_path(value)
        if not path.is_file():
            hint = "" if path.suffix else f" {suggest(path.name, [*cls.weight_names, 'null'])}"
            raise ValueError(f"there is no file {path}.{hint}")
        return path

    @classmethod
    def published(cls, name: str, classes: Sequence[str] | None) -> Published:
        """The model `SCHEME:name`, with those of `classes` that it can find, or all its own."""
        raise NotImplementedError

    def stores_features(self) -> bool:
        """Whether it has a `frozen_encoder`, for which `adapt` keeps a pool of pictures."""
        return False

    def to_tune(self) -> dict[str, Any]:
        """The settings under `train` that suit going on from a trained one; `adapt` asks."""
        return {}

    def taps(self) -> dict[str, Tap]:
        """The maps that aligners can read."""
        return {}

    @abstractmethod
    def build(self, num_classes: int, context_size: int) -> Detector:
        """An untrained detector, which takes `context_size` values per image from aligners."""


class AlignerSpec(Spec):
    plugin_kind = "aligner"

    domains: Literal["binary", "multiclass"] = "multiclass"
    """Whether the targets count as one domain or each as its own."""

    @abstractmethod
    def reads(self) -> Sequence[str]:
        """The names of the taps that it aligns."""

    def context_size(self) -> int:
        """The length of the vector that it hands to the detector, also at inference."""
        return 0

    @abstractmethod
    def build(self, taps: Mapping[str, Tap], domain_classes: Sequence[int]) -> Aligner:
        """`domain_classes` holds the class of each domain; the first is the source, class 0."""

    def domain_classes(self, num_targets: int) -> list[int]:
        return [0, *([1] * num_targets if self.domains == "binary" else range(1, num_targets + 1))]


class TransformSpec(Spec):
    plugin_kind = "transform"
    #: If so, a frozen encoder runs after it. If not, its batches come with their features.
    changes_pixels: ClassVar[bool] = True

    def reads_targets(self) -> bool:
        """Whether it needs the targets' images even where they have no pseudo-labels."""
        return False

    @abstractmethod
    def build(self) -> Transform: ...


class TranslatorSpec(Spec):
    plugin_kind = "translator"

    keep_source: bool = True
    """Train on the source images as well as their translations."""
    seed: NonNegativeInt | None = 0
    """One translator serves every seed of an experiment. Set null to fit one for each."""

    @abstractmethod
    def build(self) -> Translator: ...
