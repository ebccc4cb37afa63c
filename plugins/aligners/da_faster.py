"""DA-Faster R-CNN (Chen et al. 2018).

L = CE(each location) + CE(each region) + 0.1·|the image's mean probability − a region's|
"""

from collections.abc import Mapping, Sequence

from torch import Tensor, nn

from dafw.nn import Aligner, Pass, masked_mean
from dafw.plugin import Tap

from .classifiers import accuracy, class_mean, log_probabilities, normal, num_logits
from .features import Masked, reversed_features
from .specs import DaFasterSpec


class DaFaster(Aligner):
    def __init__(
        self, spec: DaFasterSpec, taps: Mapping[str, Tap], domain_classes: Sequence[int]
    ) -> None:
        super().__init__()
        self.spec, self.domain_classes = spec, domain_classes
        logits = num_logits(domain_classes)
        channels, width = taps[spec.level].channels, taps["roi"].channels
        self.image_head = nn.Sequential(
            normal(nn.Conv2d(channels, channels // 2, 1), 0.001),
            nn.ReLU(),
            normal(nn.Conv2d(channels // 2, logits, 1), 0.001),
        )
        hidden = [
            (normal(nn.Conv2d(width, width, 1), 0.01), nn.ReLU(), nn.Dropout(0.5)) for _ in range(2)
        ]
        self.instance_head = nn.Sequential(
            *hidden[0], *hidden[1], normal(nn.Conv2d(width, logits, 1), 0.05)
        )

    def losses(self, passes: Sequence[Pass], progress: float) -> dict[str, Tensor]:
        spec, classes = self.spec, self.domain_classes
        # Consistency is a shared goal and not a contest, so its gradient is scaled, not reversed.
        images, regions = self._judge(passes, -spec.strength)
        distances = []
        for (image, image_mask), (region, region_mask) in zip(images, regions):
            whole = masked_mean(image.exp(), image_mask)[:, :, None, None]
            distance = (whole - region.exp()).abs().sum(1, keepdim=True) / 2
            distances.append(masked_mean(distance, region_mask))
        losses = {"consistency": spec.consistency_weight * class_mean(distances, classes)}

        for name, judged in zip(("image", "instance"), self._judge(passes, spec.strength)):
            log_ps = [masked_mean(*masked) for masked in judged]  # [B, classes]
            losses[name] = class_mean([-log_p[:, c] for log_p, c in zip(log_ps, classes)], classes)
            self.readings |= accuracy(name, log_ps, classes)
        return losses

    def _judge(self, passes: Sequence[Pass], strength: float) -> list[list[Masked]]:
        """Log probabilities of each location, and of each region, by domain."""
        return [
            [
                (log_probabilities(head(features)), mask)
                for features, mask in reversed_features(
                    self, passes, tap, strength, self.spec.standardize
                )
            ]
            for tap, head in ((self.spec.level, self.image_head), ("roi", self.instance_head))
        ]
