"""The settings that `adapt` picks, beneath any that the user gives."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from dafw.config.experiment import Experiment, shipped_files
from dafw.config.merging import Document, merge
from dafw.config.recipe import Recipe
from dafw.config.yaml import read_yaml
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
#: A camera's plainest objects are taken to be this much larger than its small ones.
PLAIN_TO_SMALL = 1.5


def adapted(experiment: Experiment) -> Recipe:
    if not isinstance(recipe := experiment.variants.get(ADAPTED), Recipe):
        raise UserError(f"dafw adapt needs the variant '{ADAPTED}'. Use dafw run for others.")
    return recipe


class Picker:
    def __init__(
        self,
        settle: Callable[[Document], Experiment],
        request: Request,
        inputs: Inputs,
        device: str,
    ) -> None:
        """`settle` lays picks between the shipped recipe and the user's settings."""
        self.settle, self.request, self.inputs = settle, request, inputs
        self.on_gpu, self.budget = device == "cuda", sizing.BUDGETS[device]
        self.base = _shipped("scale/gpu") if self.on_gpu else {}
        domains = Domains(ADAPTED, 0, self._recipe(self.base), inputs)
        self.classes = domains.classes
        self.sources = [inputs.labelled_set(part) for part in domains.source_labels]
        self.cameras = [inputs.image_set(domains.footage(target)) for target in domains.targets]
        #: The side of each camera's plainest objects in its own pixels, where a scout found any.
        self.plain_sides: list[float | None] = [None] * len(self.cameras)

    def pick(self) -> Experiment:
        picks, largest = self._sized(self.plain_sides), self._sized([1e-6] * len(self.cameras))
        scouted = self._scout(self._recipe(picks), adapted(self._completed(largest)))
        # Objects that a scout cannot find may be small.
        lost = any(asked and not side for asked, side in zip(scouted, self.plain_sides))
        picks = largest if lost else self._sized(self.plain_sides)
        size = self._recipe(picks).data.image_size  # which the user or a model may have set
        if not lost and self._all_large(self._recipe(picks)):
            steps = sizing.steps_on_whole_images(self.sources, len(self.classes), size, self.budget)
            picks = merge(
                merge(picks, _shipped("scale/large_objects")), {"train": {"steps": steps}}
            )
        scale = sizing.choose_tile_scale(self.sources, self.cameras, self.plain_sides, size)
        return self._completed(merge(picks, {"data": {"tile_scale": scale}}))

    def object_sides(self, image_size: Sequence[int]) -> tuple[float, float]:
        """Of a small and of a large object in the fitted images."""
        if not self.sources:
            return USUAL_SIDES
        small, large = np.quantile(sizing.object_sides(self.sources, image_size)[0], (0.1, 0.99))
        for images, side in zip(self.cameras, self.plain_sides):
            if side:
                small = min(small, side * sizing.fit_scale(images, image_size) / PLAIN_TO_SMALL)
        return float(small), float(large)

    def _recipe(self, picks: Document) -> Recipe:
        return adapted(self.settle(picks))

    def _sized(self, plain_sides: Sequence[float | None]) -> Document:
        size = sizing.choose_image_size(self.sources, self.cameras, plain_sides, self.budget)
        return merge(self.base, {"data": {"image_size": size}})

    def _all_large(self, recipe: Recipe) -> bool:
        """Whether the recipe for large objects applies."""
        detector, request, shape = recipe.detector, self.request, sizing.shape_of(self.cameras)
        return (
            not (request.model or request.labels or recipe.teacher)
            and "class_shift" in detector.reads_notes
            and (detector.stores_features() or self.on_gpu)
            # A rare class of small objects, which enlarges the images, counts too.
            and sizing.pixels_for_sources(self.sources, shape) <= 2 * sizing.MIN_PIXELS
            and self.object_sides(recipe.data.image_size)[0] >= SMALL_SIDE
        )

    def _scout(self, by_source: Recipe, largest: Recipe) -> list[bool]:
        """Asks about those cameras whose answer could change a pick."""
        size = largest.data.image_size
        undecided = by_source.data.image_size != size or self._all_large(by_source)
        asked = [undecided or sizing.is_shrunk(images, size) for images in self.cameras]
        if any(asked):
            given = self.request.model or (None if self.sources else self.request.teacher)
            self.plain_sides = scout(largest, given, asked, self.inputs)
        return asked

    def _completed(self, picks: Document) -> Experiment:
        """With all that follows from the sizes."""
        picks = merge(picks, self._amounts(self._recipe(picks)))
        return self.settle(merge(picks, self._by_plugin(self.settle(picks))))

    def _amounts(self, recipe: Recipe) -> Document:
        """The cameras share one budget of pictures in a step, and of frames to label."""
        if recipe.teacher and recipe.teacher.recipe:
            recipe = recipe.teacher.recipe  # which is then the usual result, whatever its student
        if not (spec := recipe.pseudo_labeler):
            return {}
        data, count, steps = recipe.data, len(self.cameras), self.budget.round_steps
        canvases = max(sizing.canvases(c, data.image_size, data.tile_scale) for c in self.cameras)
        wanted = {
            "steps": min(steps, math.ceil(recipe.train.steps / 2) or steps),
            "frames": max(self.budget.frames // (count * canvases), FEWEST_FRAMES),
        }
        if recipe.teacher or not self.sources:
            wanted["regress"] = True  # these boxes are then the only ones, or better than its own
        own = {key: value for key, value in wanted.items() if hasattr(spec, key)}
        batch = max(recipe.train.source_batch // count, 1)
        return {"train": {"target_batch": batch}, "defaults": {spec.type: own}}

    def _by_plugin(self, experiment: Experiment) -> Document:
        recipes = {name: r for name, r in experiment.variants.items() if isinstance(r, Recipe)}
        size = adapted(experiment).data.image_size
        small, large = self.object_sides(size)
        sides = sizing.object_sides(self.sources, size)[0] if self.sources else USUAL_SIDES
        typical, defaults = float(np.median(sides)), {}
        for recipe in recipes.values():
            # Transforms may show objects at any size.
            least = min(small, USUAL_SIDES[0]) if recipe.transforms else small
            for spec in filter(None, (recipe.detector, recipe.pseudo_labeler)):
                defaults[spec.type] = spec.for_objects(least, large)
            for transform in recipe.transforms:
                defaults[transform.type] = transform.for_objects(typical, typical)
        # A pool only saves time where features are stored.
        fresh = [name for name, r in recipes.items() if not r.detector.stores_features()]
        return {
            "defaults": defaults,
            "variants": {name: {"train": {"pool": None}} for name in fresh},
        }


def _shipped(name: str) -> Document:
    return read_yaml(shipped_files()[name])
