"""The files that stages leave for one another."""

from pathlib import Path

import numpy as np

from dafw.data.boxes import Boxes

MODEL = "model.safetensors"
BOXES = "boxes.npz"
PICTURE = "picture.jpg"
FEATURES = "features.npy"
GUESSES = "guesses.json"


def write_boxes(folder: Path, boxes: Boxes) -> None:
    np.savez(folder / BOXES, **vars(boxes))


def read_boxes(folder: Path) -> Boxes:
    with np.load(folder / BOXES) as arrays:
        return Boxes(**arrays)


def translation_path(folder: Path, index: int) -> Path:
    return folder / "images" / f"{index:07d}.jpg"
