"""The domain losses that the peers add to their detectors."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def reverse(features: Tensor, strength: float) -> Tensor:
    reversed_features = features.view_as(features)
    reversed_features.register_hook(lambda gradient: -strength * gradient)
    return reversed_features


def entropy(logits: Tensor, domain: int) -> Tensor:
    return F.cross_entropy(logits, torch.full_like(logits[:, 0], domain, dtype=torch.long))


def paper_discriminator(domains: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(512, 512, 1, bias=False),
        nn.ReLU(),
        nn.Conv2d(512, 256, 1, bias=False),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Conv2d(256, domains, 1, bias=False),
    )


def paper_domain_loss(discriminator: nn.Module, c3_maps: list[Tensor]) -> Tensor:
    return 0.2 * sum(entropy(discriminator(reverse(c3, 0.5)), d) for d, c3 in enumerate(c3_maps))


class DaFasterHeads(nn.Module):
    def __init__(self, domains: int) -> None:
        super().__init__()
        self.image = nn.Sequential(nn.Conv2d(1024, 512, 1), nn.ReLU(), nn.Conv2d(512, domains, 1))
        hidden = [(nn.Linear(1024, 1024), nn.ReLU(), nn.Dropout()) for _ in range(2)]
        self.instance = nn.Sequential(*hidden[0], *hidden[1], nn.Linear(1024, domains))

    def forward(self, c4: Tensor, regions: Tensor, domain: int) -> Tensor:
        whole = self.image(reverse(c4, -0.1)).softmax(1).mean((0, 2, 3))
        consistency = (self.instance(reverse(regions, -0.1)).softmax(1) - whole).abs().mean()
        judged = self.image(reverse(c4, 0.1)), self.instance(reverse(regions, 0.1))
        return 0.1 * consistency + sum(entropy(logits, domain) for logits in judged)
