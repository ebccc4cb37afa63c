"""torchvision's ResNet, run a stage at a time with frozen BatchNorm folded into the weights."""

from itertools import product
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models import get_model
from torchvision.ops import FrozenBatchNorm2d

from dafw.nn import Backbone, download_weights, load_weights, read_weights

from ..ops.winograd import convolve, runs_on_cpu
from .specs import ResNetSpec

# A map is small if a filter has this many weights for each of the batch's output cells.
SMALL_MAP_RATIO = 12


class ResNet(Backbone):
    def __init__(self, spec: ResNetSpec) -> None:
        super().__init__()
        self.name, self.widths = spec.name, [tap.channels for tap in spec.taps().values()]
        stock = get_model(spec.name, norm_layer=FrozenBatchNorm2d, num_classes=1)
        self.conv1, self.bn1 = stock.conv1, stock.bn1
        self.layer1, self.layer2 = stock.layer1, stock.layer2
        self.layer3, self.layer4 = stock.layer3, stock.layer4
        stages = [self.conv1, self.layer1, self.layer2, self.layer3, self.layer4]
        for stage in stages[: spec.frozen_level]:
            stage.requires_grad_(False)
        for stage in stages[1:]:
            for block in stage:
                # Nothing normalises random weights, so keep the sum of the branches from growing.
                _branch(block)[-1][1].weight.fill_(0.25)

    def maps(self, images: Tensor) -> list[Tensor]:
        x = images
        return [x := self.stage(level, x) for level in range(2, 6)]

    def stage(self, level: int, x: Tensor) -> Tensor:
        """The map C`level` from the one below it; C2 from the images."""
        if level == 2:
            x = _folded(self.standardised(x), self.conv1, self.bn1)
            x = F.max_pool2d(x, 3, stride=2, padding=1).relu_()  # ReLU commutes with the maximum
        for block in getattr(self, f"layer{level - 1}"):
            shortcut = _folded(x, *block.downsample) if block.downsample else x
            *inner, last = _branch(block)
            for layers in inner:
                x = _folded(x, *layers).relu_()
            x = _folded(x, *last).add_(shortcut).relu_()
        return x

    def load_pretrained(self, weights: str | Path) -> None:
        """From a file with torchvision's keys, or torchvision's ImageNet weights from the hub."""
        on_hub = f"timm/{self.name}.tv_in1k"
        path = weights if isinstance(weights, Path) else download_weights(on_hub)
        state = {k: v for k, v in read_weights(path).items() if "num_batches_tracked" not in k}
        load_weights(self, state, weights, skip=("fc.",))


def _branch(block: nn.Module) -> list[tuple[nn.Conv2d, FrozenBatchNorm2d]]:
    depth = 3 if hasattr(block, "conv3") else 2
    return [(getattr(block, f"conv{i}"), getattr(block, f"bn{i}")) for i in range(1, depth + 1)]


def _folded(x: Tensor, conv: nn.Conv2d, norm: FrozenBatchNorm2d) -> Tensor:
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    bias = norm.bias - norm.running_mean * scale
    cells = x[:, 0].numel() // conv.stride[0] ** 2
    small = cells <= conv.weight[0].numel() // SMALL_MAP_RATIO
    if runs_on_cpu(x) and small:
        # On a small map a CPU spends longer rearranging and scaling the weights than using them.
        rows = F.linear(_patches(x, conv), conv.weight.permute(0, 2, 3, 1).flatten(1))
        return torch.addcmul(bias.to(rows.dtype), rows, scale.to(rows.dtype)).permute(0, 3, 1, 2)
    weight = conv.weight * scale[:, None, None, None]
    if (conv.kernel_size, conv.stride) == ((3, 3), (1, 1)):
        return convolve([x], weight, bias)[0]
    return F.conv2d(x, weight, bias, conv.stride, conv.padding)


def _patches(x: Tensor, conv: nn.Conv2d) -> Tensor:
    """[B, H, W, side · side · C]: the inputs of each output cell of a convolution."""
    (height, width), side, stride = x.shape[2:], conv.kernel_size[0], conv.stride[0]
    x = x.permute(0, 2, 3, 1)
    if side == 1:
        return x[:, ::stride, ::stride]
    padded = F.pad(x, (0, 0, *[side // 2] * 4))
    shifts = product(range(side), repeat=2)
    windows = [padded[:, i : i + height : stride, j : j + width : stride] for i, j in shifts]
    return torch.cat(windows, dim=3)
