"""The specs of the methods that classify whole images."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from pydantic import NonNegativeInt

from dafw.plugin.base import Spec

if TYPE_CHECKING:
    from dafw.nn import Classifier, Encoder, Subspace


class EncoderSpec(Spec):
    plugin_kind = "encoder"

    seed: NonNegativeInt | None = 0
    """One encoder, fitted on this seed's training images, serves all. Null fits one for each."""

    @abstractmethod
    def build(self) -> Encoder: ...


class SubspaceSpec(Spec):
    plugin_kind = "subspace"

    @abstractmethod
    def build(self) -> Subspace: ...


class ClassifierSpec(Spec):
    plugin_kind = "classifier"

    def reads_target(self) -> bool:
        """Whether it learns from the target's unlabelled examples."""
        return False

    @abstractmethod
    def build(self) -> Classifier: ...
