"""A square room with four paintings on each wall, seen by casting one ray per pixel."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter

from dafw.data.gallery.artworks import ARTWORKS

SIDE, HEIGHT = 10.0, 3.6  # metres
SPACING = SIDE / 4
HANGING_HEIGHT = 1.7
TEXELS = 80  # per metre
WALL_COLOURS = ("#d9d2c3", "#9c4a42", "#c9d1cc", "#5f7684")
FRAME_COLOURS = ("#b08a3c", "#3b2a1c", "#1c1c1e")


class Room:
    def __init__(self, rng: Generator) -> None:
        walls, artwork_map = _hang_walls(rng)
        # One atlas, so that a single lookup colours a whole view: walls, then floor, then ceiling.
        surfaces = [walls, _parquet(rng), _ceiling()]
        self._atlas = np.concatenate([surface.reshape(-1, 3) for surface in surfaces])
        self._artworks = np.full(len(self._atlas), -1, np.int8)
        self._artworks[: artwork_map.size] = artwork_map.ravel()
        self._wall_shape = artwork_map.shape

    def look(self, eye: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Colours [H, W, 3] and artwork indices [H, W] (-1: none) along `rays` [3, H, W].

        x and z run along the floor from a corner, and y points up.
        """
        origin = eye.astype(np.float32)[:, None, None]
        far = np.array([SIDE, HEIGHT, SIDE], np.float32)[:, None, None]
        to_x, to_y, to_z = np.abs((rays > 0) * far - origin) / np.maximum(np.abs(rays), 1e-6)
        x, y, z = origin + rays * np.minimum(np.minimum(to_x, to_z), to_y)
        along = np.where(
            to_z <= to_x,
            np.where(rays[2] > 0, x, 3 * SIDE - x),
            np.where(rays[0] > 0, 2 * SIDE - z, 3 * SIDE + z),
        )
        rows, columns = self._wall_shape
        side = round(SIDE * TEXELS)
        on_wall = _texel(HEIGHT - y, rows) * columns + _texel(along, columns)
        on_level = rows * columns + (_texel(z, side) + side * (rays[1] > 0)) * side
        index = np.where(to_y < np.minimum(to_x, to_z), on_level + _texel(x, side), on_wall)
        return self._atlas.take(index, axis=0), self._artworks.take(index)


def _texel(metres: np.ndarray, count: int) -> np.ndarray:
    return (metres * TEXELS).astype(np.int32).clip(0, count - 1)


def _hang_walls(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """The four walls unrolled into one strip, and which artwork covers each texel."""
    side, height = round(SIDE * TEXELS), round(HEIGHT * TEXELS)
    strip = Image.new("RGB", (4 * side, height))
    draw = ImageDraw.Draw(strip)
    for wall, colour in enumerate(WALL_COLOURS):
        draw.rectangle((wall * side, 0, (wall + 1) * side, height), colour)
    draw.rectangle((0, height - 14, 4 * side, height), "#ebe6da")
    draw.rectangle((0, 0, 4 * side, 12), "#ebe6da")

    artwork_map = np.full((height, 4 * side), -1, np.int8)
    for index, (paint, metres) in enumerate(ARTWORKS):
        width, tall = (round(length * TEXELS) for length in metres)
        left = round((index + 0.5) * SPACING * TEXELS - width / 2)
        top = round((HEIGHT - HANGING_HEIGHT) * TEXELS - tall / 2)
        right, bottom = left + width, top + tall
        strip.paste("black", (left + 1, top + 4), Image.new("L", (width + 2, tall + 1), 70))
        draw.rectangle((left, top, right - 1, bottom - 1), FRAME_COLOURS[index % 3])
        picture = paint(rng).image.filter(ImageFilter.GaussianBlur(1))
        strip.paste(picture.resize((width - 12, tall - 12)), (left + 6, top + 6))
        draw.rectangle((right + 10, bottom - 26, right + 24, bottom - 16), "#f7f5ef", "#aaa59a")
        artwork_map[top:bottom, left:right] = index

    y, x = np.mgrid[:height, : 4 * side] / TEXELS
    spotlight = np.exp(-(((x % SPACING - SPACING / 2) / 1.0) ** 2) - ((y - 1.6) / 1.3) ** 2)
    corner_shade = 0.25 * np.exp(-np.minimum(x % SIDE, SIDE - x % SIDE) / 0.25)
    light = 0.74 + 0.3 * spotlight - corner_shade + rng.normal(0, 0.008, x.shape)
    return (np.asarray(strip) * light[..., None]).clip(0, 255).astype(np.uint8), artwork_map


def _parquet(rng: Generator) -> np.ndarray:
    side = round(SIDE * TEXELS)
    z, x = np.mgrid[:side, :side]
    row = z // 16
    plank = (x + rng.integers(0, 96, side)[row]) // 96
    shade = rng.uniform(0.82, 1.1, (side, side))[row, plank] - 0.15 * (z % 16 == 0)
    return (shade[..., None] * (160, 116, 74)).astype(np.uint8)


def _ceiling() -> np.ndarray:
    side = round(SIDE * TEXELS)
    z, x = np.mgrid[:side, :side] / TEXELS % SPACING - SPACING / 2
    skylight = (np.abs(x) < 0.6) & (np.abs(z) < 0.6)
    return np.where(skylight[..., None], (255, 253, 245), (205, 203, 197)).astype(np.uint8)
