"""MDA-RetinaNet's alignment (Pasqualino et al. 2022).

L = weight · Σ over domains d of CE(D(GRL_λ(features of d)), the class of d)

The paper's minus sign is the reversal layer's: D descends on L, and the backbone ascends.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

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
        kinds = {"moments": MomentDiscriminator, "dense": DenseDiscriminator}
        kind = kinds.get(spec.discriminator, PaperDiscriminator)
        self.discriminators = nn.ModuleDict(
            {level: kind(spec, taps[level].channels, domain_classes) for level in spec.levels}
        )

    def losses(self, passes: Sequence[Pass], progress: float) -> dict[str, Tensor]:
        spec, losses = self.spec, {}
        strength = ramp(progress, spec.max_lambda)
        for level, discriminator in self.discriminators.items():
            standardize = not isinstance(discriminator, PaperDiscriminator)
            maps = reversed_features(self, passes, level, strength, standardize)
            log_ps, guesses = discriminator(maps)
            entropies = [-log_p[:, c].mean() for log_p, c in zip(log_ps, self.domain_classes)]
            losses[level] = spec.weight * torch.stack(entropies).sum()
            self.readings |= accuracy(level, guesses, self.domain_classes)
        return losses


#: For each domain, log probabilities [B, classes]; and the scores of a discriminator that has not
#: yet learnt from this batch, on which its accuracy is measured.
Verdict = tuple[list[Tensor], list[Tensor]]


class PaperDiscriminator(nn.Module):
    """Two 1×1 convolutions, the mean over the image, and a linear classifier."""

    def __init__(self, spec: GrlSpec, channels: int, domain_classes: Sequence[int]) -> None:
        super().__init__()
        self.pooled = spec.discriminator == "paper"
        hidden = max(channels // 2, 1)
        self.encoder = pointwise(channels, channels, hidden, std=0.01)
        self.classifier = normal(nn.Conv2d(hidden, num_logits(domain_classes), 1, bias=False), 0.01)

    def forward(self, maps: Sequence[Masked]) -> Verdict:
        # The classifier is linear, so pooling its logits is the same as pooling before it.
        logits = [(self.classifier(self.encoder(features)), mask) for features, mask in maps]
        if self.pooled:
            log_ps = [log_probabilities(masked_mean(*masked)) for masked in logits]
        else:
            log_ps = [masked_mean(log_probabilities(values), mask) for values, mask in logits]
        return log_ps, log_ps


class DenseDiscriminator(nn.Module):
    """Four 3×3 convolutions with a prediction for each location (Li et al. 2022)."""

    def __init__(self, spec: GrlSpec, channels: int, domain_classes: Sequence[int]) -> None:
        super().__init__()
        widths = channels, 256, 128, 128
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise(widths):
            self.layers.extend([nn.Conv2d(inputs, outputs, 3, padding=1), nn.LeakyReLU(0.2)])
        self.layers.append(nn.Conv2d(widths[-1], num_logits(domain_classes), 3, padding=1))

    def forward(self, maps: Sequence[Masked]) -> Verdict:
        log_ps = [
            masked_mean(log_probabilities(self.layers(features * mask)), mask)
            for features, mask in maps
        ]
        return log_ps, log_ps


class MomentDiscriminator(nn.Module):
    """A linear classifier of each image's channel means and standard deviations.

    A backbone wrecks its features against a discriminator that lags behind it, or that finds faint
    cues. This one takes its own large step on each batch before it judges, and an L2 penalty keeps
    it along the large differences between the domains, which the reversed gradient then closes.
    """

    #: The step, as a share of the largest that is safe. The rest is memory of earlier batches.
    PACE = 0.4
    weight: Tensor

    def __init__(self, spec: GrlSpec, channels: int, domain_classes: Sequence[int]) -> None:
        super().__init__()
        self.penalty, self.domain_classes = spec.penalty, domain_classes
        self.register_buffer("weight", torch.zeros(2 * channels, max(domain_classes) + 1))

    def forward(self, maps: Sequence[Masked]) -> Verdict:
        moments = [_moments(features, mask) for features, mask in maps]  # [B, 2C] each
        centre = torch.stack([domain.mean(0) for domain in moments]).mean(0)
        moments = [domain - centre for domain in moments]
        with torch.autocast(centre.device.type, enabled=False):
            guesses = [domain.detach() @ self.weight for domain in moments]
            if self.training:
                self.learn(moments, guesses)
            return [log_probabilities(domain @ self.weight) for domain in moments], guesses

    @torch.no_grad()
    def learn(self, moments: Sequence[Tensor], logits: Sequence[Tensor]) -> None:
        """One step of gradient descent on Σ CE + penalty·‖weight‖² / 2."""
        gradient = self.penalty * self.weight
        for x, guess, truth in zip(moments, logits, self.domain_classes):
            error = guess.softmax(1)
            error[:, truth] -= 1
            gradient += x.T @ error / len(x)
        curvature = self.penalty + sum(x.square().sum() / len(x) for x in moments) / 2  # at most
        self.weight -= self.PACE / curvature * gradient


def _moments(features: Tensor, mask: Tensor) -> Tensor:
    mean = masked_mean(features, mask)
    variance = masked_mean((features - mean[:, :, None, None]).square(), mask)
    return torch.cat([mean, (variance + EPSILON).sqrt()], dim=1)
