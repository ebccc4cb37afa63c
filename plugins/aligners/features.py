"""The features that a discriminator sees."""

from collections.abc import Sequence

import torch
from torch import Tensor

from dafw.nn import Aligner, Pass, masked_mean, reverse_gradient

EPSILON = 1e-3

#: A domain's features [B, C, H, W], and the mask [B, 1, H, W] of what is not padding.
Masked = tuple[Tensor, Tensor]


def reversed_features(
    aligner: Aligner, passes: Sequence[Pass], tap: str, strength: float | Tensor, standardize: bool
) -> list[Masked]:
    """Each domain's features behind a gradient reversal of `strength`, which is logged."""
    maps = [(reverse_gradient(p.features(tap), strength), p.mask(tap)) for p in passes]
    source, mask = maps[0]
    aligner.readings[f"{tap}_lambda"] = strength
    power = masked_mean(source.detach().square(), mask).mean()
    aligner.readings[f"{tap}_feature_rms"] = power.sqrt()
    return standardized(maps) if standardize else maps


def standardized(maps: Sequence[Masked]) -> list[Masked]:
    """Each channel with mean 0 and variance 1 over all domains together.

    With frozen BatchNorm nothing bounds a backbone's features, and it can raise the domain loss
    without limit by inflating them. After this step, inflating them changes nothing.
    """

    def overall(values: Sequence[Tensor]) -> Tensor:
        means = [masked_mean(value, mask).mean(0) for value, (_, mask) in zip(values, maps)]
        return torch.stack(means).mean(0)[:, None, None]

    mean = overall([features for features, _ in maps])
    centred = [features - mean for features, _ in maps]
    scale = (overall([features.square() for features in centred]) + EPSILON).rsqrt()
    return [(features * scale, mask) for features, (_, mask) in zip(centred, maps)]
