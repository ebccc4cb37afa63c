"""Settings of the transforms."""

import math
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, PositiveFloat

from dafw.plugin import TransformSpec

if TYPE_CHECKING:
    from dafw.nn import Transform

Strength = Annotated[float, Field(ge=0, le=2)]
#: The sides in pixels between which the source's typical object is shown.
SHOWN_SIDES = 20, 220


class MosaicSpec(TransformSpec):
    """Pictures pieced together from cuttings around objects, each at a scale of its own."""

    type: Literal["mosaic"] = "mosaic"
    size: Annotated[int, Field(ge=64, le=2048, multiple_of=32)] = 384
    """The side of a picture. Attention makes small ones cheaper, pixel for pixel."""
    zoom: tuple[PositiveFloat, PositiveFloat] = (0.4, 1.4)
    """The range of a cutting's scale, for the source."""
    camera_zoom: tuple[PositiveFloat, PositiveFloat] = (0.45, 1.3)
    """And for the cameras. Shrunk, their easy objects become hard ones with the right labels."""
    stretch: Annotated[float, Field(ge=1, le=4)] = 1.4
    """The largest random change of a cutting's aspect ratio, either way."""

    def for_objects(self, small: float, large: float) -> dict[str, Any]:
        low, high = (side / math.sqrt(small * large) for side in SHOWN_SIDES)
        return {"zoom": [round(min(low, 0.6), 2), round(max(min(high, 1.4), 0.7), 2)]}

    def build(self) -> Transform:
        from .mosaic import Mosaic

        return Mosaic(self)


class RecolourSpec(TransformSpec):
    """Other cameras' looks: gamma, gain, contrast, saturation, grey, negatives, blur and noise."""

    type: Literal["recolour"] = "recolour"
    strength: Strength = 1
    """For the source."""
    camera_strength: Strength = 0.5

    def build(self) -> Transform:
        from .recolour import Recolour

        return Recolour(self)
