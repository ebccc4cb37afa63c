"""Decoding images to upright 8-bit RGB."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from dafw.errors import UserError

MAX_PIXELS = 80_000_000
SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM", "GIF")


def open_image(path: Path | str) -> Image.Image:
    """The image with only its header read."""
    too_large = f"is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down."
    try:
        image = Image.open(path, formats=_FORMATS)
    except Image.DecompressionBombError:
        raise ValueError(too_large) from None
    if image.width * image.height > MAX_PIXELS:
        image.close()
        raise ValueError(too_large)
    return image


def read_image(path: Path | str) -> Image.Image:
    try:
        with open_image(path) as image:
            return upright_rgb(image)
    except (OSError, ValueError, SyntaxError) as error:
        raise UserError(f"{path}: cannot be read as an image: {error}") from None


def upright_rgb(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    # Pillow's own conversion clips these at 255.
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    elif image.mode == "F":
        values = np.asarray(image)
        image = Image.fromarray(values * 255 if values.max() <= 1 else values)
    elif image.mode == "P":
        image = image.convert("RGBA")
    return image if image.mode == "RGB" else image.convert("RGB")


def find_files(folder: Path, suffixes: tuple[str, ...] = SUFFIXES) -> list[str]:
    """Files at any depth, in order, without the hidden ones that desktops and archives leave."""
    return sorted(_walk(str(folder), suffixes, frozenset()))


def _walk(folder: str, suffixes: tuple[str, ...], above: frozenset[str]) -> Iterator[str]:
    if (real := os.path.realpath(folder)) in above:  # a link that leads back up
        return
    for entry in list(os.scandir(folder)):
        if entry.name.startswith(".") or entry.name in ("__MACOSX", "@eaDir"):
            continue
        if entry.is_dir():
            yield from _walk(entry.path, suffixes, above | {real})
        elif entry.name.lower().endswith(suffixes):
            yield entry.path
