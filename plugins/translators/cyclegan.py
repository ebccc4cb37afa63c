"""CycleGAN (Zhu et al. 2017). With G from source x to target y, F back, and both directions added:

generators      (D(G(x)) − 1)² + cycle_weight·|F(G(x)) − x| + identity_weight·|G(y) − y|
discriminators  ½·[(D(y) − 1)² + D(an earlier G(x))²]
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dafw.nn import Loop, Translator

from .networks import Generator, patch_discriminator
from .specs import CycleGanSpec

DIRECTIONS = ("to_target", "to_source")


class CycleGan(Translator):
    def __init__(self, spec: CycleGanSpec) -> None:
        super().__init__()
        self.spec = spec
        self.generators = nn.ModuleList(Generator(spec) for _ in DIRECTIONS)
        self.discriminators = nn.ModuleList(patch_discriminator(spec) for _ in DIRECTIONS)
        self.to(memory_format=torch.channels_last)

    def translate(self, images: Tensor) -> Tensor:
        return (self.generators[0](2 * images - 1).clamp(-1, 1) + 1) / 2

    def fit(
        self, source: Sequence[Tensor], targets: Sequence[Sequence[Tensor]], loop: Loop
    ) -> None:
        spec = self.spec
        histories = [History(spec.history, spec.crop).to(source[0].device) for _ in DIRECTIONS]
        optimizers = [
            torch.optim.Adam(networks.parameters(), spec.lr, betas=(0.5, 0.999), fused=True)
            for networks in (self.generators, self.discriminators)
        ]
        for step in loop.steps(spec.steps, nn.ModuleList([self, *histories]), *optimizers):
            left = 1 - step / spec.steps
            rate = spec.lr * (left / spec.decay if left < spec.decay else 1)
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = rate
            reals = [random_crops(sets, spec.batch, spec.crop) for sets in ([source], targets)]
            losses, fakes = self.generator_losses(reals)
            loop.update(optimizers[0], losses)
            earlier = [history.swap(fake.detach()) for history, fake in zip(histories, fakes)]
            loop.update(optimizers[1], self.discriminator_losses(reals, earlier))

    def generator_losses(self, reals: Sequence[Tensor]) -> tuple[dict[str, Tensor], list[Tensor]]:
        """`reals` is a source batch and a target batch. Also returns their translations."""
        (x, y), (forth, back), spec = reals, self.generators, self.spec
        # Each image is normalised alone, so sharing a pass changes only the speed.
        fake_y, *same_y = _together(forth, [x, y] if spec.identity_weight else [x])
        fake_x, cycled_x, *same_x = _together(back, [y, fake_y, x] if same_y else [y, fake_y])
        fakes, cycled, same = [fake_y, fake_x], [cycled_x, forth(fake_x)], [*same_y, *same_x]
        losses = {}
        for way, name in enumerate(DIRECTIONS):
            verdict = self.discriminators[way](fakes[way])
            losses[f"{name}/adversarial"] = (verdict - 1).square().mean()
            losses[f"{name}/cycle"] = spec.cycle_weight * F.l1_loss(cycled[way], reals[way])
            if same:
                change = F.l1_loss(same[way], reals[1 - way])
                losses[f"{name}/identity"] = spec.identity_weight * change
        return losses, fakes

    def discriminator_losses(
        self, reals: Sequence[Tensor], fakes: Sequence[Tensor]
    ) -> dict[str, Tensor]:
        losses = {}
        for way, name in enumerate(DIRECTIONS):
            real, fake = _together(self.discriminators[way], [reals[1 - way], fakes[way]])
            errors = (real - 1).square().mean() + fake.square().mean()
            losses[f"discriminator/{name}"] = errors / 2
        return losses


class History(nn.Module):
    """Earlier translations. A module, so that a checkpoint holds them."""

    images: Tensor

    def __init__(self, capacity: int, side: int) -> None:
        super().__init__()
        self.register_buffer("images", torch.zeros(capacity, 3, side, side))
        self.filled = 0

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.filled)

    def set_extra_state(self, state: Tensor) -> None:
        self.filled = int(state)

    def swap(self, fakes: Tensor) -> Tensor:
        """Store `fakes` until full; after that, exchange each for an old one half the time."""
        shown = fakes.clone()
        for row, fake in enumerate(fakes):
            if self.filled < len(self.images):
                self.images[self.filled] = fake
                self.filled += 1
            elif self.filled and torch.rand(()) < 0.5:
                slot = _below(self.filled)
                shown[row], self.images[slot] = self.images[slot], fake
        return shown


def random_crops(sets: Sequence[Sequence[Tensor]], count: int, side: int) -> Tensor:
    """[count, 3, side, side] from -1 to 1, half of them mirrored. Each set is equally likely."""
    crops = []
    for _ in range(count):
        images = sets[_below(len(sets))]
        image = images[_below(len(images))]
        if min(image.shape[1:]) < side:
            size = [max(length, side) for length in image.shape[1:]]
            image = F.interpolate(image[None], size, mode="bilinear")[0]
        top, left = (_below(length - side + 1) for length in image.shape[1:])
        crop = image[:, top : top + side, left : left + side]
        crops.append(crop.flip(2) if _below(2) else crop)
    return (2 * torch.stack(crops) - 1).contiguous(memory_format=torch.channels_last)


def _together(network: nn.Module, batches: list[Tensor]) -> Sequence[Tensor]:
    return network(torch.cat(batches)).chunk(len(batches))


def _below(limit: int) -> int:
    return int(torch.randint(limit, ()))
