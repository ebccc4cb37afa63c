"""The settings that `adapt` picks, beneath any that the user gives."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from dafw.config.experiment import Experiment, shipped_files
from dafw.config.merging import Document, merge
from dafw.config.recipe import Recipe
from dafw.config.yaml import read_yaml
from dafw.engine import tiles
from dafw.errors import UserError
from dafw.pipeline.inputs import Inputs
from dafw.plugin import SMALL_SIDE
from dafw.tasks.detection.domains import Domains
from dafw.verbs.adapt import sizing
from dafw.verbs.adapt.request import ADAPTED, Request
from dafw.verbs.adapt.scouting import scout

#: The sides of small and large objects that are assumed where there is no source.
USUAL_SIDES = 16.0, 160.0
FEWEST_FRAMES = 8


def adapted(experiment: Experiment) -> Recipe:
    if not isinstance(recipe := experiment.variants.get(ADAPTED), Recipe):
        raise UserError(f"dafw adapt needs the variant '{ADAPTED}'. Use dafw run for others.")
    return recipe


@dataclass
class Picker:
    settle: Callable[
        [Document], Experiment
    ]  # lays picks between the recipe and the user's settings
    request: Request
    inputs: Inputs
    device: str

    def __post_init__(self) -> None:
        self.budget = sizing.BUDGETS[self.device]
        self.base = _shipped("scale/gpu") if self.device == "cuda" else {}
        domains = Domains(ADAPTED, 0, adapted(self.settle(self.base)), self.inputs)
        self.classes = domains.classes
        self.sources = [self.inputs.labelled_set(part) for part in domains.source_labels]
        self.cameras = [self.inputs.image_set(domains.footage(t)) for t in domains.targets]
        self.plain_sides: list[float | None] = [None] * len(self.cameras)

    def pick(self) -> Experiment:
        largest = self._with_size(self._size(everything=True))
        self._scout(adapted(largest))
        return self._with_size(self._size(everything=False), final=True)

    def object_sides(self, image_size: Sequence[int]) -> tuple[float, float]:
        """Of a small and of a large object in the fitted images."""
        if not self.sources:
            return USUAL_SIDES
        small, large = np.quantile(sizing.object_sides(self.sources, image_size)[0], (0.1, 0.99))
        for images, side in zip(self.cameras, self.plain_sides):
            if side:
                small = min(small, side * sizing.fit_scale(images, image_size) / 1.5)
        return float(small), float(large)

    def _size(self, everything: bool) -> tuple[int, int]:
        """With `everything`, the largest that the budget allows."""
        sides = [1e-6] * len(self.cameras) if everything else self.plain_sides
        return sizing.choose_image_size(self.sources, self.cameras, sides, self.budget)

    def _scout(self, recipe: Recipe) -> None:
        """Only where the answer could change a size."""
        size, given = recipe.data.image_size, self.request.model
        undecided = adapted(self._with_size(self._size(everything=False))).data.image_size != size
        asked = [undecided or sizing.is_shrunk(images, size) for images in self.cameras]
        if any(asked) and not recipe.detector.fits_itself:
            given = given or (None if self.sources else self.request.teacher)
            self.plain_sides = scout(recipe, given, asked, self.inputs)

    def _with_size(self, size: tuple[int, int], final: bool = False) -> Experiment:
        picks = merge(self.base, {"data": {"image_size": size}})
        recipe = adapted(self.settle(picks))
        size = recipe.data.image_size  # which the user or a model may have set
        small, large = self.object_sides(size)
        from_source = not (self.request.model or recipe.teacher or self.request.labels)
        reads_shift = "class_shift" in recipe.detector.reads_notes
        if final and from_source and small >= SMALL_SIDE and reads_shift:
            steps = sizing.steps_on_whole_images(self.sources, len(self.classes), size, self.budget)
            picks = reduce(
                merge, [picks, _shipped("scale/large_objects"), {"train": {"steps": steps}}]
            )
        if final:
            scale = sizing.choose_tile_scale(self.sources, self.cameras, self.plain_sides, size)
            picks = merge(picks, {"data": {"tile_scale": scale}} if scale else {})
        picks = merge(picks, self._amounts(adapted(self.settle(picks))))
        return self.settle(merge(picks, self._by_plugin(self.settle(picks), small, large)))

    def _amounts(self, recipe: Recipe) -> Document:
        """The cameras share one budget of pictures in a step, and of frames to label."""
        data, count = recipe.data, len(self.cameras)
        canvases = max(
            len(
                tiles.windows(
                    np.median(images.sizes, axis=0).astype(int).tolist(),
                    data.image_size,
                    data.tile_scale,
                )
            )
            for images in self.cameras
        )
        labeler = {
            "steps": self.budget.round_steps,
            "frames": max(self.budget.frames // (count * canvases), FEWEST_FRAMES),
        }
        if 0 < recipe.train.steps < 2 * self.budget.round_steps:
            labeler["steps"] = math.ceil(recipe.train.steps / 2)
        if recipe.teacher or not self.sources:
            labeler["regress"] = True  # its boxes are then the only ones, or better than its own
        spec = recipe.pseudo_labeler
        return {
            "train": {"target_batch": max(recipe.train.source_batch // count, 1)},
            "defaults": {
                spec.type: {k: v for k, v in labeler.items() if k in type(spec).model_fields}
            }
            if spec
            else {},
        }

    def _by_plugin(self, experiment: Experiment, small: float, large: float) -> Document:
        recipes = {n: r for n, r in experiment.variants.items() if isinstance(r, Recipe)}
        size = adapted(experiment).data.image_size
        typical = np.median(sizing.object_sides(self.sources, size)[0]) if self.sources else 60
        defaults = {}
        for recipe in recipes.values():
            # Mosaics show objects at all sizes, so with transforms a detector must suit them all.
            least = min(small, USUAL_SIDES[0]) if recipe.transforms else small
            for spec in filter(None, (recipe.detector, recipe.pseudo_labeler)):
                defaults[spec.type] = spec.for_objects(least, large)
            for transform in recipe.transforms:
                defaults[transform.type] = transform.for_objects(typical, typical)
        # A pool only saves time where features are stored.
        unpooled = [
            name for name, recipe in recipes.items() if not recipe.detector.stores_features()
        ]
        return {"defaults": defaults, "variants": {n: {"train": {"pool": None}} for n in unpooled}}


def _shipped(name: str) -> Document:
    return read_yaml(shipped_files()[name])
