"""DA-RetinaNet (Pasqualino et al. 2021): a discriminator of its own shape at each of C3 to C5.

L = Σ over levels of ½·(FL(source) + FL(target)), the focal loss with γ = 2. The binary form
weighs the source by 0.75 and the target by 0.25.
"""

from collections.abc import Mapping, Sequence

from torch import Tensor, nn

from dafw.nn import Aligner, Pass, masked_mean
from dafw.plugin import Tap

from .classifiers import (
    SmallBatchNorm,
    StridedEncoder,
    accuracy,
    class_mean,
    focal,
    log_probabilities,
    normal,
    num_logits,
    pointwise,
    ramp,
)
from .features import reversed_features
from .specs import DaRetinaNetSpec

FOCAL_GAMMA, FOCAL_ALPHA = 2, 0.25


class DaRetinaNet(Aligner):
    def __init__(
        self, spec: DaRetinaNetSpec, taps: Mapping[str, Tap], domain_classes: Sequence[int]
    ) -> None:
        super().__init__()
        self.spec, self.domain_classes = spec, domain_classes
        logits = num_logits(domain_classes)
        self.discriminators = nn.ModuleDict(
            {level: Discriminator(level, taps[level].channels, logits) for level in spec.levels}
        )

    def losses(self, passes: Sequence[Pass], progress: float) -> dict[str, Tensor]:
        classes, losses = self.domain_classes, {}
        weights = (
            [1 - FOCAL_ALPHA, FOCAL_ALPHA] if self.spec.domains == "binary" else [1] * len(classes)
        )
        for level, discriminator in self.discriminators.items():
            strength = self.spec.strength * ramp(progress, cap=0.1 if level == "c5" else 0.5)
            maps = reversed_features(self, passes, level, strength, self.spec.standardize)
            log_ps = [log_probabilities(discriminator(*masked)) for masked in maps]
            terms = [
                weights[c] * focal(log_p[:, c], FOCAL_GAMMA) for log_p, c in zip(log_ps, classes)
            ]
            losses[level] = class_mean(terms, classes)
            self.readings |= accuracy(level, log_ps, classes)
        return losses


class Discriminator(nn.Module):
    """The published widths, which are for ResNet-50, as fractions of the map's channels."""

    def __init__(self, level: str, channels: int, logits: int) -> None:
        super().__init__()
        width = channels // (2 if level == "c3" else 8)
        self.encoder = (
            pointwise(channels, channels, width, std=0.01)
            if level == "c3"
            else StridedEncoder(channels, channels // 2, width, width)
        )
        hidden: list[nn.Module] = []
        if level == "c5":
            narrow = nn.Conv2d(width, width // 2, 1, bias=False)
            width //= 2
            hidden = [narrow, SmallBatchNorm(width), nn.ReLU(), nn.Dropout(0.5)]
        self.classifier = nn.Sequential(
            *hidden, normal(nn.Conv2d(width, logits, 1, bias=False), 0.01)
        )

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        if isinstance(self.encoder, StridedEncoder):
            pooled = self.encoder(features, mask)
        else:
            pooled = masked_mean(self.encoder(features), mask)
        return self.classifier(pooled[..., None, None]).flatten(1)
