"""How large the cameras' objects are, by a briefly trained detector at several scales."""

import math
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dafw.config.models import ModelRef
from dafw.config.recipe import Recipe
from dafw.data.boxes import Boxes
from dafw.data.classes import rename
from dafw.data.sets import Category
from dafw.pipeline.artifacts import MODEL
from dafw.pipeline.inputs import Inputs
from dafw.pipeline.local import run_trial
from dafw.pipeline.stage import Images, Key, Stage, Workshop
from dafw.tasks.detection.classes import names_to_ask
from dafw.tasks.detection.inference import open_predictor
from dafw.tasks.detection.plan import DetectionPlanner
from dafw.verbs.adapt import sizing

STEPS, POOL = 120, 16
FRAMES = 8
#: Each view is of as many frames as have about this many pixels.
PIXELS_FOR_A_VIEW = 1.8e6
#: A detection is plain if it scores this much, and this share of its frame's best.
LEAST_SCORE, SHARE_OF_BEST = 0.3, 0.75
#: The smallest view is taken whose best scores reach this share of any view's.
AS_SURE = 0.8


class Scout(Stage):
    """The side of a camera's plainest objects, in its own pixels."""

    kind = "scout"

    trained: Key | None
    given: ModelRef | None
    classes: list[str] | None
    images: Images
    largest_size: tuple[int, int]

    def run(self, shop: Workshop) -> dict[str, Any]:
        model = shop.cache.folder(self.trained) / MODEL if self.trained else self.given
        assert model is not None
        images, predictor = self.images.load(), open_predictor(model, shop, self.classes)
        shape, fit = sizing.shape_of([images]), sizing.fit_scale(images, self.largest_size)
        sizes = [sizing.canvas(shape, side**2) for side in (224, 384)] + [self.largest_size]
        views: list[tuple[tuple[int, int], float | None]] = [(size, None) for size in sizes]
        if sizing.is_shrunk(images, self.largest_size):
            views += [(self.largest_size, scale) for scale in (0.5, 1) if scale > 1.5 * fit]
        looks: list[tuple[float, np.ndarray]] = []
        for size, scale in views:
            changes = {"image_size": size, "tile_scale": scale}
            predictor.model.blueprint = predictor.model.blueprint.model_copy(update=changes)
            count = max(
                int(PIXELS_FOR_A_VIEW / math.prod(size) / (scale / fit if scale else 1) ** 2), 1
            )
            images = images.take(np.arange(min(count, len(images))))
            found, best = predictor(images), np.zeros(len(images))
            np.maximum.at(best, found.image, found.score)
            plain = found[found.score >= np.maximum(SHARE_OF_BEST * best[found.image], LEAST_SCORE)]
            sides = np.sqrt(plain.sides.prod(axis=1))
            if looks:  # were its objects any larger, a smaller view would have done
                sides = sides.clip(
                    max=sizing.AMPLE_PLAIN_SIDE / (scale or sizing.fit_scale(images, size))
                )
            looks.append((np.sort(best)[-3:].mean(), sides))
            images = images.take(np.argsort(-best, kind="stable"))  # dearer views get the best
        # A brief detector's boxes are rough, but its scores tell well which view suits it.
        surest = max(score for score, _ in looks)
        sides = next(sides for score, sides in looks if score >= AS_SURE * surest)
        return {"side": float(np.median(sides)) if len(sides) else None}


def scout(
    recipe: Recipe, given: str | Path | None, asked: Sequence[bool], inputs: Inputs
) -> list[float | None]:
    """For each camera that is `asked` about. Without a `given` model, `recipe` trains one."""
    planner = DetectionPlanner("scout", 0, recipe if given else _brief(recipe, inputs), inputs)
    trial, domains = planner.trial, planner.domains
    trained = None if given else planner.fit()
    names = names_to_ask([c.name for c in domains.classes], recipe.data.classes) if given else None
    steps = {}
    for number, camera in enumerate(domains.targets):
        if asked[number]:
            stage = Scout(
                trained=trained,
                given=given,
                classes=names,
                images=domains.footage(camera, FRAMES),
                largest_size=recipe.data.image_size,
            )
            trial.add(stage, f"object sizes on {camera.name}")
            steps[number] = trial.steps[-1]
    with tempfile.TemporaryDirectory() as folder:
        run_trial(trial, Path(folder))
    return [steps[n].summary()["side"] if n in steps else None for n in range(len(asked))]


def _brief(recipe: Recipe, inputs: Inputs) -> Recipe:
    """A short training on the source alone, with all its classes as one."""
    data, rules = recipe.data, {}
    for source in data.sources:
        for name in inputs.labelled_set(
            inputs.labelled(source.train, "train", data.classes)
        ).given_names:
            kept, _ = rename([Category(0, name)], Boxes.join([]), data.classes)
            rules[name] = "object" if kept else None
    untested = {
        key: [domain.model_copy(update={"test": None, "labels": []}) for domain in domains]
        for key, domains in (("source", data.sources), ("targets", data.targets))
    }
    train = {
        "steps": min(recipe.train.steps, STEPS),
        "pool": recipe.train.pool and POOL,
        "test_every": None,
    }
    idle: dict[str, Any] = dict.fromkeys(("translator", "pseudo_labeler", "teacher"))
    return recipe.model_copy(
        update=idle
        | {
            "aligners": [],
            "working_threshold": False,
            "checkpoint": "last",
            "train": recipe.train.model_copy(update=train),
            "data": data.model_copy(update=untested | {"classes": rules, "class_names": []}),
        }
    )
