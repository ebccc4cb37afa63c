"""1-NN by Euclidean distance."""

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from dafw.nn import Classifier


class NearestNeighbour(Classifier):
    def classify(
        self, source: np.ndarray, labels: np.ndarray, target: np.ndarray, test: np.ndarray
    ) -> np.ndarray:
        return labels[pairwise_distances_argmin(test.astype(float), source.astype(float))]
