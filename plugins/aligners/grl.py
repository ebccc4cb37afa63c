"""MDA-RetinaNet's alignment (Pasqualino et al. 2022).

L = weight · Σ over domains d of CE(D(GRL_λ(features of d)), the class of d)

The paper's minus sign is the reversal layer's: D descends on L, and the backbone ascends.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from dafw.nn import Aligner, Pass, masked_mean
from dafw.plugin import Tap

from .classifiers import accuracy, log_probabilities, normal, num_logits, pointwise, ramp
from .features import EPSILON, Masked, reversed_features
from .specs import GrlSpec


class Grl(Aligner):
    def __init__(
        self, spec: GrlSpec, taps: Mapping[str, Tap], domain_classes: Sequence[int]
    ) -> None:
        super().__init__()
        self.spec, self.domain_classes = spec, domain_classes
        kind = MomentDiscriminator if spec.discriminator == "moments" else PaperDiscriminator
        self.discriminators = nn.ModuleDict(
            {level: kind(spec, taps[level].channels, domain_classes) for level in spec.levels}
        )

    def losses(self, passes: Sequence[Pass], progress: float) -> dict[str, Tensor]:
        spec, losses = self.spec, {}
        strength = ramp(progress, spec.max_lambda)
        for level, discriminator in self.discriminators.items():
            robust = isinstance(discriminator, MomentDiscriminator)
            maps = reversed_features(self, passes, level, strength, standardize=robust)
            log_ps = discriminator(maps)  # [B, classes] for each domain
            entropies = [-log_p[:, c].mean() for log_p, c in zip(log_ps, self.domain_classes)]
            losses[level] = spec.weight * torch.stack(entropies).sum()
            if isinstance(discriminator, MomentDiscriminator):
                losses[f"{level}_penalty"] = spec.weight * discriminator.penalty()
            self.readings |= accuracy(level, log_ps, self.domain_classes)
        return losses


class PaperDiscriminator(nn.Module):
    """Two 1×1 convolutions, the mean over the image, and a linear classifier."""

    def __init__(self, spec: GrlSpec, channels: int, domain_classes: Sequence[int]) -> None:
        super().__init__()
        self.pooled = spec.discriminator == "paper"
        hidden = max(channels // 2, 1)
        self.encoder = pointwise(channels, channels, hidden, std=0.01)
        self.classifier = normal(nn.Conv2d(hidden, num_logits(domain_classes), 1, bias=False), 0.01)

    def forward(self, maps: Sequence[Masked]) -> list[Tensor]:
        # The classifier is linear, so pooling its logits is the same as pooling before it.
        logits = [(self.classifier(self.encoder(features)), mask) for features, mask in maps]
        if self.pooled:
            return [log_probabilities(masked_mean(*masked)) for masked in logits]
        return [masked_mean(log_probabilities(values), mask) for values, mask in logits]


class MomentDiscriminator(nn.Module):
    """A linear classifier of each image's channel means and standard deviations.

    A free discriminator finds whatever faint cue separates the domains, and the backbone scrambles
    its features to hide that cue. An L2 penalty keeps this one's weights along the large
    differences between the domains, so the reversed gradient closes those and then fades.
    """

    #: Stored weights are smaller by this factor, so that Adam lets them keep up with the backbone.
    PACE = 3

    def __init__(self, spec: GrlSpec, channels: int, domain_classes: Sequence[int]) -> None:
        super().__init__()
        self.strength = spec.penalty
        self.stored = nn.Parameter(torch.zeros(max(domain_classes) + 1, 2 * channels))

    def penalty(self) -> Tensor:
        return self.strength * (self.PACE * self.stored).square().sum() / 2

    def forward(self, maps: Sequence[Masked]) -> list[Tensor]:
        moments = [_moments(features, mask) for features, mask in maps]  # [B, 2C] each
        centre = torch.stack([domain.mean(0) for domain in moments]).mean(0)
        return [log_probabilities((m - centre) @ (self.PACE * self.stored).T) for m in moments]


def _moments(features: Tensor, mask: Tensor) -> Tensor:
    mean = masked_mean(features, mask)
    variance = masked_mean((features - mean[:, :, None, None]).square(), mask)
    return torch.cat([mean, (variance + EPSILON).sqrt()], dim=1)
