"""The parts of a classifier of whole images. Features are arrays [examples, dimensions]."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
from torch import Tensor, nn

Projection = Callable[[np.ndarray], np.ndarray]


class Encoder(nn.Module, ABC):
    """What it learns must be in its `state_dict`, which is stored between the two calls."""

    @abstractmethod
    def fit(self, images: Sequence[Tensor]) -> None:
        """Each image is [3, H, W] from 0 to 1, at its own size, and is read when indexed."""

    @abstractmethod
    def encode(self, images: Sequence[Tensor]) -> Tensor:
        """[len(images), D]."""


class Subspace(ABC):
    @abstractmethod
    def fit(
        self, source: np.ndarray, labels: np.ndarray, target: np.ndarray
    ) -> tuple[Projection, Projection]:
        """Maps from the source's features and from the target's into one space."""


class Classifier(ABC):
    @abstractmethod
    def classify(
        self, source: np.ndarray, labels: np.ndarray, target: np.ndarray, test: np.ndarray
    ) -> np.ndarray:
        """The label of each row of `test`. `target` is empty unless the spec `reads_target`."""
