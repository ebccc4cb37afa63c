"""Writes the gallery as ordinary COCO data sets."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from dafw.data.gallery.artworks import ARTWORKS
from dafw.data.gallery.cameras import CAMERAS, OVERSAMPLING, Camera
from dafw.data.gallery.room import Room

SOURCE_IMAGES = {"train": 480, "test": 96}
CAMERA_IMAGES = {"train": 192, "test": 128}
CLOSE_UP_IMAGES = {"train": 16, "test": 1}
CLOSE_UP_FILL = (0.1, 0.4)


def render_gallery(folder: Path, close_up_size: tuple[int, int] | None = None) -> None:
    """Write `<camera>/<split>.json` and `<camera>/<split>/*.jpg` under `folder`.

    With `close_up_size`, write a few images of that size in which objects are large, as in OBJ-MDA.
    """
    room = Room(np.random.default_rng(0))
    for domain, (name, camera) in enumerate(CAMERAS.items()):
        counts = CLOSE_UP_IMAGES if close_up_size else CAMERA_IMAGES if domain else SOURCE_IMAGES
        if close_up_size:
            camera = replace(camera, size=close_up_size, distance=(1.2, 4.0))
        for part, (split, images) in enumerate(counts.items()):
            stream = [0, domain, part]
            rngs = (
                [_close_up(room, camera, index, stream) for index in range(images)]
                if close_up_size
                else [np.random.default_rng(stream)] * images
            )
            _render_split(room, camera, rngs, folder / name / split)


def _close_up(room: Room, camera: Camera, artwork: int, stream: list[int]) -> np.random.Generator:
    """The random numbers of the first view in which every object fills enough of the frame."""
    height, width = camera.size
    viewfinder = replace(camera, size=(96, round(96 * width / height)))
    for attempt in count():
        seed = [*stream, artwork, attempt]
        _, artworks = viewfinder.shoot(room, artwork, np.random.default_rng(seed))
        fills = [box["area"] / np.prod(viewfinder.size) for box in _visible_boxes(artworks)]
        low, high = CLOSE_UP_FILL
        if attempt == 500 or (fills and 1.05 * low < min(fills) <= max(fills) < 0.95 * high):
            break  # an extreme shape of frame may allow no such view
    return np.random.default_rng(seed)


def _render_split(
    room: Room, camera: Camera, rngs: list[np.random.Generator], folder: Path
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for index, rng in enumerate(rngs):
        image, artworks = camera.shoot(room, index % len(ARTWORKS), rng)
        name = f"{index:04d}.jpg"
        image.save(folder / name, quality=95)
        size = {"width": image.width, "height": image.height}
        images.append({"id": index + 1, "file_name": name, **size})
        for box in _visible_boxes(artworks):
            annotations.append({"id": len(annotations) + 1, "image_id": index + 1, **box})
    categories = [{"id": i + 1, "name": paint.__name__} for i, (paint, _) in enumerate(ARTWORKS)]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    folder.with_suffix(".json").write_text(json.dumps(coco))


def _visible_boxes(artworks: np.ndarray) -> Iterator[dict[str, Any]]:
    for artwork in np.flatnonzero(np.bincount(artworks.ravel() + 1)[1:]):
        covered = artworks == artwork
        xs, ys = (np.flatnonzero(covered.any(axis)) / OVERSAMPLING for axis in (0, 1))
        width, height = xs[-1] - xs[0] + 1 / OVERSAMPLING, ys[-1] - ys[0] + 1 / OVERSAMPLING
        # Nobody could name a painting from a sliver, so it is neither a target nor background.
        sliver = width < 16 or width < 0.4 * height
        yield {
            "category_id": int(artwork) + 1,
            "bbox": [round(value, 1) for value in (xs[0], ys[0], width, height)],
            "area": round(width * height, 1),
            "iscrowd": int(sliver),
        }
