"""Settings of the deformable part model."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from dafw.plugin import DetectorSpec, Tap

if TYPE_CHECKING:
    from dafw.nn import Detector


class DpmSpec(DetectorSpec):
    """The deformable part model (Felzenszwalb et al. 2010). It reads nothing under `train`."""

    fits_itself = True
    exports = False

    type: Literal["dpm"] = "dpm"
    components: PositiveInt = 2
    """Shapes for each class. Each has a mirror twin."""
    parts: PositiveInt = 8
    root_cells: Annotated[int, Field(ge=16, le=100)] = 56
    """The area of a root filter in cells of 8×8 pixels, and so of the smallest object found."""
    levels_per_octave: PositiveInt = 5
    shortlist: PositiveInt | None = 128
    """Parts are placed for this many pairs of a root and a level, best first. Null is all."""
    c: PositiveFloat = 0.02
    """The SVM's weight of the hinge loss."""
    root_rounds: NonNegativeInt = 2
    """Rounds of relabelling and mining before the parts are added."""
    part_rounds: PositiveInt = 5
    """And after."""
    rivalry: NonNegativeFloat = 0
    """For images of one class: a box loses this multiple of its lag behind any other class."""
    min_score: float = -1.2
    """The lowest SVM score of a detection. Its reported score is the logistic function of that."""

    def taps(self) -> dict[str, Tap]:
        return {}

    def build(self, num_classes: int, context_size: int) -> Detector:
        from .detector import Dpm

        return Dpm(self, num_classes)
