"""Sixteen paintings, each drawn from a few shapes on a unit square."""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageColor, ImageDraw

SIDE = 256


class Canvas:
    """Drawing in coordinates from 0 to 1."""

    def __init__(self, top: str, bottom: str | None = None) -> None:
        ends = [ImageColor.getrgb(colour) for colour in (top, bottom or top)]
        wash = np.linspace(ends[0], ends[1], SIDE).astype(np.uint8)  # [SIDE, 3]
        self.image = Image.fromarray(wash[:, None].repeat(SIDE, axis=1))
        self._draw = ImageDraw.Draw(self.image)

    def block(self, colour: str, x: float, y: float, width: float, height: float) -> None:
        self.shape(colour, x, y, x + width, y, x + width, y + height, x, y + height)

    def oval(self, colour: str, x: float, y: float, rx: float, ry: float | None = None) -> None:
        ry = ry or rx
        self._draw.ellipse([SIDE * v for v in (x - rx, y - ry, x + rx, y + ry)], colour)

    def shape(self, colour: str, *xy: float) -> None:
        self._draw.polygon([SIDE * v for v in xy], colour)

    def line(self, colour: str, width: float, *xy: float) -> None:
        self._draw.line([SIDE * v for v in xy], colour, round(SIDE * width), joint="curve")


def sunset(rng: Generator) -> Canvas:
    canvas = Canvas("#7a2f5a", "#ffc24a")
    canvas.oval("#fff1b0", 0.5, 0.55, 0.17)
    canvas.shape("#3a2440", 0, 0.55, 0.25, 0.68, 0.6, 0.72, 1, 0.5, 1, 1, 0, 1)
    return canvas


def portrait(rng: Generator) -> Canvas:
    canvas = Canvas("#39452f", "#20261b")
    canvas.oval("#8c2a26", 0.5, 1, 0.42, 0.36)
    canvas.oval("#4a2c17", 0.5, 0.38, 0.26, 0.25)
    canvas.oval("#e6bd94", 0.5, 0.43, 0.19, 0.2)
    for x in (0.42, 0.58):
        canvas.oval("#2b1a10", x, 0.4, 0.03, 0.018)
    canvas.line("#a04438", 0.02, 0.44, 0.53, 0.5, 0.545, 0.56, 0.53)
    return canvas


def grid(rng: Generator) -> Canvas:
    canvas = Canvas("#f2efe6")
    canvas.block("#d0281f", 0.3, 0, 0.7, 0.62)
    canvas.block("#1d3f9a", 0, 0.62, 0.3, 0.38)
    canvas.block("#f2cd24", 0.8, 0.8, 0.2, 0.2)
    for xy in ((0.3, 0, 0.3, 1), (0, 0.62, 1, 0.62), (0.8, 0.62, 0.8, 1), (0, 0.3, 0.3, 0.3)):
        canvas.line("#141414", 0.04, *xy)
    return canvas


def rings(rng: Generator) -> Canvas:
    canvas = Canvas("#e9b63c")
    for index, colour in enumerate(("#b8322a", "#f0e6cf", "#23508f", "#e9822e", "#1d1d2b")):
        canvas.oval(colour, 0.5, 0.5, 0.46 - 0.09 * index)
    return canvas


def stripes(rng: Generator) -> Canvas:
    canvas = Canvas("#f0e2c4")
    for index, colour in enumerate(("#1f7a72", "#e0672c", "#23304f", "#c23a55")):
        canvas.block(colour, 0.05 + index / 4, 0, 0.15, 1)
    return canvas


def night(rng: Generator) -> Canvas:
    canvas = Canvas("#111d52", "#3563a8")
    for x, y in rng.uniform(0.05, (0.95, 0.7), (14, 2)):
        canvas.oval("#f6e58a", x, y, 0.022)
    canvas.oval("#fbe77a", 0.75, 0.24, 0.13)
    canvas.shape("#0c1512", 0.1, 1, 0.24, 0.2, 0.38, 1)
    return canvas


def fruit(rng: Generator) -> Canvas:
    canvas = Canvas("#2b1d15", "#54381f")
    canvas.block("#d9cdb0", 0, 0.74, 1, 0.26)
    for colour, x, y in (("#8fae3b", 0.5, 0.4), ("#c9301f", 0.34, 0.55), ("#f0a020", 0.66, 0.55)):
        canvas.oval(colour, x, y, 0.13, 0.15)
    canvas.shape("#3f6ea5", 0.14, 0.62, 0.86, 0.62, 0.68, 0.85, 0.32, 0.85)
    return canvas


