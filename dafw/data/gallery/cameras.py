"""The three cameras: a perfect simulated one, and two with the faults of real ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageFilter

from dafw.data.gallery.room import HANGING_HEIGHT, SIDE, SPACING, Room

OVERSAMPLING = 1.5


@dataclass(frozen=True)
class Camera:
    field_of_view: float  # horizontal, in degrees
    distance: tuple[float, float]  # from the wall, in metres
    size: tuple[int, int] = (192, 288)  # height and width
    fisheye: bool = False
    gains: tuple[float, float, float] = (1, 1, 1)
    saturation: float = 1
    vignette: float = 0
    blur: float = 0  # pixels
    noise: float = 0
    row_noise: float = 0  # the streaks of a sensor read out line by line
    column_noise: float = 0

    def shoot(self, room: Room, artwork: int, rng: Generator) -> tuple[Image.Image, np.ndarray]:
        """A picture taken near `artwork`, and the artwork index under each oversampled pixel."""
        eye, rotation = self._pose(artwork, rng)
        rays = np.einsum("ij,jhw->ihw", rotation.astype(np.float32), self._rays)
        colours, artworks = room.look(eye, rays)
        image = Image.fromarray(colours).resize(self.size[::-1], Image.Resampling.BILINEAR)
        return self._develop(image, rng), artworks

    @cached_property
    def _rays(self) -> np.ndarray:
        """[3, H, W] directions: x right, y up, z forward."""
        x, y = _image_plane(*(round(side * OVERSAMPLING) for side in self.size))
        half = np.radians(self.field_of_view / 2)
        radius = np.hypot(x, y).clip(min=1e-6)
        angle = radius * half if self.fisheye else np.arctan(radius * np.tan(half))
        spread = np.sin(angle) / radius
        return np.stack([x * spread, y * spread, np.cos(angle)]).astype(np.float32)

    def _pose(self, artwork: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        wall, place = divmod(artwork, 4)
        # Stand before the first wall, with the room's centre as origin; then turn to the real one.
        painting = (place + 0.5) * SPACING - SIDE / 2
        distance = rng.uniform(*self.distance)
        x = np.clip(painting + distance * rng.uniform(-0.6, 0.6), 0.6 - SIDE / 2, SIDE / 2 - 0.6)
        y = rng.uniform(1.3, 1.9)
        glance = np.radians(self.field_of_view) * rng.uniform(-0.25, 0.25)
        yaw = np.arctan2(painting - x, distance) + glance
        pitch = np.arctan2(y - HANGING_HEIGHT, distance) + rng.normal(0.03, 0.05)
        turn = _rotation(2, 0, wall * np.pi / 2)
        eye = turn @ (x, y, SIDE / 2 - distance) + (SIDE / 2, 0, SIDE / 2)
        roll = _rotation(0, 1, rng.normal(0, 0.04))
        return eye, turn @ _rotation(2, 0, yaw) @ _rotation(1, 2, pitch) @ roll

    def _develop(self, image: Image.Image, rng: Generator) -> Image.Image:
        image = image.filter(ImageFilter.GaussianBlur(self.blur * rng.uniform(0.7, 1.3)))
        light = np.asarray(image, np.float32).transpose(2, 0, 1) / 255  # [3, H, W]
        grey = light.mean(axis=0)
        light = grey + self.saturation * (light - grey)
        x, y = _image_plane(*self.size)
        light *= 1 - self.vignette * (x**2 + y**2)
        light = light * np.array(self.gains, np.float32)[:, None, None] * rng.uniform(0.92, 1.08)
        light += self.noise * rng.standard_normal(light.shape, np.float32)
        light += self.row_noise * rng.standard_normal((image.height, 1), np.float32)
        light += self.column_noise * rng.standard_normal(image.width, np.float32)
        return Image.fromarray((255 * light.clip(0, 1)).astype(np.uint8).transpose(1, 2, 0))


def _image_plane(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Pixel centres, scaled so that x runs from -1 to 1."""
    x = np.arange(width, dtype=np.float32)[None] + 0.5 - width / 2
    y = height / 2 - 0.5 - np.arange(height, dtype=np.float32)[:, None]
    return 2 * x / width, 2 * y / width


def _rotation(axis: int, towards: int, angle: float) -> np.ndarray:
    matrix = np.eye(3)
    matrix[axis, axis] = matrix[towards, towards] = np.cos(angle)
    matrix[towards, axis], matrix[axis, towards] = np.sin(angle), -np.sin(angle)
    return matrix


#: The first is the labelled source.
CAMERAS = {
    "synthetic": Camera(field_of_view=68, distance=(2.0, 5.0)),
    "headset": Camera(
        field_of_view=56,
        distance=(2.8, 5.5),
        gains=(1.1, 0.8, 0.45),
        saturation=0.55,
        vignette=0.1,
        blur=2.8,
        noise=0.07,
        row_noise=0.06,
    ),
    "action_cam": Camera(
        field_of_view=90,
        distance=(1.6, 3.4),
        fisheye=True,
        gains=(0.6, 1.0, 1.2),
        saturation=0.4,
        vignette=0.2,
        blur=1.8,
        noise=0.1,
        column_noise=0.05,
    ),
}
