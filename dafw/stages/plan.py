"""Expands an experiment into its graph of stages.

fit_translator → translate → train → (predict → label → train)* → predict → score
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from dafw.config.experiment import Experiment
from dafw.config.schema import Domain, Recipe
from dafw.data.classes import used_classes, with_classes
from dafw.data.sets import Category
from dafw.errors import UserError, suggest
from dafw.plugin import PseudoLabelerSpec, TranslatorSpec
from dafw.stages.inputs import Inputs
from dafw.stages.kinds import (
    AnyStage,
    FitTranslator,
    Images,
    Key,
    Label,
    Labelled,
    Predict,
    Preview,
    Round,
    Score,
    TrainDetector,
    Translate,
)


@dataclass(frozen=True)
class Step:
    """A stage as one trial sees it. Other trials may reach the same stage under other names."""

    stage: AnyStage
    title: str
    domain: str | None = None


@dataclass
class Trial:
    """One variant with one seed."""

    variant: str
    seed: int
    recipe: Recipe
    domains: list[str]  # the source and the targets adapted to, as stages number them
    steps: list[Step] = field(default_factory=list)  # each after its parents

    @property
    def name(self) -> str:
        return f"{self.variant}/seed{self.seed}"

    @property
    def model(self) -> Key:
        return [step.stage.key for step in self.steps if isinstance(step.stage, TrainDetector)][-1]

    def add(self, stage: AnyStage, title: str, domain: str | None = None) -> Key:
        self.steps.append(Step(stage, title, domain))
        return stage.key


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    trials: list[Trial]
    inputs: Inputs

    def users(self) -> dict[Key, list[tuple[Trial, Step]]]:
        """Each distinct stage, after its parents, and the trials that need it."""
        users: dict[Key, list[tuple[Trial, Step]]] = {}
        for trial in self.trials:
            for step in trial.steps:
                users.setdefault(step.stage.key, []).append((trial, step))
        return users


def plan(experiment: Experiment, inputs: Inputs | None = None) -> Plan:
    inputs = inputs or Inputs()
    trials = [
        _TrialPlanner(variant, seed, recipe, inputs).plan()
        for seed in dict.fromkeys(experiment.comparison.seeds)
        for variant, recipe in experiment.variants.items()
    ]
    return Plan(experiment, trials, inputs)


class _TrialPlanner:
    def __init__(self, variant: str, seed: int, recipe: Recipe, inputs: Inputs) -> None:
        self.recipe, self.inputs = recipe, inputs
        self.source, *self.all_targets = inputs.domains(recipe.data)
        self.trial = Trial(variant, seed, recipe, [self.source.name])
        self.adapt_to = self._choose(recipe.adapt_to) if recipe.adapt_to else self.all_targets
        self.trial.domains += [target.name for target in self.adapt_to]
        if recipe.adapts and not self.adapt_to:
            raise UserError(f"The variant {variant} adapts, but data.targets is empty. Add one.")
        self.targets = [inputs.images(t.train, "train") for t in self.adapt_to if recipe.adapts]
        refs = [target.oracle_labels or target.train for target in self._choose(recipe.oracle)]
        self.labelled = [
            inputs.labelled(ref, "train", recipe.data.classes)
            for ref in refs or [self.source.train]
        ]
        self.classes = self._classes()

    def plan(self) -> Trial:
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
        model = self.trial.add(training, "train")
        for number, (labeler, steps) in enumerate(recipe.rounds(), start=1):
            model = self._self_train(training, model, labeler, number, steps)
        for domain in (self.source, *self.all_targets):
            self._assess(model, domain)
        return self.trial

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
        teacher: Key,
        labeler: PseudoLabelerSpec,
        number: int,
        steps: int,
    ) -> Key:
        title, labels = f"round {number}", []
        for target, images in zip(self.adapt_to, self.targets):
            found = self._predict(teacher, images, f"{title}: detect on {target.name}")
            stage = Label(detections=found, classes=self.classes, labeler=labeler, images=images)
            labels.append(self.trial.add(stage, title, target.name))
        schedule = {"steps": steps, "lr": first.train.lr * labeler.lr_factor}
        changes = {
            "train": first.train.model_copy(update=schedule),
            "targets": self.targets,
            "round": Round(
                number=number,
                labels=labels,
                start=None if labeler.restart else teacher,
                source_weight=labeler.source_weight,
                target_weight=labeler.target_weight,
                empty_is_background=labeler.empty_is_background,
            ),
        }
        fields = {name: getattr(first, name) for name in TrainDetector.model_fields}
        return self.trial.add(TrainDetector(**fields | changes), title)

    def _assess(self, model: Key, domain: Domain) -> None:
        title = f"detect on {domain.name}"
        if domain.test:
            truth = self.inputs.labelled(domain.test, "test", self.recipe.data.classes)
            self._check_classes(truth, self.classes)
            found = self._predict(model, self.inputs.without_labels(truth), title)
            self.trial.add(
                Score(detections=found, classes=self.classes, truth=truth), "score", domain.name
            )
        elif domain is not self.source:
            images = self.inputs.images(domain.train, "train")
            found = self._predict(model, images, title)
            self.trial.add(
                Preview(detections=found, classes=self.classes, images=images),
                "preview",
                domain.name,
            )

    def _predict(self, model: Key, images: Images, title: str) -> Key:
        return self.trial.add(Predict(model=model, images=images), title)

    def _classes(self) -> list[Category]:
        """The source's classes; for an oracle, with any others that its labels hold."""
        source = self.inputs.labelled(self.source.train, "train", self.recipe.data.classes)
        sets = [self.inputs.labelled_set(labelled) for labelled in (*self.labelled, source)]
        by_key = {category.key: category for data in sets for category in used_classes(data)}
        return [by_key[key] for key in sorted(by_key)]

    def _check_classes(self, labelled: Labelled, classes: Sequence[Category]) -> None:
        with_classes(self.inputs.labelled_set(labelled), classes, labelled.ref.path)

    def _choose(self, wanted: Sequence[int | str]) -> list[Domain]:
        known: dict[int | str, Domain] = {target.name: target for target in self.all_targets}
        known.update(enumerate(self.all_targets))
        for name in wanted:
            if name not in known:
                hint = suggest(str(name), map(str, known))
                raise UserError(
                    f"The variant {self.trial.variant} names no target: '{name}'. {hint}"
                )
        return list({known[name].name: known[name] for name in wanted}.values())
