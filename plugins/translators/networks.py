"""CycleGAN's generator and discriminator."""

from torch import Tensor, nn
from torch.nn import functional as F

from ..ops.winograd import accelerate
from .specs import CycleGanSpec


class Generator(nn.Module):
    """Maps images of any size, from -1 to 1, to images of the same size."""

    def __init__(self, spec: CycleGanSpec) -> None:
        super().__init__()
        width = spec.width
        self.body = nn.Sequential(
            *_normalised(_reflecting(3, width, 7)),
            *_normalised(nn.Conv2d(width, 2 * width, 3, stride=2, padding=1)),
            *_normalised(nn.Conv2d(2 * width, 4 * width, 3, stride=2, padding=1)),
            *(_Residual(4 * width) for _ in range(spec.blocks)),
            *_normalised(nn.ConvTranspose2d(4 * width, 2 * width, 3, 2, 1, output_padding=1)),
            *_normalised(nn.ConvTranspose2d(2 * width, width, 3, 2, 1, output_padding=1)),
            _reflecting(width, 3, 7),
        )
        accelerate(_initialise(self))
        # Instance normalisation discards an image's overall colour, which this path carries over.
        self.skip = nn.Conv2d(3, 3, 1) if spec.skip else None
        if self.skip:
            nn.init.dirac_(self.skip.weight)
            for parameter in (self.skip.get_parameter("bias"), *self.body[-1].parameters()):
                nn.init.zeros_(parameter)

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        # Two halvings need sides that divide by 4, and reflection needs a few pixels to reflect.
        extra = [max(-side % 4, 8 - side) for side in (width, height)]
        padded = F.pad(images, (0, extra[0], 0, extra[1]), mode="replicate")
        change = self.body(padded)[..., :height, :width]
        return self.skip(images) + change if self.skip else change.tanh()


def patch_discriminator(spec: CycleGanSpec) -> nn.Module:
    """PatchGAN: a score for each overlapping patch."""
    layers: list[nn.Module] = [nn.Conv2d(3, spec.width, 4, 2, 1), nn.LeakyReLU(0.2)]
    channels = spec.width
    for stride in [2] * (spec.discriminator_layers - 1) + [1]:
        conv = nn.Conv2d(channels, 2 * channels, 4, stride, 1)
        channels *= 2
        layers += [conv, _instance_norm(channels), nn.LeakyReLU(0.2)]
    return _initialise(nn.Sequential(*layers, nn.Conv2d(channels, 1, 4, 1, 1)))


class _Residual(nn.Sequential):
    def __init__(self, channels: int) -> None:
        first, second = (_reflecting(channels, channels, 3) for _ in range(2))
        super().__init__(*_normalised(first), second, _instance_norm(channels))

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def _reflecting(inputs: int, outputs: int, size: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, padding=size // 2, padding_mode="reflect")


def _instance_norm(channels: int) -> nn.Module:
    """The same as InstanceNorm2d, which cannot keep the channels-last layout."""
    return nn.GroupNorm(channels, channels, affine=False)


def _normalised(conv: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
    return [conv, _instance_norm(conv.out_channels), nn.ReLU()]


def _initialise(network: nn.Module) -> nn.Module:
    for name, parameter in network.named_parameters():
        nn.init.normal_(parameter, std=0.02 if name.endswith("weight") else 0)
    return network
