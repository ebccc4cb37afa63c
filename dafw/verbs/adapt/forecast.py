"""How long a plan will take on this machine."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from dafw.cache import Cache
from dafw.data.boxes import Boxes
from dafw.data.images import read_image
from dafw.data.sets import ImageSet, LabelledSet
from dafw.engine.batches import Batches, Stream
from dafw.engine.canvas import as_tensor, stack
from dafw.engine.features import FeatureStore
from dafw.engine.feed import Feed
from dafw.engine.model import Blueprint, Model
from dafw.engine.predictor import show
from dafw.engine.training import train
from dafw.journal import Journal
from dafw.nn import Loop
from dafw.pipeline.inputs import Inputs
from dafw.pipeline.plan import Plan
from dafw.pipeline.stage import Stage
from dafw.plugin import View
from dafw.tasks.detection.kinds import Predict, TrainDetector

TIMED_STEPS = 4
# Detecting in an image, or aligning it, costs about this share of training on it.
READING = 1 / 3
# Attention makes an encoder's time grow faster than the pixels.
ZOOM_EXPONENT = 2.7


def expected_seconds(plan: Plan, device: torch.device) -> float:
    """Rough, and too high if a frozen encoder's features are stored from an earlier run."""
    cache, stages = Cache(), {key: users[0][1].stage for key, users in plan.users().items()}
    paces: dict[object, Pace] = {}
    encodings: dict[object, float] = defaultdict(float)  # of each set of images in each view
    seconds = 0.0
    for key, stage in stages.items():
        training = stages.get(stage.model) if isinstance(stage, Predict) else stage
        if cache.has(key) or not isinstance(training, TrainDetector):
            continue
        if training.detector.fits_itself:
            continue
        source = plan.inputs.labelled_set(training.labelled[0])
        network = training.detector, training.image_size
        pace = paces[network] = paces.get(network) or measure_pace(training, source, device)
        view = stage.view if isinstance(stage, Predict) else View()
        for images, reads, cost in _reads(stage, plan.inputs):
            seconds += reads * cost * pace.training * view.zoom**2
            encoding = min(reads, len(images)) * pace.encoding * view.zoom**ZOOM_EXPONENT
            once = network, images.digest, view
            encodings[once] = max(encodings[once], encoding)
    return seconds + sum(encodings.values())


def _reads(stage: Stage, inputs: Inputs) -> Iterator[tuple[ImageSet, int, float]]:
    """Each set that a stage reads, how many images it draws, and the cost of one."""
    if isinstance(stage, Predict):
        images = inputs.image_set(stage.images)
        yield images, len(images), READING
    elif isinstance(stage, TrainDetector):
        steps, source = stage.train.steps, inputs.labelled_set(stage.labelled[0])
        yield source.images, steps * stage.train.source_batch, 1
        for target in map(inputs.image_set, stage.targets):
            yield target, steps * stage.train.target_batch, 1 if stage.round else READING


class Pace(NamedTuple):
    """Seconds for one image."""

    training: float
    encoding: float  # by a frozen encoder, once


def measure_pace(stage: TrainDetector, source: LabelledSet, device: torch.device) -> Pace:
    """Times a few training steps of the stage's detector on one image."""
    size, count = stage.image_size, stage.train.source_batch
    blueprint = Blueprint(detector=stage.detector, classes=stage.classes, image_size=size)
    model = Model(blueprint).place(device)
    image = source.images.sample(1)
    stream = Stream(LabelledSet(image, stage.classes, Boxes.of([0], [0, 0, 9, 9], [0])), count)
    ticks: list[float] = []
    journal = Journal(progress=lambda done, total: ticks.append(time.perf_counter()))
    with tempfile.TemporaryDirectory() as folder:
        brief = {"steps": TIMED_STEPS, "lr": 1e-12, "compile": None}
        settings = stage.train.model_copy(update=brief)
        store = FeatureStore.of(model, Cache(folder), limit_gb=1)
        if store:
            store.encode(show([as_tensor(read_image(image.paths[0]))], size).batch.images)
            started = time.perf_counter()
            store.encode(stack([torch.zeros(3, 1, 1)], size).images)
        encoding = time.perf_counter() - started if store else 0
        batches = Batches([stream], size, settings.augment, seed=0)
        train(model, Feed(batches, settings, device, (), store, 0), Loop(Path(folder), 0, journal))
    return Pace(float(np.diff(ticks).min()) / count, encoding)
