"""Linear maps between the features of two domains. P_s and P_t are orthonormal bases [D, d]."""

from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from dafw.nn import Projection, Subspace

# The within-class scatter of few examples is singular, so LDA works on principal components.
LDA_COMPONENTS = 300


@dataclass(frozen=True)
class Principal(Subspace):
    """X P, with the basis of one domain for both."""

    dimensions: int
    of_target: bool

    def fit(
        self, source: np.ndarray, labels: np.ndarray, target: np.ndarray
    ) -> tuple[Projection, Projection]:
        onto = _times(principal_basis(target if self.of_target else source, self.dimensions))
        return onto, onto


@dataclass(frozen=True)
class Alignment(Subspace):
    """Fernando et al. 2013: X_s P_s P_sᵀ P_t, and X_t P_t."""

    dimensions: int

    def fit(
        self, source: np.ndarray, labels: np.ndarray, target: np.ndarray
    ) -> tuple[Projection, Projection]:
        ours, theirs = (principal_basis(domain, self.dimensions) for domain in (source, target))
        return _times(ours @ (ours.T @ theirs)), _times(theirs)


@dataclass(frozen=True)
class GeodesicFlow(Subspace):
    """Gong et al. 2012: X G^½, where G = ∫₀¹ Φ(t) Φ(t)ᵀ dt along the geodesic from P_s to P_t."""

    dimensions: int
    discriminant: bool

    def fit(
        self, source: np.ndarray, labels: np.ndarray, target: np.ndarray
    ) -> tuple[Projection, Projection]:
        ours = (
            discriminant_basis(source, labels)
            if self.discriminant
            else principal_basis(source, self.dimensions)
        )
        theirs = principal_basis(target, min(self.dimensions, ours.shape[1]))
        onto = _times(flow_root(ours[:, : theirs.shape[1]], theirs))
        return onto, onto


def flow_root(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """R [D, 2d] with R Rᵀ = G. The geodesic is Φ(t) = A cos tθ + B sin tθ."""
    u, cosines, v = np.linalg.svd(start.T @ end)
    angles = np.arccos(cosines.clip(0, 1))
    a = start @ u
    b = (end @ v.T - a * cosines) / np.where(angles > 1e-6, np.sin(angles), np.inf)
    s, c = np.sinc(2 * angles / np.pi) / 2, np.sin(angles) * np.sinc(angles / np.pi) / 2
    # Each pair of columns has the moments [[½ + s, c], [c, ½ − s]]; this is their Cholesky factor.
    first = np.sqrt(0.5 + s)
    return np.hstack(
        [a * first + b * c / first, b * np.sqrt((0.5 - s - (c / first) ** 2).clip(min=0))]
    )


def principal_basis(features: np.ndarray, dimensions: int) -> np.ndarray:
    count = min(dimensions, *features.shape)
    solver = "arpack" if count < min(features.shape) // 10 else "full"
    return PCA(count, svd_solver=solver, random_state=0).fit(features.astype(float)).components_.T


def discriminant_basis(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    count = min(LDA_COMPONENTS, len(features) // 2, features.shape[1])
    basis = PCA(count, random_state=0).fit(features).components_.T.astype(float)
    directions = LinearDiscriminantAnalysis().fit(features @ basis, labels).scalings_
    return np.linalg.qr(basis @ directions).Q


def _times(matrix: np.ndarray) -> Projection:
    return lambda features: features @ matrix
