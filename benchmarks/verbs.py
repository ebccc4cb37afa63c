"""Times each verb by Python and by the command line, at two sizes ten times apart.

The images and the network are tiny, so that what grows is the work around the network.
"""

import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

from samples import write_crowds

import dafw

SIZES = 100, 1000
TINY = {
    "detector": {"type": "retinanet", "weights": None, "width": 8, "max_detections": 20},
    "detector.score_threshold": 0.001,
    "data.image_size": [64, 96],
    "defaults.mosaic.size": 64,
    "train.steps": 2,
    "gap": False,
}
MODEL = "result/model.safetensors"


def by_python() -> dict[str, Callable[[], object]]:
    data = {"source": "sim.zip", "targets": {"door": "door/train"}, "tests": {"door": "test"}}
    return {
        "check": partial(dafw.check, "sim.zip"),
        "adapt": partial(dafw.adapt, **data, out="result", set=TINY),
        "review": partial(dafw.review, "result", out="review"),
        "predict": partial(dafw.predict, MODEL, "test/train", out="found.json"),
        "eval": partial(dafw.eval, truth="test/train.json", predictions="found.json"),
    }


def by_command() -> dict[str, Callable[[], object]]:
    tiny = [f"--set={key}={json.dumps(value)}" for key, value in TINY.items()]
    lines = {
        "check": "sim.zip",
        "adapt": "--source sim.zip --target door=door/train --test door=test --out result",
        "review": "result --out review",
        "predict": f"{MODEL} test/train --out found.json",
        "eval": "--truth test/train.json --predictions found.json",
    }
    call = partial(subprocess.run, check=True, capture_output=True)
    return {
        verb: partial(call, [sys.executable, "-m", "dafw", verb, *line.split(), *more])
        for verb, line in lines.items()
        for more in [tiny if verb == "adapt" else []]
    }


def seconds(verbs: dict[str, Callable[[], object]], images: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["DAFW_CACHE"] = f"{folder}/cache"
        for seed, name in enumerate(("sim", "door", "test")):
            write_crowds(Path(name), (96, 128), images, objects=5, seed=seed)
        shutil.make_archive("sim", "zip", "sim")
        times = []
        for work in verbs.values():
            started = time.perf_counter()
            work()
            times.append(time.perf_counter() - started)
        return times


def main() -> None:
    logging.disable()
    seconds(by_python(), 10)  # for the imports
    columns = [seconds(way(), size) for way in (by_python, by_command) for size in SIZES]
    heads = [f"{way}, {size:,} images" for way in ("Python", "CLI") for size in SIZES]
    print(f"| Seconds | {' | '.join(heads)} |\n{'|---' * 5}|")
    for verb, *row in zip(by_python(), *columns):
        print(f"| `{verb}` | {' | '.join(f'{value:.2f}' for value in row)} |")


if __name__ == "__main__":
    main()
