"""Parts that the domain discriminators share."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dafw.nn import masked_mean


def ramp(progress: float | Tensor, cap: float) -> Tensor:
    """Ganin and Lempitsky's λ = 2 / (1 + e^(−10·progress)) − 1, held below `cap`."""
    return (5 * torch.as_tensor(progress, dtype=torch.float64)).tanh().clamp(max=cap)


def num_logits(domain_classes: Sequence[int]) -> int:
    """One logit tells two classes apart; more classes need one each."""
    return 1 if max(domain_classes) == 1 else max(domain_classes) + 1


def log_probabilities(logits: Tensor) -> Tensor:
    """[B, classes, ...]. A lone logit is class 1's, which makes the softmax a sigmoid."""
    if logits.shape[1] == 1:
        logits = torch.cat([torch.zeros_like(logits), logits], dim=1)
    return logits.float().log_softmax(1)


def focal(log_p: Tensor, gamma: float) -> Tensor:
    """−(1 − p)^γ·ln p, from ln p."""
    return -((1 - log_p.exp()).clamp(min=1e-12) ** gamma) * log_p


def accuracy(
    tag: str, log_ps: Sequence[Tensor], domain_classes: Sequence[int]
) -> dict[str, Tensor | float]:
    """Readings of a discriminator's accuracy, averaged over classes, and of a guess's.

    `log_ps` holds [B, classes] for each domain.
    """
    count = max(domain_classes) + 1
    hits = [
        (log_p.argmax(1) == truth).float().mean() / domain_classes.count(truth)
        for log_p, truth in zip(log_ps, domain_classes)
    ]
    return {f"{tag}_accuracy/measured": sum(hits) / count, f"{tag}_accuracy/chance": 1 / count}


def pointwise(*channels: int, std: float, bias: bool = False) -> nn.Sequential:
    """1×1 convolutions through `channels`, each followed by a ReLU."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(channels):
        layers += [normal(nn.Conv2d(inputs, outputs, 1, bias=bias), std), nn.ReLU()]
    return nn.Sequential(*layers)


def normal(layer: nn.Conv2d | nn.Linear, std: float) -> nn.Module:
    nn.init.normal_(layer.weight, std=std)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


class StridedEncoder(nn.Module):
    """Blocks of 3×3 stride-2 convolution, BatchNorm, ReLU and dropout; then the mean, [B, C]."""

    def __init__(self, *channels: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.Sequential(
                normal(nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False), 0.01),
                SmallBatchNorm(outputs),
                nn.ReLU(),
                nn.Dropout(0.5),
            )
            for inputs, outputs in pairwise(channels)
        )

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        for block in self.blocks:
            features, mask = block(features * mask), mask[:, :, ::2, ::2]
        return masked_mean(features, mask)


class SmallBatchNorm(nn.BatchNorm2d):
    """Uses its running statistics when a batch has one value per channel, and so no variance."""

    def forward(self, x: Tensor) -> Tensor:
        if x[:, 0].numel() > 1:
            return super().forward(x)
        return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias)


def class_mean(terms: Sequence[Tensor], domain_classes: Sequence[int]) -> Tensor:
    """The mean over classes of the mean of each class's terms, given for each domain.

    Merged targets thus weigh as much together as the source does.
    """
    shares = [term.mean() / domain_classes.count(c) for term, c in zip(terms, domain_classes)]
    return torch.stack(shares).sum() / (max(domain_classes) + 1)
