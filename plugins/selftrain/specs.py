"""Settings of the pseudo-labelers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field

from dafw.plugin import PseudoLabelerSpec

if TYPE_CHECKING:
    from dafw.nn import PseudoLabeler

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
