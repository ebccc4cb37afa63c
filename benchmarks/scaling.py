"""Times the work around training at two sizes, ten times apart, to show how it grows."""

import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from dafw.data.boxes import Boxes
from dafw.data.gallery.render import render_gallery
from dafw.data.sets import Category, ImageSet, LabelledSet
from dafw.data.survey import survey
from dafw.metrics.scoring import score
from dafw.reporting.page import render_page
from dafw.reporting.record import FORMAT, RunRecord, TrialRecord

CLASSES = [Category(number, str(number)) for number in range(16)]


def scoring(images: int, folder: Path) -> Callable[[], object]:
    """Two objects and ten detections in each image."""
    rng = np.random.default_rng(0)

    def boxes(each: int) -> Boxes:
        corners, count = rng.uniform(0, 50, (images * each, 2)), images * each
        xyxy, labels = np.hstack([corners, corners + 99]), rng.integers(len(CLASSES), size=count)
        return Boxes.of(np.arange(count) // each, xyxy, labels, score=rng.random(count))

    names = np.arange(images).astype(str)
    truth = LabelledSet(
        ImageSet(names, np.full((images, 2), 200), "", names, range(images)), CLASSES, boxes(2)
    )
    return partial(score, truth, boxes(10))


def hashing(images: int, folder: Path) -> Callable[[], object]:
    """The first reading of JPEGs of 720×1280, which also checks that each is whole."""
    noise = np.random.default_rng(0).integers(256, size=(180, 320, 3), dtype=np.uint8)
    Image.fromarray(noise).resize((1280, 720)).save(folder / "0.jpg")
    content, paths = (folder / "0.jpg").read_bytes(), [folder / f"{n}.jpg" for n in range(images)]
    for path in paths:
        path.write_bytes(content)
    return partial(survey, [str(path) for path in paths])


def report(variants: int, folder: Path) -> Callable[[], object]:
    scores = {"ap50": 0.5, "ap": 0.3}
    row = scores | {
        "seed": 0,
        "role": "target",
        "oracle": False,
        "classes": {c.name: scores for c in CLASSES},
    }
    rows = [
        row | {"variant": str(n), "domain": domain} for n in range(variants) for domain in "abc"
    ]
    trials = [TrialRecord(variant=str(n), seed=0) for n in range(variants)]
    return partial(render_page, folder, RunRecord(format=FORMAT, title="", trials=trials), rows)


def gallery(_: int, folder: Path) -> Callable[[], object]:
    return partial(render_gallery, folder)


def main() -> None:
    print("| Work | Size | Seconds |\n|---|---|---|")
    for work, sizes in (
        (scoring, (2500, 25_000)),
        (hashing, (200, 2000)),
        (report, (100, 1000)),
        (gallery, (1,)),
    ):
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder:
                os.environ["DAFW_CACHE"] = f"{folder}/cache"
                job = work(size, Path(folder))
                started = time.perf_counter()
                job()
                print(
                    f"| {work.__name__} | {size:,} | {time.perf_counter() - started:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
