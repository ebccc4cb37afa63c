"""The features of a pretrained network, just before its classifier."""

from collections.abc import Sequence
from pathlib import Path

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models import AlexNet_Weights, alexnet
from torchvision.transforms.v2.functional import normalize

from dafw.nn import Encoder, download_weights, load_weights, read_weights
from dafw.plugin import UserError

from .specs import PretrainedNetworkSpec


class PretrainedNetwork(Encoder):
    def __init__(self, spec: PretrainedNetworkSpec) -> None:
        super().__init__()
        self.spec = spec
        self.network = _alexnet_to_fc7() if spec.model == "alexnet" else _from_timm(spec.model)
        settings = getattr(self.network, "pretrained_cfg", {})
        self.mean = settings.get("mean", IMAGENET_DEFAULT_MEAN)
        self.std = settings.get("std", IMAGENET_DEFAULT_STD)
        heads = settings.get("classifier", "classifier.6")
        self._heads = tuple(f"{name}." for name in ([heads] if isinstance(heads, str) else heads))

    def fit(self, images: Sequence[Tensor]) -> None:
        model, weights = self.spec.model, self.spec.weights
        if weights is None:
            return
        if isinstance(weights, Path):
            state = read_weights(weights)
        elif model != "alexnet":
            state = read_weights(download_weights(f"timm/{model}"))
        else:
            try:
                state = AlexNet_Weights.IMAGENET1K_V1.get_state_dict(
                    check_hash=True, weights_only=True
                )
            except OSError as error:
                raise UserError(
                    f"Cannot download AlexNet ({error}). Set encoder.weights to a safetensors file."
                ) from error
        load_weights(self.network, state, weights, skip=self._heads)

    def encode(self, images: Sequence[Tensor]) -> Tensor:
        square = [self.spec.size] * 2
        batch = torch.cat(
            [F.interpolate(image[None], square, mode="bicubic", antialias=True) for image in images]
        )
        return F.normalize(self.network(normalize(batch, self.mean, self.std)), dim=1)


def _alexnet_to_fc7() -> nn.Module:
    network = alexnet()
    network.set_submodule("classifier.6", nn.Identity())
    return network


def _from_timm(name: str) -> nn.Module:
    # A transformer's position embedding must be told that the size can differ.
    options = {"dynamic_img_size": True} if name.startswith(("vit_", "deit", "eva")) else {}
    try:
        return timm.create_model(name, num_classes=0, **options)
    except (RuntimeError, TypeError) as error:
        raise UserError(f"encoder.model: timm cannot build {name}: {error}") from None
