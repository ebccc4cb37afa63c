"""dafw's side of each comparison, through the stages and functions that its commands use."""

import math
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from stopwatch import device, job, on_gpu, repetitions, report, tick

import dafw
from dafw.cache import Cache
from dafw.config.experiment import load_experiment
from dafw.data.sets import Category
from dafw.engine.batches import Batches, Stream
from dafw.engine.device import keep_freed_memory
from dafw.engine.model import Blueprint, Model
from dafw.journal import Journal
from dafw.nn import Loop
from dafw.pipeline.stage import Workshop
from dafw.tasks.planning import plan
from dafw.verbs.adapt import sizing

STEP = Path(__file__).with_name("paper_step.yaml")
FASTER_RCNN = {
    "detector": {
        "type": "faster_rcnn",
        "head_width": 1024,
        "candidates": 2000,
        "proposals": 2000,
        "sampled_regions": 512,
    },
    "aligners": [{"type": "da_faster", "level": "c4", "standardize": False}],
}


def step(
    folder: Path, changes: dict | None = None, file: Path | str = STEP, overlays: Sequence[str] = ()
) -> None:
    # The peers write no checkpoints either.
    settings = {"train.steps": len(repetitions()) + 1, "runtime.checkpoint_seconds": 10**9}
    settings |= {"data.image_size": job["size"]} | job["set"] | (changes or {})
    trial = plan(load_experiment(file, overlays, settings)).trials[-1]
    stage = trial.steps[0].stage
    stage.run(Workshop(folder, Cache(), trial.recipe.runtime, Journal(progress=tick)))

    streams = [Stream(stage.labelled[0].load(), stage.train.source_batch)]
    streams += [Stream(target.load(), stage.train.target_batch) for target in stage.targets]
    started = time.perf_counter()
    Batches(streams, stage.image_size, stage.train.augment, seed=0)[0]
    loading = time.perf_counter() - started
    report(
        files=[str(part.ref.path) for part in (*stage.labelled, *stage.targets)], loading=loading
    )


def da_faster_step(folder: Path) -> None:
    step(folder, FASTER_RCNN)


def adapt_step(folder: Path) -> None:
    step(folder, {"detector.weights": None}, "adapt", ["scale/gpu"] if on_gpu else [])


def predict(folder: Path) -> None:
    (recipe,) = load_experiment(STEP, (), {"data.image_size": job["size"]}).variants.values()
    detector = recipe.detector.model_copy(
        update={"candidates": 1000, "max_detections": 100, "score_threshold": job["threshold"]}
    )
    classes = [Category(number, str(number)) for number in range(16)]
    Model(Blueprint(detector=detector, classes=classes, image_size=job["size"])).save(
        folder / "model"
    )
    for _ in repetitions():
        tick()
        found = dafw.predict(folder / "model", job["images"], out=folder / "found.json")
    tick()
    report(detections=len(found["annotations"]))


def video(folder: Path) -> None:
    """At the frames' own size, as far as the budget of `adapt` goes. Loading the model counts."""
    pixels = min(math.prod(job["size"]), sizing.BUDGETS[device.type].pixels)
    size = sizing.canvas(np.array(job["size"]) / math.sqrt(math.prod(job["size"])), pixels)
    detector = load_experiment("adapt").variants["adapted"].detector
    blueprint = Blueprint(detector=detector, classes=[Category(1, "car")], image_size=size)
    Model(blueprint).save(folder / "model")
    for _ in repetitions():
        tick()
        dafw.predict(folder / "model", job["video"], out=folder / "found.json")
    tick()
    report()


def published_cyclegan(**changes: object) -> torch.nn.Module:
    keep_freed_memory()
    recipe = next(iter(load_experiment("table3_cyclegan", ["scale/paper"]).variants.values()))
    return recipe.translator.model_copy(update=changes).build().to(device)


def cyclegan_step(folder: Path) -> None:
    translator = published_cyclegan(steps=len(repetitions()) + 1, crop=job["size"][0])
    images = [torch.rand(3, *job["size"], device=device)]
    translator.fit(images, [images], Loop(folder, 0, Journal(progress=tick), 10**9))
    report()


@torch.no_grad()
def translate(folder: Path) -> None:
    translator = published_cyclegan().eval()
    for _ in repetitions():
        tick()
        translator.translate(torch.rand(1, *job["size"], 3, device=device).permute(0, 3, 1, 2))
    tick()
    report()


with tempfile.TemporaryDirectory() as scratch:
    globals()[job["work"]](Path(scratch))
