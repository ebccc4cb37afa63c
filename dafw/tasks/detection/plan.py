"""The stages of a detection trial.

fit_translator → translate → train → (predict → label → train)* → predict → score
"""

from collections.abc import Sequence
from dataclasses import replace

from dafw.config.comparison import Comparison
from dafw.config.data import Domain
from dafw.config.recipe import Recipe, Teacher
from dafw.data.classes import used_classes, with_classes
from dafw.data.sets import Category
from dafw.errors import UserError, suggest
from dafw.pipeline.inputs import Inputs
from dafw.pipeline.stage import Images, Key
from dafw.pipeline.trial import Trial
from dafw.plugin import PseudoLabelerSpec, SelfTrainingSpec, TranslatorSpec, View
from dafw.tasks.detection.assessment import Preview, Score
from dafw.tasks.detection.kinds import (
    Choose,
    Compare,
    Consult,
    Estimate,
    FitTranslator,
    Label,
    Predict,
    Round,
    TrainDetector,
    Translate,
)

ESTIMATE_VIEWS = View(), View(flip=True)
ESTIMATE_IMAGES = 128  # of each target
COMPARED_STRIDE = 16


class DetectionPlanner:
    def __init__(self, variant: str, seed: int, recipe: Recipe, inputs: Inputs) -> None:
        self.recipe, self.inputs = recipe, inputs
        self.source, *self.all_targets = inputs.domains(recipe.data, seed)
        self.trial = Trial(variant, seed, recipe, [self.source.name])
        self.trial.oracle, self.trial.demonstration = bool(recipe.oracle), not recipe.data.source
        self.adapt_to = self._named(recipe.adapt_to) if recipe.adapt_to else self.all_targets
        self.trial.domains += [target.name for target in self.adapt_to]
        if recipe.adapts and not self.adapt_to:
            raise UserError(f"The variant {variant} adapts, but data.targets is empty. Add one.")
        self.targets = [inputs.images(t.train, "train") for t in self.adapt_to if recipe.adapts]
        refs = [target.oracle_labels or target.train for target in self._named(recipe.oracle)]
        self.labelled = [
            inputs.labelled(ref, "train", recipe.data.classes)
            for ref in refs or [self.source.train]
        ]
        self.classes = self._classes()

    def plan(self, comparison: Comparison) -> Trial:
        self.trial.model = model = self.fit()
        if comparison.wants_label_free:
            self.trial.estimate = self._estimate(model)
        for domain in (self.source, *self.all_targets):
            self._assess(model, domain)
        if comparison.gap and self.all_targets:
            self._compare(model)
        return self.trial

    def fit(self) -> Key:
        """Add the stages that make the model, and return the one that holds it."""
        recipe = self.recipe
        training = TrainDetector(
            detector=recipe.detector,
            aligners=recipe.aligners,
            train=recipe.train,
            image_size=recipe.data.image_size,
            classes=self.classes,
            labelled=self.labelled,
            targets=self.targets if recipe.aligners else [],
            seed=self.trial.seed,
            translated=self._translate(recipe.translator) if recipe.translator else None,
            keep_source=not recipe.translator or recipe.translator.keep_source,
        )
        models = [] if recipe.teacher else [self.trial.add(training, "train")]
        for number, (labeler, steps) in enumerate(recipe.rounds(), start=1):
            previous = models[-1] if models else None
            models.append(self._self_train(training, previous, labeler, number, steps))
        if recipe.checkpoint == "last":
            return models[-1]
        estimates = {model: self._estimate(model) for model in models}
        return self.trial.add(Choose(estimates=estimates), "choose")

    def _translate(self, spec: TranslatorSpec) -> Key:
        seed = self.trial.seed if spec.seed is None else spec.seed
        translator = spec.model_copy(update={"keep_source": True, "seed": seed})
        source = self.inputs.without_labels(self.labelled[0])
        fitting = FitTranslator(
            translator=translator, source=source, targets=self.targets, seed=seed
        )
        fitted = self.trial.add(fitting, "fit translator")
        stage = Translate(translator=translator, fitted=fitted, source=source, targets=self.targets)
        return self.trial.add(stage, "translate")

    def _self_train(
        self,
        first: TrainDetector,
        previous: Key | None,
        labeler: SelfTrainingSpec,
        number: int,
        steps: int,
    ) -> Key:
        title = f"round {number}"
        offline = labeler if isinstance(labeler, PseudoLabelerSpec) else None
        targets = self.targets
        # A file of predictions covers all images already.
        from_file = not previous and self.recipe.teacher and self.recipe.teacher.predictions
        if offline and offline.passes and not from_file:
            limit = max(steps * first.train.target_batch // offline.passes, 1)
            targets = [self.inputs.images(t.train, "train", limit) for t in self.adapt_to]
        schedule = {"steps": steps, "lr": first.train.lr * (labeler.lr_factor if previous else 1)}
        changes = {
            "train": first.train.model_copy(update=schedule),
            "targets": targets,
            "round": Round(
                number=number,
                labels=self._label(previous, offline, targets, title) if offline else [],
                online=None if offline else labeler,
                start=None if labeler.restart else previous,
                source_weight=labeler.source_weight,
                target_weight=labeler.target_weight,
                regress=labeler.regress,
                classify=labeler.classify,
                empty_is_background=bool(offline and offline.empty_is_background),
            ),
        }
        fields = {name: getattr(first, name) for name in TrainDetector.model_fields}
        return self.trial.add(TrainDetector(**fields | changes), title)

    def _label(
        self, previous: Key | None, labeler: PseudoLabelerSpec, targets: list[Images], title: str
    ) -> list[Key]:
        teacher = previous or self._teacher()
        labels = []
        for target, images in zip(self.adapt_to, targets):
            views = [*labeler.views, View()] if labeler.calibrate else labeler.views
            stages = {view: self._detect(teacher, target, images, view) for view in views}
            for distinct in {stage.key: stage for stage in stages.values()}.values():
                self.trial.add(distinct, f"{title}: detect on {target.name}")
            found, *others = dict.fromkeys(stages[view].key for view in labeler.views)
            stage = Label(
                detections=found,
                other_views=others,
                plain_view=stages[View()].key if labeler.calibrate else None,
                classes=self.classes,
                labeler=labeler,
                images=images,
            )
            labels.append(self.trial.add(stage, title, target.name))
        return labels

    def _teacher(self) -> Key | Teacher:
        """A teacher from this experiment is trained first, as part of this trial."""
        teacher = self.recipe.teacher
        assert teacher is not None
        if teacher.recipe is None:
            return teacher
        theirs = DetectionPlanner(self.trial.variant, self.trial.seed, teacher.recipe, self.inputs)
        if theirs.classes != self.classes:
            raise UserError(f"The variant {self.trial.variant} and its teacher differ in classes.")
        model = theirs.fit()
        self.trial.steps += [replace(s, title=f"teacher {s.title}") for s in theirs.trial.steps]
        return model

    def _detect(
        self, teacher: Key | Teacher, target: Domain, images: Images, view: View
    ) -> Predict | Consult:
        if isinstance(teacher, str):
            return Predict(model=teacher, images=images, view=view)
        file = teacher.model or (teacher.predictions or {}).get(target.name)
        if file is None:
            raise UserError(f"teacher.predictions: has no file for the target '{target.name}'.")
        if not file.is_file():
            raise UserError(f"{file}: there is no such file.")
        return Consult(
            file=file,
            is_model=bool(teacher.model),
            images=images,
            view=view if teacher.model else View(),
            classes=self.classes,
            names=self.recipe.data.classes,
        )

    def _estimate(self, model: Key) -> Key:
        if not self.all_targets:
            raise UserError("A label-free score needs a target. Add one to data.targets.")
        pairs = []
        for target in self.all_targets:
            images = self.inputs.images(target.train, "train", ESTIMATE_IMAGES)
            first, second = (
                self.trial.add(
                    Predict(model=model, images=images, view=view),
                    f"label-free score: detect on {target.name}",
                )
                for view in ESTIMATE_VIEWS
            )
            pairs.append((first, second))
        return self.trial.add(Estimate(pairs=pairs), "label-free score")

    def _compare(self, model: Key) -> None:
        taps = self.recipe.detector.taps()
        if middle := [name for name, tap in taps.items() if tap.stride == COMPARED_STRIDE]:
            source = self.inputs.labelled(self.source.train, "train", self.recipe.data.classes)
            domains = [self.inputs.without_labels(source)]
            domains += [self.inputs.images(target.train, "train") for target in self.all_targets]
            names = tuple(domain.name for domain in (self.source, *self.all_targets))
            stage = Compare(model=model, tap=middle[-1], domains=domains)
            self.trial.add(stage, f"domain gap at {stage.tap}", compared=names)

    def _assess(self, model: Key, domain: Domain) -> None:
        def detect(images: Images) -> Key:
            return self.trial.add(Predict(model=model, images=images), f"detect on {domain.name}")

        if domain.test:
            truth = self.inputs.labelled(domain.test, "test", self.recipe.data.classes)
            with_classes(self.inputs.labelled_set(truth), self.classes, truth.ref.path)  # checks
            found = detect(self.inputs.without_labels(truth))
            stage = Score(detections=found, classes=self.classes, model=model, truth=truth)
            role = "source" if domain is self.source else "target"
            self.trial.add(stage, "score", domain.name, role=role)
        elif domain is not self.source:
            images = self.inputs.images(domain.train, "train")
            preview = Preview(
                detections=detect(images), classes=self.classes, model=model, images=images
            )
            self.trial.add(preview, "preview", domain.name)

    def _classes(self) -> list[Category]:
        """The source's classes; for an oracle, with any others that its labels hold."""
        source = self.inputs.labelled(self.source.train, "train", self.recipe.data.classes)
        sets = [self.inputs.labelled_set(labelled) for labelled in (*self.labelled, source)]
        by_key = {category.key: category for data in sets for category in used_classes(data)}
        return [by_key[key] for key in sorted(by_key)]

    def _named(self, wanted: Sequence[int | str]) -> list[Domain]:
        known: dict[int | str, Domain] = {target.name: target for target in self.all_targets}
        known.update(enumerate(self.all_targets))
        for name in wanted:
            if name not in known:
                hint = suggest(str(name), map(str, known))
                raise UserError(
                    f"The variant {self.trial.variant} names no target: '{name}'. {hint}"
                )
        return list({known[name].name: known[name] for name in wanted}.values())
