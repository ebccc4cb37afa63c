"""One-versus-all SVMs, with the χ² map and with self-training."""

import numpy as np
from sklearn.svm import SVC, LinearSVC

from dafw.nn import Classifier
from dafw.plugin import UserError

from .specs import SvmSpec

#: VLFeat's sampling period and spectrum, for a kernel of degree ½.
PERIOD, SPECTRUM = 0.7928, (0.8255, 0.2137)
# Up to here all classes share one Gram matrix, which is far quicker but grows with the square.
MAX_GRAM_SIDE = 8000
FINAL_SHARE = 0.9


class Svm(Classifier):
    def __init__(self, spec: SvmSpec) -> None:
        self.spec = spec

    def classify(
        self, source: np.ndarray, labels: np.ndarray, target: np.ndarray, test: np.ndarray
    ) -> np.ndarray:
        if self.spec.kernel == "chi2":
            source, target, test = map(chi2_map, (source, target, test))
        weights, biases = fit_one_versus_all(source, labels, self.spec.c)
        for number in range(1, self.spec.self_training_rounds + 1):
            share = FINAL_SHARE * number / self.spec.self_training_rounds
            scores = target @ weights + biases
            if self.spec.same_proportions:
                scores = _levelled(scores, np.bincount(labels) / len(labels))
            rows, guesses = _surest(scores, share)
            both = np.concatenate([source, target[rows]]), np.concatenate([labels, guesses])
            weights, biases = fit_one_versus_all(*both, self.spec.c)
        return (test @ weights + biases).argmax(1)


def fit_one_versus_all(
    features: np.ndarray, labels: np.ndarray, c: float
) -> tuple[np.ndarray, np.ndarray]:
    """Weights [D, classes] and biases [classes]. `labels` count from 0, and none is missing."""
    scale = float(np.einsum("nd,nd->n", features, features).mean()) or 1
    members = [labels == label for label in range(labels.max() + 1)]
    if len(features) > MAX_GRAM_SIDE:
        scaled = features / scale**0.5
        fits = [LinearSVC(C=c, loss="hinge", random_state=0).fit(scaled, own) for own in members]
        weights = np.stack([fit.coef_[0] for fit in fits], axis=1) / scale**0.5
    else:
        gram = (features @ features.T).astype(float) / scale
        fits = [SVC(C=c, kernel="precomputed").fit(gram, own) for own in members]
        duals = np.zeros((len(features), len(fits)), features.dtype)
        for label, fit in enumerate(fits):
            duals[fit.support_, label] = fit.dual_coef_[0]
        weights = features.T @ duals / scale
    return weights, np.array([fit.intercept_[0] for fit in fits])


def chi2_map(histograms: np.ndarray) -> np.ndarray:
    """x → √(√x L)·[√κ₀, √(2κ₁) cos(L ln x), √(2κ₁) sin(L ln x)], once each row sums to 1."""
    if (histograms < 0).any():
        raise UserError(
            "classifier.kernel: chi2 needs features that are never negative. Use linear."
        )
    shares = histograms / histograms.sum(1, keepdims=True).clip(min=1e-12)
    size, phase = np.sqrt(np.sqrt(shares) * PERIOD), PERIOD * np.log(shares.clip(min=1e-12))
    wave = size * (2 * SPECTRUM[1]) ** 0.5
    return np.hstack([size * SPECTRUM[0] ** 0.5, wave * np.cos(phase), wave * np.sin(phase)])


def _levelled(scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Less each class's score for its typical member, if it has that share of the rows.

    Otherwise a class that the new domain weakens loses its examples to a similar one for good.
    """
    return scores - [np.quantile(own, 1 - share / 2) for own, share in zip(scores.T, shares)]


def _surest(scores: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """That share of the rows guessed to be of each class, by their lead over the runner-up."""
    guesses, ranked = scores.argmax(1), np.sort(scores, axis=1)
    order = np.argsort(ranked[:, -2] - ranked[:, -1], kind="stable")
    by_class = [order[guesses[order] == label] for label in range(scores.shape[1])]
    rows = np.concatenate([own[: round(share * len(own))] for own in by_class])
    return rows, guesses[rows]
