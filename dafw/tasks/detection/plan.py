"""The stages of a detection trial.

fit_translator → translate → train → (label → train)* → stamp → predict → score
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from dafw.config.comparison import Comparison
from dafw.config.data import Domain
from dafw.config.recipe import Recipe
from dafw.engine.blueprint import Provenance, provenance_of
from dafw.errors import UserError
from dafw.files import file_digest
from dafw.pipeline.inputs import Inputs
from dafw.pipeline.stage import Images, Key
from dafw.pipeline.trial import Trial
from dafw.plugin import PseudoLabelerSpec, SelfTrainingSpec, TranslatorSpec, View
from dafw.tasks.detection.assessment import Preview, Score
from dafw.tasks.detection.classes import teacher_lacks
from dafw.tasks.detection.domains import Domains
from dafw.tasks.detection.kinds import (
    Choose,
    Compare,
    Estimate,
    FitTranslator,
    Label,
    Outsider,
    Predict,
    Round,
    Stamp,
    TrainDetector,
    Translate,
)

ESTIMATE_VIEWS = View(), View(flip=True)
# How many of each target's images are read for:
ESTIMATE_IMAGES, THRESHOLD_IMAGES = 128, 24
COMPARED_STRIDE = 16


class DetectionPlanner:
    def __init__(self, variant: str, seed: int, recipe: Recipe, inputs: Inputs) -> None:
        self.recipe, self.inputs = recipe, inputs
        self.domains = domains = Domains(variant, seed, recipe, inputs)
        source = "+".join(source.name for source in domains.sources) or "source"
        self.trial = Trial(variant, seed, recipe, [source, *(t.name for t in domains.adapt_to)])
        self.provenance = provenance_of(recipe.detector.weights)
        self.provenance |= Provenance(oracle=bool(recipe.oracle))

    def plan(self, comparison: Comparison) -> Trial:
        trial, domains = self.trial, self.domains
        trial.model = model = self.fit()
        if comparison.wants_label_free:
            trial.estimate = self._estimate(model)
        for domain in (*domains.sources, *domains.targets):
            self._assess(model, domain, comparison)
        if comparison.gap and domains.sources and domains.targets:
            self._compare(model)
        trial.oracle, trial.labelled_cameras = (
            self.provenance.oracle,
            self.provenance.labelled_cameras,
        )
        trial.demonstration = not (self.recipe.data.source or self.recipe.data.targets)
        trial.seen_tests, trial.data_digests = domains.seen_tests(), domains.digests()
        if isinstance(weights := self.recipe.detector.weights, Path):
            trial.data_digests["weights"] = file_digest(weights)
        return trial

    def fit(self) -> Key:
        """Add the stages that make the model, and return the one that holds it."""
        recipe, rounds = self.recipe, self.recipe.rounds()
        first = self._first_training()
        models: list[Key] = []
        if not recipe.taught_from_start:
            model = self._train(first, "train", last=not rounds)
            if first["tile_scale"] != recipe.data.tile_scale:
                model = self.trial.add(
                    Stamp(model=model, tile_scale=recipe.data.tile_scale), "tile"
                )
            models.append(model)
        for number, (labeler, steps) in enumerate(rounds, start=1):
            changes = self._round(models[-1] if models else None, labeler, number, steps)
            models.append(self._train(first | changes, f"round {number}", number == len(rounds)))
        if recipe.checkpoint == "label_free":
            estimates = {model: self._estimate(model) for model in models}
            models.append(self.trial.add(Choose(estimates=estimates), "choose"))
        return self._with_threshold(models[-1]) if recipe.working_threshold else models[-1]

    def _first_training(self) -> dict[str, Any]:
        recipe, domains = self.recipe, self.domains
        targets = [domains.footage(target) for target in domains.adapt_to if recipe.reads_targets]
        sets = [self.inputs.labelled_set(part).images for part in domains.trained]
        sets += map(self.inputs.image_set, targets)
        scale, size = recipe.data.tile_scale, recipe.data.image_size
        # Where it would cut no image, the training is the same as one without tiles.
        tiled = scale and any((images.sizes * scale > size).any() for images in sets)
        return {
            "detector": recipe.detector,
            "aligners": recipe.aligners,
            "transforms": recipe.transforms,
            "train": recipe.train,
            "image_size": size,
            "tile_scale": scale if tiled else None,
            "classes": domains.classes,
            "labelled": domains.trained,
            "oracle": bool(recipe.oracle),
            "targets": targets,
            "tests": self._plotted_tests() if recipe.train.test_every else {},
            "seed": self.trial.seed,
            "translated": self._translate(recipe.translator) if recipe.translator else None,
            "keep_source": not recipe.translator or recipe.translator.keep_source,
        }

    def _train(self, fields: dict[str, Any], title: str, last: bool) -> Key:
        """Labelled frames join only the last training, so that new ones keep all before it."""
        reviewed = self.domains.reviewed if last else {}
        counts = {
            name: sum(int((~self.inputs.labelled_set(part).unlabelled).sum()) for part in parts)
            for name, parts in reviewed.items()
        }
        self.provenance |= Provenance(labelled_cameras=counts)
        parts = [part for parts in reviewed.values() for part in parts]
        stage = TrainDetector(**fields, reviewed=parts, provenance=self.provenance)
        return self.trial.add(stage, title)

    def _plotted_tests(self) -> dict[str, Any]:
        domains = self.domains
        places = [(0, source) for source in domains.sources[:1]] + [*enumerate(domains.adapt_to, 1)]
        return {f"@{n}": domains.tests[d.name] for n, d in places if d.name in domains.tests}

    def _translate(self, spec: TranslatorSpec) -> Key:
        seed = self.trial.seed if spec.seed is None else spec.seed
        translator = spec.model_copy(update={"keep_source": True, "seed": seed})
        if len(self.domains.trained) > 1:
            raise UserError(f"The variant {self.trial.variant} translates, so it takes one source.")
        source = self.inputs.without_labels(self.domains.trained[0])
        targets = [self.domains.footage(target) for target in self.domains.adapt_to]
        fitting = FitTranslator(translator=translator, source=source, targets=targets, seed=seed)
        fitted = self.trial.add(fitting, "fit translator")
        stage = Translate(translator=translator, fitted=fitted, source=source, targets=targets)
        return self.trial.add(stage, "translate")

    def _round(
        self, previous: Key | None, labeler: SelfTrainingSpec, number: int, steps: int
    ) -> dict[str, Any]:
        """How a round's training differs from the first."""
        train, cameras, labels = self.recipe.train, self.domains.adapt_to, []
        if isinstance(labeler, PseudoLabelerSpec):
            limit = labeler.limit(steps * train.target_batch)
            targets = [self.domains.footage(camera, limit) for camera in cameras]
            teacher = self._teachers_model() if number == 1 else None
            for camera, images in zip(cameras, targets):
                stage = Label(
                    labeler=labeler,
                    images=images,
                    classes=self.domains.classes,
                    model=teacher or previous,
                    outsider=self._outsider(camera) if number == 1 else None,
                )
                labels.append(self.trial.add(stage, f"round {number}", camera.name))
        else:
            targets = [self.domains.footage(camera) for camera in cameras]
        schedule = {"steps": steps, "lr": train.lr * (labeler.lr_factor if previous else 1)}
        start = None if labeler.restart else previous
        return {
            "train": train.model_copy(update=schedule),
            "tile_scale": self.recipe.data.tile_scale,
            "targets": targets,
            "round": Round(number=number, labeler=labeler, labels=labels, start=start),
        }

    def _teachers_model(self) -> Key | None:
        """A teacher from this experiment is trained first, as part of this trial."""
        if not (self.recipe.teacher and (recipe := self.recipe.teacher.recipe)):
            return None
        theirs = DetectionPlanner(self.trial.variant, self.trial.seed, recipe, self.inputs)
        if theirs.domains.classes != self.domains.classes:
            raise UserError(f"The variant {self.trial.variant} and its teacher differ in classes.")
        model = theirs.fit()
        self.trial.steps += [replace(s, title=f"teacher {s.title}") for s in theirs.trial.steps]
        self.provenance |= theirs.provenance
        return model

    def _outsider(self, camera: Domain) -> Outsider | None:
        teacher, names = self.recipe.teacher, self.recipe.data.classes
        if teacher and teacher.model:
            blueprint, lack = teacher_lacks(teacher.model, self.domains.classes, names)
            if lack and not teacher.with_source:
                raise UserError(lack)
            if lack:
                self.inputs.warn_once(lack)
            self.provenance |= blueprint.provenance
            return Outsider(
                model=teacher.model,
                detector=blueprint.detector,
                image_size=blueprint.image_size,
                names=names,
            )
        if not teacher or teacher.predictions is None:
            return None
        if not (file := teacher.predictions.get(camera.name)):
            raise UserError(f"teacher.predictions: has no file for the target '{camera.name}'.")
        if not file.is_file():
            raise UserError(f"{file}: there is no such file.")
        return Outsider(predictions=file, names=names)

    def _detect(self, model: Key, images: Images, title: str, view: View | None = None) -> Key:
        return self.trial.add(Predict(model=model, images=images, view=view or View()), title)

    def _with_threshold(self, model: Key) -> Key:
        found = [
            self._detect(model, self.domains.footage(t, THRESHOLD_IMAGES), f"threshold: {t.name}")
            for t in self.domains.targets
        ]
        stage = Stamp(model=model, tile_scale=self.recipe.data.tile_scale, detections=found)
        return self.trial.add(stage, "threshold")

    def _estimate(self, model: Key) -> Key:
        if not self.domains.targets:
            raise UserError("A label-free score needs a target. Add one to data.targets.")
        pairs = []
        for target in self.domains.targets:
            images = self.domains.footage(target, ESTIMATE_IMAGES)
            title = f"label-free score: detect on {target.name}"
            first, second = (self._detect(model, images, title, view) for view in ESTIMATE_VIEWS)
            pairs.append((first, second))
        return self.trial.add(Estimate(pairs=pairs), "label-free score")

    def _compare(self, model: Key) -> None:
        taps, domains = self.recipe.detector.taps(), self.domains
        if middle := [name for name, tap in taps.items() if tap.stride == COMPARED_STRIDE]:
            sets = [self.inputs.without_labels(part) for part in domains.source_labels]
            sets += map(domains.footage, domains.targets)
            names = tuple(domain.name for domain in (*domains.sources, *domains.targets))
            stage = Compare(model=model, tap=middle[-1], domains=sets)
            self.trial.add(stage, f"domain gap at {stage.tap}", compared=names)

    def _assess(self, model: Key, domain: Domain, comparison: Comparison) -> None:
        title, is_source = f"detect on {domain.name}", domain in self.domains.sources
        common: dict[str, Any] = {"classes": self.domains.classes, "model": model}
        if truth := self.domains.tests.get(domain.name):
            found = self._detect(model, self.inputs.without_labels(truth), title)
            stage = Score(detections=found, truth=truth, ap_method=comparison.ap_method, **common)
            self.trial.add(stage, "score", domain.name, role="source" if is_source else "target")
        elif not is_source:
            images = self.domains.footage(domain, self.recipe.previewed)
            preview = Preview(
                detections=self._detect(model, images, title), images=images, **common
            )
            self.trial.add(preview, "preview", domain.name)
