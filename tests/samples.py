"""Small data sets and experiments for the tests to work on."""

import json
import os
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw
from safetensors.numpy import load_file

TINY_VIT = "vit_tiny_patch16_224"
REPOSITORY = Path(__file__).parents[1]

EXPERIMENT = """\
data:
  image_size: [64, 96]
  source: {name: sim, train: sim/train.json, test: sim/test.json}
  targets:
    - {name: dusk, train: dusk/train.json, test: dusk/test.json}
    - {name: fog, train: fog/train, test: fog/test.json}
detector: {type: retinanet, weights: null, width: 8, tower_depth: 1, freeze: c5, anchor_scale: 3}
train: {steps: 3, source_batch: 2}
variants:
  source_only: {}
  aligned:
    aligners: [{type: grl, levels: [p3]}]
"""


def scene(rng, background="white", size=(96, 64)):
    """An image with a red square on the left and a blue disc on the right, and their boxes."""
    image = Image.new("RGB", size, background)
    pen, boxes = ImageDraw.Draw(image), []
    for left, paint, colour in ((0, pen.rectangle, "red"), (48, pen.ellipse, "blue")):
        side, x, y = (int(v) for v in rng.integers((22, left, 2), (32, left + 16, 30)))
        paint((x, y, x + side - 1, y + side - 1), colour)
        boxes.append([x, y, side, side])
    return image, boxes


def write_coco(folder, split="train", images=4, background="white", seed=0):
    """Writes `<split>.json` and `<split>/*.png`; returns the JSON's path."""
    rng = np.random.default_rng([seed, len(split), len(background)])
    (folder / split).mkdir(parents=True, exist_ok=True)
    categories = [{"id": 7, "name": "square"}, {"id": 3, "name": "disc"}]
    coco = {"images": [], "annotations": [], "categories": categories}
    for index in range(images):
        image, boxes = scene(rng, background)
        image.save(folder / split / f"{index}.png")
        coco["images"].append(
            {"id": 10 + index, "file_name": f"{index}.png", "width": 96, "height": 64}
        )
        for category, box in zip(categories, boxes):
            number = len(coco["annotations"]) + 1
            ids = {"id": number, "image_id": 10 + index, "category_id": category["id"]}
            coco["annotations"].append({**ids, "bbox": box, "area": box[2] * box[3], "iscrowd": 0})
    return write_json(folder / f"{split}.json", coco)


def write_experiment(root, images=4):
    for domain, background in (("sim", "white"), ("dusk", "wheat"), ("fog", "lightgrey")):
        write_coco(root / domain, "train", images, background)
        write_coco(root / domain, "test", 4, background)
    return write_text(root / "experiment.yaml", EXPERIMENT)


def write_image(path, size=(40, 30), colour="grey"):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path)
    return path


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def write_json(path, value):
    return write_text(path, json.dumps(value))


def edit_json(path, change):
    value = json.loads(path.read_text())
    change(value)
    return write_json(path, value)


def write_voc(path, objects, size=(40, 30), filename=None):
    """`objects` holds (name, x1, y1, x2, y2), and a sixth value for `difficult`."""
    items = "".join(
        f"<object><bndbox><ymax>{y2}</ymax><xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax>"
        f"</bndbox><name>{name}</name>"
        f"{''.join(f'<difficult>{d}</difficult>' for d in rest)}</object>"
        for name, x1, y1, x2, y2, *rest in objects
    )
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>" if size else ""
    name = f"<filename>{filename}</filename>" if filename else ""
    return write_text(path, f"<annotation>{name}{items}{sides}</annotation>")


def write_video(path, frames, rotation=0):
    """`rotation` is the flag that tells a player to turn the frames anticlockwise."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, {"crf": "10"})
        stream.codec_context.width, stream.codec_context.height = frames[0].size
        if rotation:
            stream.set_display_rotation(rotation)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
    return path


def command(*arguments):
    return [sys.executable, "-m", "dafw", *map(str, arguments)]


def cli(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, **options)


def same_weights(first, second):
    ours, theirs = load_file(first), load_file(second)
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[k], theirs[k]) for k in ours)


def install(folder, name, source):
    """Lays a distribution out as pip would; returns the environment in which it is found."""
    write_text(folder / f"{name}.py", source)
    write_text(folder / f"{name}-1.dist-info/METADATA", f"Name: {name}\nVersion: 1\n")
    write_text(folder / f"{name}-1.dist-info/entry_points.txt", f"[dafw]\nmethod = {name}\n")
    return os.environ | {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
