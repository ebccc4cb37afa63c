"""How long a plan will take on this machine."""

import logging
import math
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from itertools import zip_longest
from pathlib import Path

import numpy as np
import torch

from dafw.cache import Cache
from dafw.data.boxes import Boxes
from dafw.data.sets import ImageSet, LabelledSet
from dafw.engine.batches import Batches, Stream
from dafw.engine.blueprint import Blueprint
from dafw.engine.features import FULL, RESERVED_BYTES, FeatureStore
from dafw.engine.feed import Feed
from dafw.engine.model import Model
from dafw.engine.predictor import Predictor
from dafw.engine.training import train
from dafw.journal import Journal
from dafw.nn import Loop
from dafw.pipeline.plan import Plan
from dafw.pipeline.stage import Images, Stage
from dafw.plugin import PseudoLabelerSpec
from dafw.tasks.detection.inference import COMPARED_IMAGES
from dafw.tasks.detection.kinds import Compare, Label, Predict, TrainDetector
from dafw.verbs.adapt.sizing import canvases

TIMED_STEPS = 4
#: Building a model and storing what it makes.
SECONDS_FOR_A_STAGE = 1

log = logging.getLogger("dafw")


class Pace:
    """Seconds for one image of a training stage's detector, measured when first asked for."""

    def __init__(self, stage: TrainDetector, images: ImageSet, device: torch.device) -> None:
        blueprint = Blueprint(
            detector=stage.detector, classes=stage.classes, image_size=stage.image_size
        )
        self.stage, self.device, self.image = stage, device, images.sample(1)
        self.model = Model(blueprint).place(device)
        self.stores = self.model.detector.frozen_encoder() is not None
        self.detecting, self.training = cache(self._detecting), cache(self._training)

    def _detecting(self) -> tuple[float, float]:
        """The first time, and again."""
        with tempfile.TemporaryDirectory() as folder:
            predictor = Predictor(self.model.eval(), self._store(folder), 0)
            predictor.in_pixels([torch.zeros(3, 8, 8).byte()])  # warms up
            return _seconds(lambda: predictor(self.image)), _seconds(lambda: predictor(self.image))

    def _training(self) -> tuple[float, float]:
        """The first time, and again."""
        stage, ticks = self.stage, []
        brief = {"steps": TIMED_STEPS, "lr": 1e-12, "compile": None, "pool": stage.train.pool and 2}
        settings, count = stage.train.model_copy(update=brief), stage.train.source_batch
        labelled = LabelledSet(self.image, stage.classes, Boxes.of([0], [0, 0, 9, 9], [0]))
        batches = Batches([Stream(labelled, count)], stage.image_size, settings.augment, seed=0)
        journal = Journal(progress=lambda done, total: ticks.append(time.perf_counter()))
        with tempfile.TemporaryDirectory() as folder:
            feed = Feed(batches, settings, self.device, stage.transforms, self._store(folder), 0)
            train(self.model, feed, Loop(Path(folder), 0, journal))
        seconds = np.diff([*ticks, time.perf_counter()]) / count
        again = float(seconds[2:].min())
        return float(seconds[1]) if settings.pool else again, again

    def _store(self, folder: str) -> FeatureStore | None:
        store = FeatureStore.of(self.model, Cache(folder), limit_gb=0)
        if store:
            store.room = math.inf
        return store


def expected_seconds(plan: Plan, device: torch.device) -> float:
    """What finished stages have encoded is taken to be stored still."""
    forecast, cache = _Forecast(plan, device), Cache()
    done = {key for key in forecast.stages if cache.has(key)}
    if len(done) == len(forecast.stages):
        return 0
    for key in done:
        forecast.add(forecast.stages[key])
    stored, forecast.seconds = sum(forecast.once.values()), 0
    for key, stage in forecast.stages.items():
        if key not in done:
            forecast.add(stage)
    return forecast.seconds + sum(forecast.once.values()) - stored


