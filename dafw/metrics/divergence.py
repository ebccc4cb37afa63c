"""The gap between domains (Cai et al. 2015): a Gaussian for each, on shared principal components.

J = KL₁₂ + KL₂₁ = ½[tr(Σ₂⁻¹Σ₁) + tr(Σ₁⁻¹Σ₂) + δᵀ(Σ₁⁻¹ + Σ₂⁻¹)δ] − k,  with δ = μ₁ − μ₂
"""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

COMPONENTS = 10
#: Half of the smallest domain must still fill a covariance matrix.
EXAMPLES_PER_COMPONENT = 6
PLOTTED_POINTS = 300


class Gap(BaseModel):
    domains: list[str] = []
    #: J for each pair. The diagonal is the baseline: J between random halves of one domain.
    divergence: list[list[float]]
    components: int
    counts: list[int]
    points: list[list[tuple[float, float]]]  # each domain on the first two components


def measure_gap(features: Sequence[np.ndarray]) -> Gap | None:
    """`features` has [examples, D] for each domain. None if one has too few examples."""
    from sklearn.decomposition import PCA  # slow to import

    counts = [len(domain) for domain in features]
    components = min(COMPONENTS, min(counts) // EXAMPLES_PER_COMPONENT, features[0].shape[1])
    union = np.concatenate(features)
    if components < 2 or not np.ptp(union, axis=0).any():
        return None
    reduced = PCA(components, random_state=0).fit_transform(union).astype(np.float64)
    rng = np.random.default_rng(0)
    domains = [
        rng.permutation(d) for d in np.split(reduced / reduced.std(), np.cumsum(counts[:-1]))
    ]
    divergence = [
        [symmetric_kl(*(np.array_split(a, 2) if a is b else (a, b))) for b in domains]
        for a in domains
    ]
    points = [domain[:PLOTTED_POINTS, :2].round(3).tolist() for domain in domains]
    return Gap(divergence=divergence, components=components, counts=counts, points=points)


def symmetric_kl(first: np.ndarray, second: np.ndarray) -> float:
    ridge = 1e-6 * np.eye(first.shape[1])  # a still camera's frames may not vary at all
    a, b = np.cov(first.T) + ridge, np.cov(second.T) + ridge
    shift = first.mean(0) - second.mean(0)
    spread = np.outer(shift, shift)
    traces = np.trace(np.linalg.solve(b, a + spread)) + np.trace(np.linalg.solve(a, b + spread))
    return round(float(traces / 2 - len(shift)), 6)
