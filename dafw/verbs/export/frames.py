"""The frames on which a graph is calibrated and checked."""

from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw

from dafw.config.data import DataRef
from dafw.config.experiment import load_experiment
from dafw.data.images import read_image
from dafw.data.loading import load_images
from dafw.engine.canvas import as_tensor
from dafw.engine.model import Blueprint
from dafw.engine.predictor import show
from dafw.errors import UserError

CALIBRATION_FRAMES = 32
_BESIDE = ("experiment.yaml", "config.yaml")


def camera_frames(model: str | Path, given: Sequence[str | Path]) -> list[str]:
    """Files from all over each of `given`, or else of the cameras that the model was adapted to."""
    refs = [DataRef(path=Path(path)) for path in given] or _cameras(Path(model).parent)
    if not refs:
        raise UserError(
            f"int8 needs frames to calibrate on, and no {' or '.join(_BESIDE)} beside {model} "
            "names a camera. Give --calibrate DATA."
        )
    share = -(-CALIBRATION_FRAMES // len(refs))
    try:
        sets = [load_images(ref, "train").sample(share).paths.tolist() for ref in refs]
    except UserError as error:
        raise (
            error if given else UserError(f"{error}\nGive frames with --calibrate DATA.")
        ) from None
    return [paths[row] for row in range(share) for paths in sets if row < len(paths)]


def _cameras(folder: Path) -> list[DataRef]:
    for file in (folder / name for name in _BESIDE):
        if file.is_file():
            data = next(iter(load_experiment(file).variants.values())).data
            return [camera.train for camera in getattr(data, "targets", ())]
    return []


def calibration_inputs(
    paths: Sequence[str], blueprint: Blueprint, batch: int, names: Sequence[str]
) -> Iterator[dict[str, np.ndarray]]:
    """Batches for a traced network with inputs of these `names`. A tiled frame gives one tile."""
    rng, (height, width) = np.random.default_rng(0), blueprint.image_size

    def one_window(path: str) -> tuple[torch.Tensor, torch.Tensor]:
        frame = as_tensor(read_image(path))
        shown = show([frame], blueprint.image_size, tile_scale=blueprint.tile_scale).batch
        row = int(rng.integers(len(shown.images)))
        return shown.images[row], shown.sizes[row]

    for group in batched(map(one_window, paths), batch, strict=False):
        canvas, sizes = (torch.stack((parts * batch)[:batch]) for parts in zip(*group))
        inputs = {
            "image": canvas[..., :height, :width].permute(0, 2, 3, 1),
            "canvas": canvas / 255,
            "sizes": sizes,
            "factors": torch.ones(4),
        }
        yield {name: inputs[name].contiguous().numpy() for name in names}


def test_card(image_size: tuple[int, int]) -> Image.Image:
    """Coloured shapes, for want of a camera's frames."""
    rng, sides = np.random.default_rng(0), np.array(image_size[::-1]) * 5 // 4
    card = Image.new("RGB", tuple(sides.tolist()), "silver")
    for number in range(40):
        corner, colour = rng.random(2) * sides, tuple(rng.integers(0, 256, 3).tolist())
        box = [*corner, *(corner + rng.uniform(0.04, 0.3, 2) * sides.min())]
        (ImageDraw.Draw(card).ellipse if number % 2 else ImageDraw.Draw(card).rectangle)(
            box, colour
        )
    return card
