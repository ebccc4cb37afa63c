"""Settings of the pseudo-labelers."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from dafw.plugin import SMALL_SIDE, Installed, OnlineLabelerSpec, PseudoLabelerSpec, View

if TYPE_CHECKING:
    from dafw.nn import Detector, OnlineLabeler, PseudoLabeler

Score = Annotated[float, Field(ge=0, le=1)]


class ThresholdScheduleSpec(PseudoLabelerSpec):
    """Rounds of self-training on confident detections (Pasqualino et al. 2022, Algorithm 1)."""

    type: Literal["threshold_schedule"] = "threshold_schedule"
    thresholds: Annotated[tuple[Score, ...], Field(min_length=1)] = (0.5, 0.6)
    """The lowest score of a label, for each round. The paper has 0.75, 0.8, 0.85, 0.9."""
    ignore_above: Score | None = 0.3
    """A detection between this and the threshold is ignored. With null it is background."""

    def rounds(self) -> list[Self]:
        return [self.model_copy(update={"thresholds": (score,)}) for score in self.thresholds]

    def build(self) -> PseudoLabeler:
        from .threshold import Threshold

        return Threshold(self.thresholds[0], self.ignore_above)


class AutoThresholdSpec(PseudoLabelerSpec):
    """Self-training whose thresholds set themselves, for each class and camera."""

    type: Literal["auto_threshold"] = "auto_threshold"
    num_rounds: PositiveInt = 1
    ignore_share: Score = 0.4
    """A detection between this share of its threshold and the threshold is ignored."""

    def rounds(self) -> list[Self]:
        return [self.model_copy(update={"num_rounds": 1})] * self.num_rounds

    def build(self) -> PseudoLabeler:
        from .auto_threshold import AutoThreshold

        return AutoThreshold(self.ignore_share)


class MagnifierSpec(AutoThresholdSpec):
    """Teaches a detector what it sees only in magnified images: small and touching objects."""

    type: Literal["magnifier"] = "magnifier"  # type: ignore[assignment]
    num_rounds: NonNegativeInt = 1
    views: Annotated[tuple[View, ...], Field(min_length=1)] = (View(zoom=1.5),)
    calibrate: bool = True
    passes: PositiveInt | None = 2
    lr_factor: PositiveFloat = 0.5
    classify: bool = False

    def for_objects(self, small: float, large: float) -> dict[str, Any]:
        # With nothing more to see, a round would only entrench the detector's mistakes.
        return {"num_rounds": int(small < SMALL_SIDE)}


class CloseUpSpec(PseudoLabelerSpec):
    """Labels small objects from magnified cuttings, with thresholds for each class and camera."""

    type: Literal["close_up"] = "close_up"
    num_rounds: NonNegativeInt = 1
    close_ups: Annotated[int, Field(ge=0, le=64)] = 2
    """The most for each frame."""
    magnification: Annotated[float, Field(gt=1, le=4)] = 2
    sure_share: Score = 0.52
    """A label scores at least this share of its class's best scores on that camera."""
    doubtful_share: Score = 0.32
    """A detection between this share and that is ignored: it is neither label nor background."""
    still_share: Score | None = 0.15
    """Of a class that moves, a middling box is ignored if it stays for this share of the frames."""
    lr_factor: PositiveFloat = 0.5
    target_weight: NonNegativeFloat = 1
    regress: bool = False
    empty_is_background: bool = True

    def rounds(self) -> list[Self]:
        return [self.model_copy(update={"num_rounds": 1})] * self.num_rounds

    def effort(self) -> float:
        return super().effort() + 0.2 * self.close_ups

    def build(self) -> PseudoLabeler:
        from .close_up import CloseUp

        return CloseUp(self)


class ChainSpec(PseudoLabelerSpec):
    """Labelers in a row: each takes the labels of the one before for its detections."""

    type: Literal["chain"] = "chain"
    labelers: Annotated[tuple[Installed[PseudoLabelerSpec], ...], Field(min_length=1)] = (
        ThresholdScheduleSpec(),
    )
    """Each labels as in its first round. The round's own settings are the chain's."""

    def build(self) -> PseudoLabeler:
        from .chain import Chain

        return Chain([labeler.build() for labeler in self.labelers])


class ExpansionSpec(PseudoLabelerSpec):
    """Cross-depiction expansion (Cai et al. 2015): an image's best box, if it wins clearly."""

    type: Literal["expansion"] = "expansion"
    min_score: Score = 0.31
    """The default is the logistic function of the paper's SVM score of -0.8."""
    margin: NonNegativeFloat = 0.1
    """The least lead, in log odds, over the best box of any other class."""

    def build(self) -> PseudoLabeler:
        from .expansion import Expansion

        return Expansion(self.min_score, self.margin)


class MeanTeacherSpec(OnlineLabelerSpec):
    """A moving average of the student labels weak views, and the student learns on strong ones."""

    type: Literal["mean_teacher"] = "mean_teacher"
    labels: Literal["hard", "soft"] = "hard"
    """`hard` keeps the boxes above `threshold`; `soft` distils the teacher's scores and boxes."""
    threshold: Score = 0.5
    """Published: 0.8, which a short run seldom reaches."""
    momentum: Annotated[float, Field(ge=0, lt=1)] | None = None
    """Published: 0.9996. By default the average remembers a sixth of the round."""
    weak_source: bool = False
    """Train on the source's weak views as well as its strong ones."""
    target_masking: Literal["erase", "blocks"] = "erase"
    """Fill three rectangles with noise, as for the source, or blank half of the 32-pixel blocks."""
    burn_in: NonNegativeInt = 0
    """Steps of a first round on the source alone, with strong views and the average."""

    def rounds(self) -> list[Self]:
        main = self.model_copy(update={"burn_in": 0})
        first = main.model_copy(update={"steps": self.burn_in, "target_weight": 0.0})
        return [first, main] if self.burn_in else [main]

    def needs_distillation(self) -> bool:
        return self.labels == "soft"

    def build(self, student: Detector, steps: int) -> OnlineLabeler:
        from .mean_teacher import MeanTeacher

        return MeanTeacher(self, student, steps)
