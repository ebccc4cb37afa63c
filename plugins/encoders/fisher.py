"""Fisher vectors. With posteriors q, mixture weights π and z = (x − μ) / σ:

u = Σ q z / (N √π),  v = Σ q (z² − 1) / (N √(2π)),  then sign(·)√|·| and unit length
"""

import warnings
from collections.abc import Sequence

import torch
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from torch import Tensor
from torch.nn import functional as F

from .local import LocalEncoder, random_state
from .specs import FisherVectorSpec

VARIANCE_FLOOR = 1e-4
MIN_POSTERIOR = 1e-6


class FisherVector(LocalEncoder):
    centre: Tensor
    axes: Tensor
    priors: Tensor
    means: Tensor
    variances: Tensor

    def __init__(self, spec: FisherVectorSpec) -> None:
        super().__init__(spec)
        size = spec.gaussians, min(spec.dimensions, self.length)
        shapes = {
            "centre": [self.length],
            "axes": [size[1], self.length],
            "priors": size[:1],
            "means": size,
            "variances": size,
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))

    def fit(self, images: Sequence[Tensor]) -> None:
        pca = PCA(len(self.axes), random_state=random_state())
        reduced = pca.fit_transform(self.sample(images, max(self.means.shape)).astype(float))
        floor = VARIANCE_FLOOR * max(reduced.var(0).max(), VARIANCE_FLOOR)
        mixture = GaussianMixture(
            len(self.priors),
            covariance_type="diag",
            reg_covar=floor,
            max_iter=20,
            random_state=random_state(),
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixture.fit(reduced)
        fitted = pca.mean_, pca.components_, mixture.weights_, mixture.means_, mixture.covariances_
        for buffer, values in zip(self.buffers(), fitted):
            buffer.copy_(torch.tensor(values.copy()))

    def encode(self, images: Sequence[Tensor]) -> Tensor:
        return torch.stack([self._pyramid(image) for image in images])

    def _pyramid(self, image: Tensor) -> Tensor:
        descriptors, quarters = self.describe(image)
        x = (descriptors - self.centre) @ self.axes.T
        parts = torch.stack([self.gradients(x[quarters == quarter]) for quarter in range(4)])
        # Dividing by N is left out: the unit length undoes it.
        regions = torch.cat([parts.sum(0, keepdim=True), parts])
        return F.normalize(regions.sign() * regions.abs().sqrt(), dim=1).flatten() / 5**0.5

    def gradients(self, x: Tensor) -> Tensor:
        """N u and N v, flat, for reduced descriptors `x` [N, D]."""
        means, variances, priors = self.means, self.variances, self.priors[:, None]
        powers = torch.cat([x, x * x], dim=1)
        weights = torch.cat([means / variances, -0.5 / variances], dim=1)
        offsets = self.priors.log() - (means**2 / variances + variances.log()).sum(1) / 2
        log_densities = torch.addmm(offsets, powers, weights.T)
        posteriors = F.threshold(log_densities.softmax(1), MIN_POSTERIOR, 0)
        mass, (first, second) = posteriors.sum(0)[:, None], (posteriors.T @ powers).chunk(2, dim=1)
        u = (first - mass * means) / (variances * priors).sqrt()
        squares = second - 2 * means * first + mass * means**2
        v = (squares / variances - mass) / (2 * priors).sqrt()
        return torch.cat([u.flatten(), v.flatten()])
