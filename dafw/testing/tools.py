"""What the checks share."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from dafw.nn import Batch, Targets

NUM_CLASSES = 3


def example_batch(seed: int = 0) -> Batch:
    """Two random images on a 64×96 canvas, the second padded, with three objects."""
    images = torch.rand(2, 3, 64, 96, generator=torch.Generator().manual_seed(seed))
    targets = Targets(
        boxes=torch.tensor([[[8.0, 8, 40, 44], [50, 12, 90, 60]], [[4, 6, 44, 30], [0, 0, 0, 0]]]),
        labels=torch.tensor([[0, 2], [1, -1]]),
        crowd=torch.zeros(2, 2, dtype=torch.bool),
        labelled=torch.ones(2, dtype=torch.bool),
    )
    return Batch(images, torch.tensor([[64, 96], [32, 64]]), targets)


def descend(losses: Mapping[str, Tensor]) -> None:
    assert losses, "there must be a loss"
    for name, loss in losses.items():
        assert loss.ndim == 0 and loss.isfinite(), f"the loss {name} must be a finite scalar"
    torch.stack(list(losses.values())).sum().backward()


def has_gradient(module: nn.Module) -> bool:
    gradients = [p.grad for p in module.parameters() if p.grad is not None]
    assert all(gradient.isfinite().all() for gradient in gradients), "gradients must be finite"
    return any(gradient.any() for gradient in gradients)
