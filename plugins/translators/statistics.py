"""Translators that learn nothing: each gives a source image a random target image's statistics.

Fourier (Yang and Soatto 2020)   its amplitudes at the lowest frequencies, under the source's phases
Colour (Pitié and Kokaram 2007)  its colours' mean and covariance
"""

from abc import abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from dafw.nn import Loop, Translator


class StyleBank(Translator):
    styles: Tensor

    def __init__(self, count: int, *shape: int) -> None:
        super().__init__()
        self.register_buffer("styles", torch.zeros(count, *shape))

    def fit(
        self, source: Sequence[Tensor], targets: Sequence[Sequence[Tensor]], loop: Loop
    ) -> None:
        for slot in range(len(self.styles)):
            images = targets[slot % len(targets)]
            self.styles[slot] = self.describe(images[int(torch.randint(len(images), ()))])

    def translate(self, images: Tensor) -> Tensor:
        styles = self.styles[torch.randint(len(self.styles), (len(images),))]
        return torch.stack([self.restyle(*pair) for pair in zip(images, styles)]).clamp(0, 1)

    @abstractmethod
    def describe(self, image: Tensor) -> Tensor: ...

    @abstractmethod
    def restyle(self, image: Tensor, style: Tensor) -> Tensor: ...


class Fourier(StyleBank):
    """Frequencies count in cycles per image, so the two images need not be of one size."""

    def __init__(self, count: int, cycles: int) -> None:
        super().__init__(count, 3, 2 * cycles + 1, 2 * cycles + 1)
        self.cycles = cycles

    def describe(self, image: Tensor) -> Tensor:
        return self._lowest(image)[0].abs()

    def restyle(self, image: Tensor, style: Tensor) -> Tensor:
        spectrum, rows, columns = self._lowest(image)
        change = torch.polar(style, spectrum.angle()) - spectrum
        return image + (rows.conj().T @ change @ columns.conj()).real

    def _lowest(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The few coefficients that matter, and the waves along each axis that they weigh."""
        cycles = torch.arange(-self.cycles, self.cycles + 1, device=image.device)[:, None]
        rows, columns = (
            (-2j * torch.pi * cycles * torch.arange(side, device=image.device) / side).exp()
            for side in image.shape[1:]
        )
        return rows @ image.to(torch.complex64) @ columns.T / image[0].numel(), rows, columns


class ColourStatistics(StyleBank):
    #: Keeps a nearly grey image's faint tints from being magnified into noise.
    RIDGE = 1e-4

    def __init__(self, count: int) -> None:
        super().__init__(count, 4, 3)

    def describe(self, image: Tensor) -> Tensor:
        """The mean [1, 3] above the covariance [3, 3]."""
        pixels = image.flatten(1)
        ridge = self.RIDGE * torch.eye(3, device=image.device)
        return torch.cat([pixels.mean(1)[None], pixels.cov(correction=0) + ridge])

    def restyle(self, image: Tensor, style: Tensor) -> Tensor:
        own = self.describe(image).double()
        root, inverse_root = _power(own[1:], 0.5), _power(own[1:], -0.5)
        # Of all linear maps that give the wanted covariance, this one moves the colours least.
        transport = inverse_root @ _power(root @ style[1:].double() @ root, 0.5) @ inverse_root
        centred = image.flatten(1) - own[0, :, None].float()
        return (transport.float() @ centred + style[0, :, None]).reshape(image.shape)


def _power(matrix: Tensor, exponent: float) -> Tensor:
    values, vectors = torch.linalg.eigh(matrix)
    return vectors * values.clamp(min=1e-12) ** exponent @ vectors.T
