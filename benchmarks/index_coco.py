"""Times reading a COCO file of many images and as many boxes, and watches memory in training.

The images are hard links to a few files, so this measures indexing and not decoding.
"""

import json
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from dafw.config.data import DataRef
from dafw.config.recipe import Augment
from dafw.data.loading import load_labelled

LINKS_PER_FILE = 10_000


def write(root: Path, count: int) -> None:
    (root / "train").mkdir()
    with (root / "train.json").open("w") as file:
        file.write('{"categories": [{"id": 1, "name": "car"}], "images": [')
        for n in range(count):
            first, path = root / f"train/{n - n % LINKS_PER_FILE}.jpg", root / f"train/{n}.jpg"
            os.link(first, path) if path != first else Image.new("RGB", (96, 64)).save(path)
            image = {"id": n, "file_name": path.name, "width": 96, "height": 64}
            file.write("," * (n > 0) + json.dumps(image))
        file.write('], "annotations": [')
        for n in range(count):
            box = {"id": n, "image_id": n, "category_id": 1, "bbox": [n % 50, 5.5, 30, 30]}
            file.write("," * (n > 0) + json.dumps(box | {"area": 900, "iscrowd": 0}))
        file.write("]}")


def resident_gb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e9


def main(count: int, root: Path) -> None:
    os.environ["DAFW_CACHE"] = str(root / "cache")
    write(root, count)
    started = time.perf_counter()
    data = load_labelled(DataRef(path=root / "train.json"), "train", {})
    seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{len(data.images):,} images indexed in {seconds:.1f} s; peak memory {peak:.2f} GB")

    from dafw.engine.batches import Batches, Stream  # only now, so that torch is not in the peak

    batches = Batches([Stream(data, 4)], (64, 96), Augment(), seed=0)
    for step in range(2001):
        batches[step]
        if step % 1000 == 0:
            print(f"after {step + 1} training batches: {resident_gb():.3f} GB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(int(sys.argv[1]) if sys.argv[1:] else 500_000, Path(folder))
