"""torchvision's ResNet, run a stage at a time with frozen BatchNorm folded into the weights."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models import get_model
from torchvision.ops import FrozenBatchNorm2d

from dafw.nn import load_weights, read_weights
from dafw.plugin import UserError


class ResNet(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, name: str, frozen_level: int) -> None:
        super().__init__()
        self.name = name
        stock = get_model(name, norm_layer=FrozenBatchNorm2d, num_classes=1)
        self.conv1, self.bn1 = stock.conv1, stock.bn1
        self.layer1, self.layer2 = stock.layer1, stock.layer2
        self.layer3, self.layer4 = stock.layer3, stock.layer4
        stages = [self.conv1, self.layer1, self.layer2, self.layer3, self.layer4]
        for stage in stages[:frozen_level]:
            stage.requires_grad_(False)
        for stage in stages[1:]:
            for block in stage:
                # Nothing normalises random weights, so keep the sum of the branches from growing.
                _branch(block)[-1][1].weight.fill_(0.25)
        for key, values in (("mean", (0.485, 0.456, 0.406)), ("std", (0.229, 0.224, 0.225))):
            self.register_buffer(key, torch.tensor(values)[:, None, None], persistent=False)

    def stage(self, level: int, x: Tensor) -> Tensor:
        """The map C`level` from the one below it; C2 from the images."""
        if level == 2:
            x = _folded((x - self.mean) / self.std, self.conv1, self.bn1)
            x = F.max_pool2d(x, 3, stride=2, padding=1).relu_()  # ReLU commutes with the maximum
        for block in getattr(self, f"layer{level - 1}"):
            shortcut = _folded(x, *block.downsample) if block.downsample else x
            *inner, last = _branch(block)
            for layers in inner:
                x = _folded(x, *layers).relu_()
            x = _folded(x, *last).add_(shortcut).relu_()
        return x

    def load(self, weights: str | Path) -> None:
        """From a file with torchvision's keys, or torchvision's ImageNet weights from the hub."""
        path = weights if isinstance(weights, Path) else _download(f"timm/{self.name}.tv_in1k")
        state = {k: v for k, v in read_weights(path).items() if "num_batches_tracked" not in k}
        load_weights(self, state, weights, skip=("fc.",))


def _branch(block: nn.Module) -> list[tuple[nn.Conv2d, FrozenBatchNorm2d]]:
    depth = 3 if hasattr(block, "conv3") else 2
    return [(getattr(block, f"conv{i}"), getattr(block, f"bn{i}")) for i in range(1, depth + 1)]


def _folded(x: Tensor, conv: nn.Conv2d, norm: FrozenBatchNorm2d) -> Tensor:
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    weight, bias = conv.weight * scale[:, None, None, None], norm.bias - norm.running_mean * scale
    return F.conv2d(x, weight, bias, conv.stride, conv.padding)


def _download(repository: str) -> Path:
    cached = try_to_load_from_cache(repository, "model.safetensors")
    try:
        return Path(
            cached if isinstance(cached, str) else hf_hub_download(repository, "model.safetensors")
        )
    except Exception as error:
        raise UserError(
            f"Cannot download {repository} from huggingface.co ({type(error).__name__}). "
            "Fetch its model.safetensors by other means and set detector.weights to that file."
        ) from error