class _Forecast:
    def __init__(self, plan: Plan, device: torch.device) -> None:
        self.inputs, self.device, self.seconds = plan.inputs, device, 0.0
        self.stages = {key: users[0][1].stage for key, users in plan.users().items()}
        self.tile_scale = max(
            (getattr(s, "tile_scale", 0) or 0 for s in self.stages.values()), default=0
        )
        self.paces: dict[object, Pace] = {}
        #: The encoding of each set of pictures, which later stages find stored.
        self.once: dict[object, float] = defaultdict(float)
        root = next(folder for folder in (Cache().root, *Cache().root.parents) if folder.exists())
        limit = min(trial.recipe.runtime.feature_cache_gb for trial in plan.trials)
        self.has_room = bool(limit) and shutil.disk_usage(root).free > RESERVED_BYTES
        self._warned = not limit

    def add(self, stage: Stage) -> None:
        if isinstance(stage, Label) and stage.outsider and stage.outsider.detector:
            self._add_outsider(stage)
        if not (training := self._training_behind(stage)) or training.detector.fits_itself:
            return
        self.seconds += SECONDS_FOR_A_STAGE
        if isinstance(stage, TrainDetector):
            self._add_training(stage)
        elif isinstance(stage, Predict):
            self._add_detecting(training, stage.images, stage.view.zoom**2.5 - 1)
        elif isinstance(stage, Label) and isinstance(stage.labeler, PseudoLabelerSpec):
            self._add_detecting(training, stage.images, stage.labeler.effort() - 1)
        elif isinstance(stage, Compare):
            for images in stage.domains:
                self._add_detecting(training, images.model_copy(update={"limit": COMPARED_IMAGES}))

    def _add_outsider(self, stage: Label) -> None:
        assert stage.outsider and isinstance(stage.labeler, PseudoLabelerSpec)
        any_training = next(s for s in self.stages.values() if isinstance(s, TrainDetector))
        changes = {"detector": stage.outsider.detector, "image_size": stage.outsider.image_size}
        images = self.inputs.image_set(stage.images)
        first, _ = self._pace(any_training.model_copy(update=changes), images).detecting()
        self.seconds += len(images) * first * stage.labeler.effort()

    def _add_training(self, stage: TrainDetector) -> None:
        settings = stage.train
        sets: list[tuple[ImageSet, int, str | None]] = [
            (self.inputs.labelled_set(parts[0]).images, settings.source_batch, None)
            for parts in (stage.labelled, stage.reviewed)
            if parts
        ]
        labels = stage.round.labels if stage.round else []
        for images, key in zip_longest(stage.targets, labels):
            sets.append((self.inputs.image_set(images), settings.target_batch, key))
        for images, count, labelling in sets if settings.steps else ():
            pace, draws = self._pace(stage, images), settings.steps * count
            first, again = pace.training()
            self.seconds += draws * again
            if settings.pool and not (labelling and Cache().has(labelling)):
                # A camera's pictures follow its labels, so with old labels they are stored.
                pictures = min(settings.pool, settings.steps) * count
                self._encode(pace, (images.digest, count, labelling), pictures * (first - again))
            elif pace.stores and not (settings.pool or stage.transforms):
                encoding = np.subtract(*pace.detecting())
                self._encode(
                    pace,
                    images.digest,
                    encoding * (min(draws, len(images)) if self.has_room else draws),
                )

    def _add_detecting(self, training: TrainDetector, images: Images, more: float = 0) -> None:
        found = self.inputs.image_set(images)
        pace = self._pace(training, found)
        count = len(found) * canvases(found, training.image_size, self.tile_scale or None)
        first, again = pace.detecting()
        self.seconds += count * again + len(found) * first * more
        self._encode(pace, images.digest, count * (first - again))

    def _encode(self, pace: Pace, what: object, seconds: float) -> None:
        if self.has_room:
            self.once[id(pace), what] = max(self.once[id(pace), what], seconds)
            return
        self.seconds += seconds
        if pace.stores and not self._warned:
            self._warned = True
            log.warning(FULL)

    def _pace(self, stage: TrainDetector, images: ImageSet) -> Pace:
        network = stage.detector.model_dump_json(), stage.image_size
        if network not in self.paces:
            self.paces[network] = Pace(stage, images, self.device)
        return self.paces[network]

    def _training_behind(self, stage: Stage | None) -> TrainDetector | None:
        if stage is None or isinstance(stage, TrainDetector):
            return stage
        return self._training_behind(self.stages.get(getattr(stage, "model", None) or ""))


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
