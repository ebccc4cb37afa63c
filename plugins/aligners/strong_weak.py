"""Strong-Weak (Saito et al. 2019): strong alignment of local features, weak of global ones.

local   ½·‖p − one-hot‖² at each location, which is D² for the source and (1 − D)² for a target
global  −(1 − p)⁵·ln p for each image
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from dafw.nn import Aligner, Pass, masked_mean
from dafw.plugin import Tap

from .classifiers import (
    StridedEncoder,
    accuracy,
    class_mean,
    focal,
    log_probabilities,
    normal,
    num_logits,
    pointwise,
)
from .features import reversed_features
from .specs import StrongWeakSpec


class StrongWeak(Aligner):
    def __init__(
        self, spec: StrongWeakSpec, taps: Mapping[str, Tap], domain_classes: Sequence[int]
    ) -> None:
        super().__init__()
        self.spec, self.domain_classes = spec, domain_classes
        local, wide = taps[spec.local_level].channels, taps[spec.global_level].channels
        self.local_encoder = pointwise(local, local, spec.width, std=0.01)
        self.local_classifier = normal(
            nn.Conv2d(spec.width, num_logits(domain_classes), 1, bias=False), 0.01
        )
        self.global_encoder = StridedEncoder(wide, wide // 2, spec.width, spec.width)
        self.global_classifier = nn.Linear(spec.width, max(domain_classes) + 1)

    def losses(self, passes: Sequence[Pass], progress: float) -> dict[str, Tensor]:
        spec, classes = self.spec, self.domain_classes
        local_maps, global_maps = (
            reversed_features(self, passes, level, spec.strength, standardize=False)
            for level in spec.reads()
        )
        errors, local_votes = [], []
        for (features, mask), truth in zip(local_maps, classes):
            p = log_probabilities(self.local_classifier(self.local_encoder(features))).exp()
            one_hot = torch.arange(p.shape[1], device=p.device)[:, None, None] == truth
            errors.append(
                masked_mean((p - one_hot.float()).square().sum(1, keepdim=True) / 2, mask)
            )
            local_votes.append(masked_mean(p, mask))
        log_ps = [
            log_probabilities(self.global_classifier(self.global_encoder(*m))) for m in global_maps
        ]
        self.readings |= accuracy("local", local_votes, classes) | accuracy(
            "global", log_ps, classes
        )
        focals = [focal(log_p[:, truth], spec.gamma) for log_p, truth in zip(log_ps, classes)]
        return {
            "local": spec.weight * class_mean(errors, classes),
            "global": spec.weight * class_mean(focals, classes),
        }

    def context(self, pass_: Pass) -> Tensor:
        """Both heads' pooled features. The detection loss trains the heads, not the backbone."""
        (local, local_mask), whole = (
            (pass_.features(t).detach(), pass_.mask(t)) for t in self.spec.reads()
        )
        return torch.cat(
            [masked_mean(self.local_encoder(local), local_mask), self.global_encoder(*whole)], 1
        )
