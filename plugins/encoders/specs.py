"""Settings of the encoders."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from dafw.plugin import EncoderSpec, UserPath

if TYPE_CHECKING:
    from dafw.nn import Encoder

Side = Annotated[int, Field(ge=64, le=2048)]
Cell = Annotated[int, Field(ge=2, le=16)]


class LocalSpec(EncoderSpec):
    """Local descriptors on a grid, pooled over the whole image and over its quarters."""

    descriptor: Literal["sift", "gb", "ssd", "hog", "edgehog"] = "sift"
    """Dense SIFT, geometric blur, self-similarity, or HOG of the image or of its edges."""
    size: Side = 256
    """Each image is scaled so that its longer side has this many pixels."""
    step: PositiveInt = 5
    """Pixels between descriptors. HOG has one for each cell."""
    cells: Annotated[tuple[Cell, ...], Field(min_length=1)] = (4, 6, 8, 10)
    """The sizes in pixels of SIFT's bins and of HOG's cells."""
    noise: PositiveFloat = 30_000
    """For self-similarity, the squared difference of two 5×5 patches that is put down to noise."""
    samples: PositiveInt = 100_000
    """Descriptors to fit the vocabulary on."""


class BagOfWordsSpec(LocalSpec):
    """A spatial pyramid of visual words (Lazebnik et al. 2006)."""

    type: Literal["bag_of_words"] = "bag_of_words"
    words: PositiveInt = 1000

    def build(self) -> Encoder:
        from .bag_of_words import BagOfWords

        return BagOfWords(self)


class FisherVectorSpec(LocalSpec):
    """Improved Fisher vectors (Perronnin et al. 2010) on a spatial pyramid."""

    type: Literal["fisher_vector"] = "fisher_vector"
    dimensions: PositiveInt = 80
    """Principal components of a descriptor to keep."""
    gaussians: PositiveInt = 64

    def build(self) -> Encoder:
        from .fisher import FisherVector

        return FisherVector(self)


class PretrainedNetworkSpec(EncoderSpec):
    """The last features of a frozen network: AlexNet's fc7, or any model of timm."""

    type: Literal["pretrained_network"] = "pretrained_network"
    model: str = "vit_small_patch14_dinov2.lvd142m"
    """A timm name with its tag, or `alexnet` for torchvision's."""
    weights: Literal["pretrained"] | UserPath | None = "pretrained"
    """`pretrained` downloads them. Or a safetensors file, or null for random."""
    size: Side = 224
    """Each whole image is stretched to a square of this side."""

    def build(self) -> Encoder:
        from .network import PretrainedNetwork

        return PretrainedNetwork(self)
