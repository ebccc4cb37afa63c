"""Settings of the classifiers."""

from typing import TYPE_CHECKING, Literal

from pydantic import NonNegativeInt, PositiveFloat

from dafw.plugin import ClassifierSpec

if TYPE_CHECKING:
    from dafw.nn import Classifier


class SvmSpec(ClassifierSpec):
    """One-versus-all SVMs with the hinge loss."""

    type: Literal["svm"] = "svm"
    kernel: Literal["linear", "chi2"] = "linear"
    """`chi2` is the map of Vedaldi and Zisserman 2012, for histograms."""
    c: PositiveFloat = 10
    """The weight of the loss, for features scaled to a mean squared length of 1."""
    self_training_rounds: NonNegativeInt = 0
    """Each adds more of the target's examples, the surest of each class first."""
    same_proportions: bool = False
    """In those rounds, take the target's classes to be about as frequent as the source's."""

    def reads_target(self) -> bool:
        return self.self_training_rounds > 0

    def build(self) -> Classifier:
        from .svm import Svm

        return Svm(self)


class NearestNeighbourSpec(ClassifierSpec):
    """The class of the closest source example."""

    type: Literal["nearest_neighbour"] = "nearest_neighbour"

    def build(self) -> Classifier:
        from .nearest import NearestNeighbour

        return NearestNeighbour()
