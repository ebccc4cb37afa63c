"""The specs of the methods that label the targets."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from dafw.plugin.base import Spec
from dafw.settings import Settings

if TYPE_CHECKING:
    from dafw.nn import Detector, OnlineLabeler, PseudoLabeler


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
    """Learn their classes. Otherwise they only say that some object is there."""

    def leaves_notes(self) -> Mapping[str, str]:
        return {} if self.classify else {"unsure_classes": "classify: false"}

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
    frames: PositiveInt | None = None
    """Label at most this many images of each target."""
    empty_is_background: bool = False
    """Train on an image without a pseudo-label as background. Otherwise it adds no such loss."""

    @abstractmethod
    def build(self) -> PseudoLabeler:
        """The labeler of one of `rounds()`."""

    def effort(self) -> float:
        """About how many plain detections of an image its labels cost, for `adapt`'s forecast."""
        return sum(view.zoom**2.5 for view in self.views) + self.calibrate

    def limit(self, draws: int) -> int | None:
        """How many of a target's images to label, for a round that draws so many."""
        by_passes = self.passes and max(draws // self.passes, 1)
        return min(filter(None, (self.frames, by_passes)), default=None)


class OnlineLabelerSpec(SelfTrainingSpec):
    """Labels each batch as it is trained on."""

    def needs_distillation(self) -> bool:
        """Whether it calls `Pass.distil`, which not every detector has."""
        return False

    @abstractmethod
    def build(self, student: Detector, steps: int) -> OnlineLabeler:
        """The labeler of one of `rounds()`, which lasts `steps`."""