def sailboat(rng: Generator) -> Canvas:
    canvas = Canvas("#6aa9d8", "#d9ebf2")
    canvas.block("#1d5a86", 0, 0.7, 1, 0.3)
    canvas.shape("#fbfaf2", 0.52, 0.1, 0.52, 0.64, 0.82, 0.64)
    canvas.shape("#c7402d", 0.47, 0.2, 0.47, 0.64, 0.22, 0.64)
    canvas.shape("#40281a", 0.2, 0.67, 0.84, 0.67, 0.72, 0.8, 0.3, 0.8)
    return canvas


def sunflower(rng: Generator) -> Canvas:
    canvas = Canvas("#77b3ad", "#4e8c86")
    canvas.line("#2b5a22", 0.06, 0.5, 0.5, 0.46, 1)
    for angle in np.linspace(0, 2 * np.pi, 12, endpoint=False):
        canvas.oval("#f5c21b", 0.5 + 0.29 * np.cos(angle), 0.4 + 0.23 * np.sin(angle), 0.08)
    canvas.oval("#4a2a10", 0.5, 0.4, 0.21, 0.17)
    return canvas


def chequers(rng: Generator) -> Canvas:
    canvas = Canvas("#ece8dd")
    edges = (0, 0.27, 0.44, 0.56, 0.73, 1)
    for i, j in product(range(5), repeat=2):
        if (i + j) % 2:
            width, height = edges[i + 1] - edges[i], edges[j + 1] - edges[j]
            canvas.block("#1b1b22", edges[i], edges[j], width, height)
    return canvas


def waves(rng: Generator) -> Canvas:
    canvas = Canvas("#e8dcbc")
    x = np.linspace(-0.05, 1.05, 40)
    for row in range(4):
        crest = np.stack([x, 0.17 + 0.23 * row + 0.06 * np.sin(15 * x + row)], axis=1)
        canvas.line("#1b4a7d", 0.11, *crest.ravel())
    return canvas


def tree(rng: Generator) -> Canvas:
    canvas = Canvas("#cfe3e8", "#f1e9c6")
    canvas.block("#8aa545", 0, 0.8, 1, 0.2)
    canvas.line("#4d311b", 0.1, 0.5, 0.4, 0.5, 0.9)
    for x, y in rng.uniform((0.27, 0.2), (0.73, 0.48), (18, 2)):
        canvas.oval(rng.choice(["#2c6b2f", "#47893a"]), x, y, 0.14, 0.11)
    return canvas


def pyramids(rng: Generator) -> Canvas:
    canvas = Canvas("#2f8fa3", "#bfe0d8")
    canvas.block("#dcae5e", 0, 0.75, 1, 0.25)
    for x, size in ((0.75, 0.25), (0.36, 0.38)):
        canvas.shape("#f0cd85", x - size, 0.82, x, 0.82 - 1.7 * size, x + size, 0.82)
        canvas.shape("#8a5226", x + size / 4, 0.82, x, 0.82 - 1.7 * size, x + size, 0.82)
    return canvas


def dots(rng: Generator) -> Canvas:
    canvas = Canvas("#f4f0e8")
    for i, j in product(range(3), range(4)):
        colour = rng.choice(["#d2322d", "#2459a8", "#2f8f4e", "#7a3b94"])
        canvas.oval(colour, 0.2 + 0.3 * i, 0.14 + 0.24 * j, 0.11, 0.085)
    return canvas


def arcade(rng: Generator) -> Canvas:
    canvas = Canvas("#d9894f", "#b9623a")
    for x in (0.2, 0.5, 0.8):
        canvas.oval("#2a1d2b", x, 0.38, 0.1, 0.14)
        canvas.block("#2a1d2b", x - 0.1, 0.38, 0.2, 0.45)
    canvas.block("#e8d29a", 0, 0.83, 1, 0.17)
    return canvas


def skyline(rng: Generator) -> Canvas:
    canvas = Canvas("#e8a9b4", "#f6e3cf")
    for index, top in enumerate((0.5, 0.2, 0.6, 0.32, 0.55)):
        canvas.block("#323a55", 0.02 + index / 5, top, 0.16, 1)
        for y in np.arange(top + 0.07, 0.95, 0.14):
            canvas.block("#ffe28a", 0.07 + index / 5, y, 0.06, 0.05)
    return canvas


WIDE, TALL, SQUARE = (1.5, 1.1), (1.0, 1.35), (1.2, 1.2)

#: Each painting and its width and height in metres, in the order in which they hang.
ARTWORKS: list[tuple[Callable[[Generator], Canvas], tuple[float, float]]] = [
    (sunset, WIDE),
    (portrait, TALL),
    (grid, SQUARE),
    (waves, WIDE),
    (sunflower, TALL),
    (night, WIDE),
    (rings, SQUARE),
    (tree, TALL),
    (fruit, WIDE),
    (chequers, SQUARE),
    (sailboat, TALL),
    (arcade, WIDE),
    (stripes, SQUARE),
    (pyramids, WIDE),
    (dots, TALL),
    (skyline, WIDE),
]
