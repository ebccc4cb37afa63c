"""Large frames, searched in tiles."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage
from torch import nn

from dafw.config.data import DataRef
from dafw.data.boxes import Boxes
from dafw.data.loading import load_images
from dafw.engine import tiles
from dafw.engine.predictor import Predictor
from dafw.nn import Detections
from dafw.plugin import View

SIZE = (128, 192)


class Blobs(nn.Linear):
    """Finds each white patch of 6 pixels or more, and is as sure of a piece as of a whole."""

    def __init__(self, tile_scale):
        super().__init__(1, 1)
        self.blueprint = SimpleNamespace(
            classes=[], image_size=SIZE, tile_scale=tile_scale, mixed_precision=False
        )

    def open(self, batch):
        return SimpleNamespace(detections=lambda: [self.find(image) for image in batch.images])

    def find(self, image):
        patches = ndimage.find_objects(ndimage.label(image[0].numpy() > 0.5)[0])
        boxes = torch.tensor([[x.start, y.start, x.stop, y.stop] for y, x in patches]).view(-1, 4)
        boxes = boxes[(boxes[:, 2:] - boxes[:, :2] >= 6).all(1)].float()
        return Detections(boxes, 0.5 + boxes.sum(1).sin() / 4, torch.zeros(len(boxes)).long())


def scattered(rng, height=700, width=1100):
    """White boxes that do not touch: from far smaller than the overlap to larger than a tile."""
    image, boxes = torch.zeros(3, height, width, dtype=torch.uint8), []
    for largest in [500] * 2 + [150] * 10 + [40] * 80:
        w, h = rng.integers(16, largest, 2)
        x, y = rng.integers(0, (width - w, height - h))
        if not image[0, max(y - 16, 0) : y + h + 16, max(x - 16, 0) : x + w + 16].any():
            image[:, y : y + h, x : x + w] = 255
            boxes.append([x, y, x + w, y + h])
    return image, Boxes.of([0] * len(boxes), boxes, [0] * len(boxes))


@pytest.mark.parametrize("seed", range(6))
def test_each_object_is_found_once_wherever_the_tiles_cut_it(seed):
    image, truth = scattered(np.random.default_rng(seed))
    assert len(Predictor(Blobs(None)).in_pixels([image])) < len(truth) / 2
    view = View(flip=seed % 2, zoom=1.25 if seed == 4 else 1)
    found = Predictor(Blobs(0.7)).in_pixels([image], view)
    assert len(found) == len(truth) and found.overlaps(truth).max(axis=0).min() > 0.7


def test_tiles_cover_the_frame_and_overlap():
    rng = np.random.default_rng(0)
    for size in rng.integers(20, 900, (50, 2)).tolist():
        *parts, (_, _, width, height) = tiles.windows(size, SIZE, 0.9).tolist()
        assert bool(parts) == (height > SIZE[0] or width > SIZE[1])
        for axis, side, limit in ((0, width, SIZE[1]), (1, height, SIZE[0])) if parts else ():
            spans = np.unique(np.array(parts)[:, axis::2], axis=0)
            assert (spans[0, 0], spans[-1, 1]) == (0, side) and np.ptp(spans, 1).max() <= limit
            assert (spans[:-1, 1] - spans[1:, 0] >= limit * tiles.OVERLAP).all()


def test_files_and_pixels_agree_and_small_frames_are_not_tiled(tmp_path):
    large = scattered(np.random.default_rng(0))[0]
    images = [large[:, :150, :200], large, torch.zeros_like(large), large[:, :150, :200]]
    for number, image in enumerate(images):
        Image.fromarray(image.permute(1, 2, 0).numpy()).save(tmp_path / f"{number}.png")
    found = Predictor(Blobs(0.7))(load_images(DataRef(path=tmp_path), "test"))
    assert np.array_equal(found.xyxy, Predictor(Blobs(0.7)).in_pixels(images).xyxy)
    assert np.array_equal(found.in_image(3).xyxy, Predictor(Blobs(None)).in_pixels(images[3:]).xyxy)
    assert set(found.image) == {0, 1, 3}
