"""Training on the source as if it were a target: x → x − μ(source) + μ(target).

x is each pixel and, from a frozen encoder, each token and the image's summary. The labels stay
true, so unlike self-training it cannot confirm the detector's own mistakes.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from dafw.nn import Aligner, Batch, Encoded, Pass, masked_mean

from .specs import MeanShiftSpec

# Room for the channels of the pixels, the tokens and the summary, which are not known beforehand.
MAX_CHANNELS = 8192


class MeanShift(Aligner):
    means: Tensor
    steps: Tensor

    def __init__(self, spec: MeanShiftSpec, domain_classes: Sequence[int]) -> None:
        super().__init__()
        self.spec = spec
        classes = torch.tensor(domain_classes)
        alike = (classes[:, None] == classes).float()
        self.register_buffer("pooling", alike / alike.sum(1, keepdim=True), persistent=False)
        self.register_buffer("means", torch.zeros(len(classes), MAX_CHANNELS))
        self.register_buffer("steps", torch.zeros(()))

    def losses(self, passes: Sequence[Pass], progress: float) -> dict[str, Tensor]:
        return {}

    @torch.no_grad()
    def prepare(self, batches: Sequence[Batch]) -> Sequence[Batch]:
        domains = [_parts(batch) for batch in batches]
        seen = torch.stack(
            [torch.cat([masked_mean(*part).mean(0) for part in parts]) for parts in domains]
        )
        means = self.means[:, : seen.shape[1]]
        self.steps += 1
        means += (self.get_buffer("pooling") @ seen - means) / self.steps

        source, device = batches[0], seen.device
        targets = torch.randint(1, len(batches), source.sizes.shape[:1], device=device)
        moved = torch.rand(len(targets), 1, device=device) < self.spec.share
        parts = domains[0]
        shifts = ((means[targets] - means[0]) * moved).split([x.shape[1] for x, _ in parts], dim=1)
        if self.spec.only_naming and source.encoded:
            shift = Encoded(shifts[1][..., None, None], shifts[2])
            return [source.noting(class_shift=shift), *batches[1:]]
        images, *encoded = (
            x + shift[..., None, None] * mask for (x, mask), shift in zip(parts, shifts)
        )
        features = Encoded(encoded[0], encoded[1][..., 0, 0]) if encoded else None
        return [source._replace(images=images.clamp_(0, 1), encoded=features), *batches[1:]]


def _parts(batch: Batch) -> list[tuple[Tensor, Tensor]]:
    """The batch's inputs as maps [B, C, H, W], each with its mask."""
    maps = [batch.images]
    if batch.encoded:
        maps += [batch.encoded.grid, batch.encoded.summary[..., None, None]]
    return [(x, batch.mask(x)) for x in maps]
