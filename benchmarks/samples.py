"""Made-up data to time things on."""

import json
from pathlib import Path

import numpy as np
from PIL import Image


def write_crowds(
    folder: Path, size: tuple[int, int], count: int, objects: int = 50, seed: int = 0
) -> str:
    """A COCO set of blotchy JPEGs with boxes of 16 to 48 pixels; returns its annotation file."""
    rng, images, boxes = np.random.default_rng(seed), [], []
    (folder / "train").mkdir(parents=True)
    for number in range(count):
        _blotches(rng, size).save(folder / f"train/{number}.jpg")
        images.append(
            {"id": number, "file_name": f"{number}.jpg", "height": size[0], "width": size[1]}
        )
        for box in rng.integers((0, 0, 16, 16), (size[1] - 48, size[0] - 48, 48, 48), (objects, 4)):
            ids = {"id": len(boxes) + 1, "image_id": number, "category_id": len(boxes) % 16 + 1}
            boxes.append(ids | {"bbox": box.tolist()})
    categories = [{"id": number, "name": str(number)} for number in range(1, 17)]
    (file := folder / "train.json").write_text(
        json.dumps({"images": images, "annotations": boxes, "categories": categories})
    )
    return str(file)


def write_video(file: Path, size: tuple[int, int], count: int) -> str:
    import av

    rng = np.random.default_rng(0)
    with av.open(file, "w") as container:
        stream = container.add_stream("libx264", 10, height=size[0], width=size[1])
        for _ in range(count):
            container.mux(stream.encode(av.VideoFrame.from_image(_blotches(rng, size))))
        container.mux(stream.encode())
    return str(file)


def _blotches(rng: np.random.Generator, size: tuple[int, int]) -> Image.Image:
    return Image.fromarray(rng.integers(256, size=(32, 32, 3), dtype=np.uint8)).resize(size[::-1])
