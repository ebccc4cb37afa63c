"""The specs of the methods that make a detector."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from dafw.errors import suggest
from dafw.plugin.base import Spec
from dafw.settings import Settings, resolve_path

if TYPE_CHECKING:
    from dafw.nn import Aligner, Detector, OnlineLabeler, PseudoLabeler, Translator


@dataclass(frozen=True)
class Tap:
    """A feature map that a detector offers to aligners."""

    channels: int
    stride: int | None  # None for features of regions, which lie on no grid
    trainable: bool = True  # whether any weight beneath it learns


class DetectorSpec(Spec):
    plugin_kind = "detector"
    weight_names: ClassVar[tuple[str, ...]] = ()
    #: Whether its passes have `distil`.
    distils: ClassVar[bool] = False
    #: Whether it is trained by its own `fit`, in place of its passes' losses.
    fits_itself: ClassVar[bool] = False
    #: Whether its detections can be traced to ONNX.
    exports: ClassVar[bool] = True

    weights: str | Path | None = None
    """Initial weights: a name that the detector knows, a safetensors file, or null for random."""

    @field_validator("weights", mode="before")
    @classmethod
    def _name_or_file(cls, value: Any) -> str | Path | None:
        if value is None or value in cls.weight_names:
            return value
        path = resolve_path(value)
        if not path.is_file():
            hint = "" if path.suffix else f" {suggest(path.name, [*cls.weight_names, 'null'])}"
            raise ValueError(f"there is no file {path}.{hint}")
        return path

    @abstractmethod
    def taps(self) -> dict[str, Tap]: ...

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


class TranslatorSpec(Spec):
    plugin_kind = "translator"

    keep_source: bool = True
    """Train on the source images as well as their translations."""
    seed: NonNegativeInt | None = 0
    """One translator serves every seed of an experiment. Set null to fit one for each."""

    @abstractmethod
    def build(self) -> Translator: ...


class SelfTrainingSpec(Spec):
    """What the two kinds of pseudo-labeler share: rounds of training after the first."""

    plugin_kind = "pseudo_labeler"

    steps: PositiveInt | None = None
    """Training steps in each round. By default a third of `train.steps`."""
    restart: bool = False
    """Start each round from the initial weights, not from the previous round's."""
    lr_factor: PositiveFloat = 1
    """Scales `train.lr` in the rounds."""
    source_weight: NonNegativeFloat = 1
    """Weight of the source's detection loss in the rounds."""
    target_weight: NonNegativeFloat = 0.5
    """Weight of each target's detection loss."""
    regress: bool = True
    """Learn the positions of pseudo-labels, and not only what they show."""
    classify: bool = True
    """Learn their classes. Only a detector that finds objects of any class can do without."""

    def rounds(self) -> Sequence[Self]:
        """One spec for each round. Experiments whose first rounds are equal share them."""
        return [self]


class View(Settings):
    """A way to show an image to a detector."""

    flip: bool = False
    """Mirrored left to right."""
    zoom: Annotated[float, Field(ge=0.25, le=4)] = 1
    """Scales `data.image_size`."""


class PseudoLabelerSpec(SelfTrainingSpec):
    """Labels a target's images before each round."""

    views: Annotated[tuple[View, ...], Field(min_length=1)] = (View(),)
    """Detect in each of these, such as `{flip: true}` or `{zoom: 1.5}`, and merge the results."""
    calibrate: bool = False
    """Undo what `views` do to a typical box: zoomed, a detector draws tighter or looser ones."""
    passes: PositiveInt | None = None
    """Label only as many images as the round can pass over this often. By default all."""
    empty_is_background: bool = False
    """Train on an image without a pseudo-label as background. Otherwise it adds no such loss."""

    @abstractmethod
    def build(self) -> PseudoLabeler:
        """The labeler of one of `rounds()`."""


class OnlineLabelerSpec(SelfTrainingSpec):
    """Labels each batch as it is trained on."""

    def needs_distillation(self) -> bool:
        """Whether it calls `Pass.distil`, which not every detector has."""
        return False

    @abstractmethod
    def build(self, student: Detector, steps: int) -> OnlineLabeler:
        """The labeler of one of `rounds()`, which lasts `steps`."""
