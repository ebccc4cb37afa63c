"""Random looks for each image. Nothing moves."""

import math
from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor
from torch.nn import functional as F

from dafw.nn import Batch, Transform

from .specs import RecolourSpec


class Recolour(Transform):
    def __init__(self, spec: RecolourSpec) -> None:
        super().__init__()
        self.spec = spec

    def forward(self, batches: Sequence[Batch]) -> Sequence[Batch]:
        return [self._batch(batch, Random(int(torch.randint(2**62, ())))) for batch in batches]

    def _batch(self, batch: Batch, rng: Random) -> Batch:
        strength = self.spec.strength if batch.role == "source" else self.spec.camera_strength
        images = batch.images.clone()
        for image, (height, width) in zip(images, batch.sizes.tolist()):
            image[:, :height, :width] = _recoloured(image[:, :height, :width], strength, rng)
        return batch._replace(images=images)


def _recoloured(x: Tensor, strength: float, rng: Random) -> Tensor:
    """`x` is [3, H, W]."""

    def factor(spread: float) -> float:
        return math.exp(rng.uniform(-spread, spread) * strength)

    if rng.random() < 0.85:
        gains = torch.tensor([factor(0.15) for _ in range(3)])[:, None, None] * factor(0.25)
        x = x ** factor(0.5) * gains.to(x.device, non_blocking=True)
        x = x.mean().lerp(x, factor(0.4))
        x = x.mean(0, keepdim=True).lerp(x, factor(0.5))
    if rng.random() < 0.3 * strength:
        x = x.mean(0, keepdim=True)
        x = 1 - x if rng.random() < 0.4 else x  # to a thermal camera, dark coats glow
    if rng.random() < 0.3 * strength:
        shape, share = x.shape[1:], rng.uniform(0.35, 0.8)
        fewer = [max(round(side * share), 1) for side in shape]
        coarse = F.interpolate(x[None], fewer, mode="bilinear", antialias=True)
        x = F.interpolate(coarse, shape, mode="bilinear")[0]
    if rng.random() < 0.2 * strength:
        x = x + torch.randn_like(x[:1]) * rng.uniform(0, 0.04)
    return x.clamp(0, 1)
