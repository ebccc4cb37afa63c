"""A second estimate of each box, from features sampled across the first and around it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

SAMPLES = 6  # along each side
REACH = 0.7  # from the centre, in sides of the box
STEP = 0.2  # of an edge for an output of 1, likewise
HIDDEN = 128


class Refiner(nn.Module):
    places: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        output = nn.Linear(HIDDEN, 4)
        self.layers = nn.Sequential(nn.Linear(channels * SAMPLES**2, HIDDEN), nn.ReLU(), output)
        with torch.no_grad():
            output.weight *= 0.01
            output.bias.zero_()
        steps = torch.linspace(-REACH, REACH, SAMPLES)
        places = torch.cartesian_prod(steps, steps).flip(1)  # [SAMPLES², 2] x and y
        self.register_buffer("places", places, persistent=False)

    def forward(self, features: Tensor, stride: int, boxes: Tensor) -> Tensor:
        """`features` is [B, C, H, W], and `boxes` [B, R, 4]."""
        centres = (boxes[..., :2] + boxes[..., 2:]) / 2
        sides = (boxes[..., 2:] - boxes[..., :2]).clamp(min=2)
        points = centres[:, :, None] + self.places * sides[:, :, None]  # [B, R, SAMPLES², 2]
        halves = (boxes.new_full((), int(cells) * stride / 2) for cells in features.shape[:1:-1])
        grid = points / torch.stack([*halves]) - 1
        samples = F.grid_sample(features.float(), grid, align_corners=False)
        moves = self.layers(samples.permute(0, 2, 3, 1).flatten(2)).float()
        return boxes + STEP * moves * sides.repeat(1, 1, 2)
