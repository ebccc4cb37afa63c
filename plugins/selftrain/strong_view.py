"""The student's view in a mean teacher: other colours and hidden parts, but nothing moves."""

import torch
from kornia import augmentation
from torch import Tensor, nn
from torch.nn import functional as F

BLOCK = 32
#: Probability, share of the area, and aspect ratio.
ERASURES = (
    (0.7, (0.05, 0.2), (0.3, 3.3)),
    (0.5, (0.02, 0.2), (0.1, 6)),
    (0.3, (0.02, 0.2), (0.05, 8)),
)


class StrongView(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.recolour = nn.Sequential(
            augmentation.ColorJitter(0.4, 0.4, 0.4, 0.1, p=0.8),
            augmentation.RandomGrayscale(p=0.2),
            augmentation.RandomGaussianBlur(9, (0.1, 2), p=0.5),
        )
        self.erase = nn.Sequential(
            *(augmentation.RandomErasing(area, ratio, p=p) for p, area, ratio in ERASURES)
        )

    @torch.no_grad()
    def forward(self, images: Tensor, masking: str) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            view = self.recolour(images.contiguous())
            if masking == "blocks":
                shown = torch.rand_like(view[:, :1, ::BLOCK, ::BLOCK]).round()
                view = view * F.interpolate(shown, scale_factor=BLOCK)
            else:
                view = view.where(
                    self.erase(torch.ones_like(view[:, :1])) > 0, torch.rand_like(view)
                )
        return view.contiguous(memory_format=torch.channels_last)
