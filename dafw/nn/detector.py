"""A detector, and its lazy pass over one batch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

from PIL.Image import Image
from torch import Tensor, nn

from dafw.errors import UserError
from dafw.nn.batch import Batch, Detections, Example
from dafw.nn.loop import Loop
from dafw.nn.suppression import Suppression
from dafw.nn.weights import load_weights, read_weights

#: Marks what a pass computes only once.
once = cached_property


class Pass(ABC):
    """Computes only what is asked for, and that only once.

    A target batch that an aligner reads at `c3` therefore never runs the layers above it.
    """

    #: Set when aligners hand the detector a vector for each image: returns [B, context_size].
    context: Callable[[], Tensor] | None = None

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self._features: dict[str, Tensor] = {}

    def features(self, tap: str) -> Tensor:
        """[B, C, H, W]. Features of R regions come as [B, C, R, 1]."""
        if tap not in self._features:
            self._features.update(self.compute(tap))
        return self._features[tap]

    def mask(self, tap: str) -> Tensor:
        """[B, 1, H, W]: true where `features(tap)` shows the image and not its padding."""
        return self.batch.mask(self.features(tap))

    @abstractmethod
    def compute(self, tap: str) -> dict[str, Tensor]:
        """The features at `tap`, with any others that came out on the way."""

    @abstractmethod
    def losses(self) -> dict[str, Tensor]:
        """Named scalar losses against `batch.targets`."""

    @abstractmethod
    def detections(self) -> list[Detections]: ...

    def candidates(self) -> tuple[Tensor, Tensor]:
        """Clipped boxes [B, K, 4] and scores [B, K, classes] of a fixed shape, for static graphs.

        `suppress` with the detector's `suppression` must make the detections of them.
        """
        raise NotImplementedError

    def distil(self, teacher: Self) -> dict[str, Tensor]:
        """Named losses against the scores and boxes of a pass over the same geometry.

        `batch.targets` holds the teacher's confident detections, which say where to look.
        """
        raise NotImplementedError


class Detector(nn.Module, ABC):
    #: Names of the submodules that depend on the classes, which a start from other classes skips.
    class_layers: tuple[str, ...] = ()
    #: The names of its classes, which dafw sets once it is built.
    classes: Sequence[str] = ()
    suppression = Suppression()

    @abstractmethod
    def open(self, batch: Batch) -> Pass: ...

    def load_pretrained(self, weights: str | Path) -> None:
        """Load the spec's `weights`: one of its `weight_names`, or a file not made by dafw."""
        load_weights(self, read_weights(Path(weights)), weights)

    def fit(self, examples: Sequence[Example], loop: Loop) -> None:
        """Train without dafw's gradient descent, if the spec says that it `fits_itself`."""
        raise NotImplementedError

    def picture(self, classes: Sequence[str]) -> Image | None:
        """What it has learnt, for the report."""
        return None

    def frozen_encoder(self) -> nn.Module | None:
        """A first part that never learns, from images to `Encoded`; its `repr` gives its settings.

        dafw stores its output for each image, and supplies that as `batch.encoded`.
        """
        return None

    def backbone_parameters(self) -> Iterable[nn.Parameter]:
        """The parameters that `train.backbone_lr_factor` applies to."""
        return ()

    def rate_factors(self, backbone_factor: float) -> dict[nn.Parameter, float]:
        """What scales `train.lr` for each parameter that does not simply take it."""
        return dict.fromkeys(self.backbone_parameters(), backbone_factor)

    def save_native(self, folder: Path) -> None:
        """Write it back in the form of the library that it came from."""
        raise UserError("This model did not come from Hugging Face, so it has no such form.")
