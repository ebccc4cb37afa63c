"""Settings of the translators."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from dafw.plugin import TranslatorSpec

if TYPE_CHECKING:
    from dafw.nn import Translator


class CycleGanSpec(TranslatorSpec):
    """CycleGAN (Zhu et al. 2017) from the source to the merged targets.

    The defaults suit a CPU; `scale/paper.yaml` has the published sizes.
    """

    type: Literal["cyclegan"] = "cyclegan"
    steps: PositiveInt = 800
    batch: PositiveInt = 1
    crop: Annotated[int, Field(ge=24, multiple_of=4)] = 48
    """The side of a training crop, in the images' own pixels."""
    width: PositiveInt = 16
    """Channels of the first layer of all four networks."""
    blocks: NonNegativeInt = 3
    """Residual blocks in a generator."""
    discriminator_layers: Annotated[int, Field(ge=1, le=3)] = 2
    """Strided layers of a discriminator: 3 sees patches of 70 pixels, and 2 of 34."""
    skip: bool = True
    """Generators add a learnt change to their input, so a short fit keeps the picture intact."""
    lr: PositiveFloat = 1e-3
    decay: Annotated[float, Field(ge=0, le=1)] = 0.5
    """The last share of the steps, over which the rate falls to zero."""
    cycle_weight: NonNegativeFloat = 0.5
    """Published: 10, which with `skip` holds the generators at the identity."""
    identity_weight: NonNegativeFloat = 0
    """Published: 5."""
    history: NonNegativeInt = 50
    """Earlier translations kept to show to a discriminator."""

    def build(self) -> Translator:
        from .cyclegan import CycleGan

        return CycleGan(self)


class StyleBankSpec(TranslatorSpec):
    styles: PositiveInt = 128
    """Target images to take statistics from, equally many from each target."""


class FourierSpec(StyleBankSpec):
    """Fourier domain adaptation (Yang and Soatto 2020): a target's low-frequency amplitudes."""

    type: Literal["fourier"] = "fourier"
    cycles: Annotated[int, Field(ge=0, le=64)] = 2
    """The highest frequency that is swapped, in cycles per image. Higher ones leave blotches."""

    def build(self) -> Translator:
        from .statistics import Fourier

        return Fourier(self.styles, self.cycles)


class ColourStatisticsSpec(StyleBankSpec):
    """Gives each source image the mean and covariance of a target image's colours."""

    type: Literal["colour_statistics"] = "colour_statistics"

    def build(self) -> Translator:
        from .statistics import ColourStatistics

        return ColourStatistics(self.styles)
