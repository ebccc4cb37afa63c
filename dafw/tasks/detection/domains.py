"""The domains of a detection recipe, read and checked, each in its role."""

from collections.abc import Sequence

from dafw.config.data import DataRef, Domain
from dafw.config.models import publisher
from dafw.config.recipe import Recipe
from dafw.data.classes import unmatched_rules, used_classes, with_classes
from dafw.data.formats import Purpose
from dafw.errors import UserError, abridge, suggest
from dafw.pipeline.inputs import Inputs
from dafw.pipeline.stage import Images, Labelled
from dafw.tasks.detection.classes import classes_of
from dafw.tasks.detection.leaks import refuse_leak, was_footage


class Domains:
    def __init__(self, variant: str, seed: int, recipe: Recipe, inputs: Inputs) -> None:
        self.variant, self.recipe, self.inputs = variant, recipe, inputs
        self.sources, self.targets = inputs.domains(recipe.data, seed)
        self.adapt_to = self._named(recipe.adapt_to) if recipe.adapt_to else self.targets
        if recipe.adapts and not self.adapt_to:
            raise UserError(f"The variant {variant} adapts, but data.targets is empty. Add one.")
        self.source_labels = [self.labelled(source.train) for source in self.sources]
        oracles = [self.labelled(t.oracle_labels or t.train) for t in self._named(recipe.oracle)]
        #: What the first training learns from.
        self.trained = oracles or self.source_labels
        #: The few labelled frames of each camera that has any.
        self.reviewed = {
            target.name: [self.labelled(ref) for ref in target.labels]
            for target in self.adapt_to
            if target.labels and recipe.use_labels and not oracles
        }
        sets = [inputs.labelled_set(part) for part in (*oracles, *self.source_labels)]
        self.classes = classes_of(sets, recipe.data.class_names)
        self.tests = {
            domain.name: self.labelled(domain.test, "test")
            for domain in (*self.sources, *self.targets)
            if domain.test
        }
        self._check()

    def labelled(self, ref: DataRef, purpose: Purpose = "train") -> Labelled:
        return self.inputs.labelled(ref, purpose, self.recipe.data.classes)

    def footage(self, target: Domain, limit: int | None = None) -> Images:
        return self.inputs.images(target.train, "train", limit)

    def seen_tests(self) -> list[str]:
        """The targets whose test images are also the footage that it adapts to."""
        footage = [self.footage(target) for target in self.adapt_to if self.recipe.adapts]
        return [
            target.name
            for target in self.targets
            if (test := self.tests.get(target.name))
            and any(
                was_footage(
                    self.inputs.labelled_set(test).images,
                    self.inputs.image_set(images),
                    self.inputs,
                )
                for images in footage
            )
        ]

    def digests(self) -> dict[str, str]:
        found = {
            f"{s.name}/train": part.digest for s, part in zip(self.sources, self.source_labels)
        }
        for target in self.adapt_to if self.recipe.adapts else ():
            found[f"{target.name}/train"] = self.footage(target).digest
        for target, part in zip(self._named(self.recipe.oracle), self.trained):
            found[f"{target.name}/train"] = part.digest
        for name, parts in self.reviewed.items():
            found[f"{name}/labels"] = ",".join(part.digest for part in parts)
        return found | {f"{name}/test": test.digest for name, test in self.tests.items()}

    def _check(self) -> None:
        recipe, inputs = self.recipe, self.inputs
        learnt = [*self.trained, *(part for parts in self.reviewed.values() for part in parts)]
        for part in (*learnt, *self.tests.values()):
            with_classes(inputs.labelled_set(part), self.classes, part.ref.path)
        self._check_rules([*learnt, *self.source_labels, *self.tests.values()])
        for test in self.tests.values():
            for part in learnt:
                refuse_leak(test, part, inputs)
        if not self.sources and (recipe.aligners or recipe.translator):
            raise UserError(f"The variant {self.variant} aligns or translates, but has no source.")
        if not learnt and recipe.train.steps and not recipe.taught_from_start:
            raise UserError(
                f"The variant {self.variant} has no labels to train on. Give it `data.source` or "
                "a `teacher`, or start from a model's `weights` with `train.steps: 0`."
            )
        offers = [{c.key for c in used_classes(inputs.labelled_set(part))} for part in self.trained]
        partly = {key for some in offers for key in some if any(key not in o for o in offers)}
        if partly and not recipe.oracle and "known_classes" not in recipe.detector.reads_notes:
            raise UserError(
                f"Not every source labels {abridge(sorted(partly))}, which {recipe.detector.type} "
                "would learn as background there. Drop that with data.classes, or use one source."
            )

    def _check_rules(self, parts: Sequence[Labelled]) -> None:
        """A model's own names may be what a rule is for, and these are checked with the model."""
        recipe, data = self.recipe, self.recipe.data
        if recipe.teacher or publisher(recipe.detector.weights):
            return
        seen = [name for part in parts for name in self.inputs.labelled_set(part).given_names]
        rules = {old: new for old, new in data.classes.items() if old != new}
        for message in unmatched_rules(rules, [*seen, *data.class_names]):
            self.inputs.warn_once(f"data.classes: {message}")

    def _named(self, wanted: Sequence[int | str]) -> list[Domain]:
        known: dict[int | str, Domain] = {target.name: target for target in self.targets}
        known.update(enumerate(self.targets))
        for name in wanted:
            if name not in known:
                hint = suggest(str(name), map(str, known))
                raise UserError(f"The variant {self.variant} names no target: '{name}'. {hint}")
        return list({known[name].name: known[name] for name in wanted}.values())
