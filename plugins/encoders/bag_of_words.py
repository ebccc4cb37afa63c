"""Counts of each descriptor's nearest word, in the whole image and in its quarters."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor

from .local import LocalEncoder, random_state
from .specs import BagOfWordsSpec


class BagOfWords(LocalEncoder):
    words: Tensor

    def __init__(self, spec: BagOfWordsSpec) -> None:
        super().__init__(spec)
        self.register_buffer("words", torch.zeros(spec.words, self.length))

    def fit(self, images: Sequence[Tensor]) -> None:
        # Blank regions give one descriptor many times, which would start many equal words.
        sample = np.unique(self.sample(images, len(self.words)), axis=0)
        count = min(len(self.words), len(sample))
        means = KMeans(count, init="random", n_init=1, max_iter=20, random_state=random_state())
        self.words[:count] = torch.from_numpy(means.fit(sample).cluster_centers_)

    def encode(self, images: Sequence[Tensor]) -> Tensor:
        return torch.stack([self._histogram(image) for image in images])

    def _histogram(self, image: Tensor) -> Tensor:
        descriptors, quarters = self.describe(image)
        lengths = self.words.square().sum(1)
        # In pieces whose distances stay in the processor's cache.
        nearest = torch.cat(
            [
                _argmin(torch.addmm(lengths, piece, self.words.T, alpha=-2))
                for piece in descriptors.split(1024)
            ]
        )
        counts = torch.bincount(quarters * len(self.words) + nearest, minlength=4 * len(self.words))
        return torch.cat([counts.view(4, -1).sum(0), counts]) / (2 * len(nearest))


def _argmin(distances: Tensor) -> Tensor:
    """numpy's is vectorised, and several times as fast as torch's on a CPU."""
    if distances.is_cpu:
        return torch.from_numpy(distances.numpy().argmin(1))
    return distances.argmin(1)
