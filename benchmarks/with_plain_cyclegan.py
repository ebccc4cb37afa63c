"""The published CycleGAN's networks from stock layers, in a plain eager loop."""

from itertools import chain

import torch
from stopwatch import device, job, repetitions, report, tick
from torch import Tensor, nn
from torch.nn import functional as F


def normalised(conv: nn.Module, activation: nn.Module | None = None) -> nn.Module:
    return nn.Sequential(conv, nn.InstanceNorm2d(conv.out_channels), activation or nn.ReLU(True))


def reflecting(inputs: int, outputs: int, size: int) -> nn.Module:
    return nn.Conv2d(inputs, outputs, size, padding=size // 2, padding_mode="reflect")


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def generator() -> nn.Module:
    return nn.Sequential(
        normalised(reflecting(3, 64, 7)),
        *(normalised(nn.Conv2d(width, 2 * width, 3, 2, 1)) for width in (64, 128)),
        *(
            Residual(
                normalised(reflecting(256, 256, 3)),
                normalised(reflecting(256, 256, 3), nn.Identity()),
            )
            for _ in range(9)
        ),
        *(normalised(nn.ConvTranspose2d(2 * width, width, 3, 2, 1, 1)) for width in (128, 64)),
        reflecting(64, 3, 7),
        nn.Tanh(),
    ).to(device)


def discriminator() -> nn.Module:
    layers = [
        normalised(nn.Conv2d(width, 2 * width, 4, stride, 1), nn.LeakyReLU(0.2, True))
        for width, stride in ((64, 2), (128, 2), (256, 1))
    ]
    first, last = nn.Conv2d(3, 64, 4, 2, 1), nn.Conv2d(512, 1, 4, 1, 1)
    return nn.Sequential(first, nn.LeakyReLU(0.2, True), *layers, last).to(device)


def cyclegan_step() -> None:
    makers, judges = [generator(), generator()], [discriminator(), discriminator()]
    optimizers = [
        torch.optim.Adam(chain(*(net.parameters() for net in nets)), 2e-4, betas=(0.5, 0.999))
        for nets in (makers, judges)
    ]
    for _ in repetitions():
        tick()
        reals = list(torch.rand(2, 1, 3, *job["size"], device=device))
        fakes = [maker(real) for maker, real in zip(makers, reals)]
        optimizers[0].zero_grad()
        sum(
            (judges[way].requires_grad_(False)(fakes[way]) - 1).square().mean()
            + 10 * F.l1_loss(makers[1 - way](fakes[way]), reals[way])
            + 5 * F.l1_loss(makers[way](reals[1 - way]), reals[1 - way])
            for way in (0, 1)
        ).backward()
        optimizers[0].step()
        optimizers[1].zero_grad()
        for judge, real, fake in zip(judges, reals[::-1], fakes):
            judge.requires_grad_(True)
            (
                (judge(real) - 1).square().mean() / 2 + judge(fake.detach()).square().mean() / 2
            ).backward()
        optimizers[1].step()
    tick()
    report()


@torch.no_grad()
def translate() -> None:
    network = generator().eval()
    for _ in repetitions():
        tick()
        network(torch.rand(1, 3, *job["size"], device=device))
    tick()
    report()


globals()[job["work"]]()
