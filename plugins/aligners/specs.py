"""Settings of the aligners."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from dafw.plugin import AlignerSpec, Tap

if TYPE_CHECKING:
    from dafw.nn import Aligner


class GrlSpec(AlignerSpec):
    """Domain discriminators behind gradient reversal: MDA-RetinaNet (Pasqualino et al. 2022)."""

    type: Literal["grl"] = "grl"
    levels: Annotated[tuple[str, ...], Field(min_length=1)] = ("c3",)
    """The taps that each get a discriminator, such as c3 to c5 and p3 to p5."""
    discriminator: Literal["moments", "paper", "paper_unpooled", "dense"] = "moments"
    """`paper` is the authors' network, which can wreck the detector in a short run;
    `paper_unpooled` is the same with a prediction for each location; `dense` is Adaptive
    Teacher's, with 3×3 convolutions."""
    penalty: PositiveFloat = 10
    """The L2 penalty on the `moments` discriminator. A higher one aligns more gently."""
    weight: NonNegativeFloat = 1.2
    """Weight of each domain's cross-entropy. The paper's code has 0.2."""
    max_lambda: NonNegativeFloat = 0.5
    """The cap on λ, which rises from 0 and scales the reversed gradient."""

    def reads(self) -> Sequence[str]:
        return self.levels

    def replays(self) -> bool:
        return True

    def build(self, taps: Mapping[str, Tap], domain_classes: Sequence[int]) -> Aligner:
        from .grl import Grl

        return Grl(self, taps, domain_classes)


class BaselineSpec(AlignerSpec):
    """A method published for one target, which therefore merges the targets by default."""

    domains: Literal["binary", "multiclass"] = "binary"
    """Whether the targets count as one domain or each as its own."""


class DaRetinaNetSpec(BaselineSpec):
    """DA-RetinaNet (Pasqualino et al. 2021): focal-loss discriminators on C3, C4 and C5."""

    type: Literal["da_retinanet"] = "da_retinanet"
    levels: Annotated[tuple[Literal["c3", "c4", "c5"], ...], Field(min_length=1)] = (
        "c3",
        "c4",
        "c5",
    )
    strength: NonNegativeFloat = 0.2
    """Scales λ, which rises to 0.5 at C3 and C4 and to 0.1 at C5. Published: 1."""
    standardize: bool = True
    """Standardise the features first, so that inflating them gains nothing. Published: false."""

    def reads(self) -> Sequence[str]:
        return self.levels

    def replays(self) -> bool:
        return True

    def build(self, taps: Mapping[str, Tap], domain_classes: Sequence[int]) -> Aligner:
        from .da_retinanet import DaRetinaNet

        return DaRetinaNet(self, taps, domain_classes)


class DaFasterSpec(BaselineSpec):
    """DA-Faster R-CNN (Chen et al. 2018): image and instance discriminators that must agree."""

    type: Literal["da_faster"] = "da_faster"
    level: str = "c4"
    """The tap of the image discriminator."""
    strength: NonNegativeFloat = 0.01
    """The constant λ of the gradient reversal. Published: 0.1."""
    consistency_weight: NonNegativeFloat = 0.1
    standardize: bool = True
    """Standardise the features first, so that inflating them gains nothing. Published: false."""

    def reads(self) -> Sequence[str]:
        return self.level, "roi"

    def build(self, taps: Mapping[str, Tap], domain_classes: Sequence[int]) -> Aligner:
        from .da_faster import DaFaster

        return DaFaster(self, taps, domain_classes)


class StrongWeakSpec(BaselineSpec):
    """Strong-Weak (Saito et al. 2019): local and global discriminators, and a context vector."""

    type: Literal["strong_weak"] = "strong_weak"
    local_level: str = "c2"
    global_level: str = "c4"
    strength: NonNegativeFloat = 1
    """The constant λ of the gradient reversal."""
    weight: NonNegativeFloat = 0.1
    """Weight of both domain losses. Published: 1, and 0.1 for a simulated source."""
    gamma: NonNegativeFloat = 5
    """How much the global loss plays down images whose domain is obvious."""
    width: PositiveInt = 128
    """Length of each discriminator's pooled feature vector."""
    context: bool = True
    """Hand both pooled vectors to the detector, in training and at inference."""

    def reads(self) -> Sequence[str]:
        return self.local_level, self.global_level

    def context_size(self) -> int:
        return 2 * self.width if self.context else 0

    def build(self, taps: Mapping[str, Tap], domain_classes: Sequence[int]) -> Aligner:
        from .strong_weak import StrongWeak

        return StrongWeak(self, taps, domain_classes)


class MeanShiftSpec(AlignerSpec):
    """Trains on source images whose mean colour and frozen features are moved to a target's."""

    type: Literal["mean_shift"] = "mean_shift"
    share: Annotated[float, Field(ge=0, le=1)] = 0.75
    """Of the source's images that are moved."""
    only_naming: bool = False
    """Move only the frozen tokens that objects are classified from. With none, pixels move."""

    def leaves_notes(self) -> Mapping[str, str]:
        return {"class_shift": "only_naming: true"} if self.only_naming else {}

    def reads(self) -> Sequence[str]:
        return ()

    def build(self, taps: Mapping[str, Tap], domain_classes: Sequence[int]) -> Aligner:
        from .mean_shift import MeanShift

        return MeanShift(self, domain_classes)
