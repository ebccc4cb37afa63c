"""The stages of a classification trial.

fit_encoder → encode → classify → grade
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from dafw.config.classification import ARROW, ClassificationDomain, ClassificationRecipe
from dafw.errors import UserError, abridge
from dafw.pipeline.trial import Trial
from dafw.tasks.classification.features import FeaturePlanner, Part
from dafw.tasks.classification.kinds import (
    Classify,
    Grade,
)


class ClassificationPlanner(FeaturePlanner):
    recipe: ClassificationRecipe

    def plan(self) -> Trial:
        recipe, seed = self.recipe, self.trial.seed
        domains, pairs = recipe.data.domains, recipe.data.named_pairs()
        train, test = {}, {}
        for domain in domains:
            train[domain.name], test[domain.name] = self._split(domain, seed)
        # A target gives all of its examples: a draw from each class would need its labels.
        others = {target for source, target in pairs if source != target}
        pools = {d.name: self.whole(d.train, "train", seed) for d in domains if d.name in others}
        fit_seed = (
            seed if not recipe.encoder or recipe.encoder.seed is None else recipe.encoder.seed
        )
        fit_on = [
            self.whole(d.train, "train", fit_seed)
            if d.name in others
            else self._split(d, fit_seed)[0]
            for d in domains
        ]
        rows = self.features([*train.values(), *test.values(), *pools.values()], fit_on)

        # What learns nothing of the target is fitted once for all of a source's targets.
        adapts = recipe.standardize or recipe.subspace or recipe.classifier.reads_target()
        groups: dict[tuple[str, str | None], list[str]] = defaultdict(list)
        for source, target in pairs:
            groups[source, target if adapts else None].append(target)
        for (source, adapted_to), targets in groups.items():
            labels = self._labels(train[source])
            pool = train if adapted_to == source else pools
            stage = Classify(
                standardize=recipe.standardize,
                subspace=recipe.subspace,
                classifier=recipe.classifier,
                source=rows[train[source]],
                labels=labels,
                target=rows[pool[adapted_to]] if adapted_to else None,
                tests=[rows[test[target]] for target in targets],
            )
            guesses = self.trial.add(stage, f"classify from {source}", adapted_to)
            for number, target in enumerate(targets):
                truth = self._labels(test[target], known=labels)
                role = "within" if source == target else "target"
                grading = Grade(guesses=guesses, test=number, truth=truth)
                self.trial.add(grading, "grade", f"{source}{ARROW}{target}", role=role)
        return self.trial

    def _split(self, domain: ClassificationDomain, seed: int) -> tuple[Part, Part]:
        train = rest = self.whole(domain.train, "train", seed)
        is_source = any(domain.name == source for source, _ in self.recipe.data.named_pairs())
        if (count := self.recipe.data.train_per_class) and (is_source or not domain.test):
            labels, order = self._labels(train), np.random.default_rng(seed).permutation(train.rows)
            by_class: dict[str, list[int]] = defaultdict(list)
            for row in order.tolist():
                by_class[labels[row]].append(row)
            drawn = {row for rows in by_class.values() for row in rows[:count]}
            rest = Part(train.ref, "train", tuple(row for row in train.rows if row not in drawn))
            train = Part(train.ref, "train", tuple(sorted(drawn)))
        if not (domain.test or rest.rows):
            raise UserError(f"{domain.train.path}: data.train_per_class leaves nothing to test on.")
        return train, self.whole(domain.test, "test", seed) if domain.test else rest

    def _labels(self, part: Part, known: Sequence[str] | None = None) -> list[str]:
        found = self.inputs.examples(part.ref, part.purpose).labels
        labels = [label for row in part.rows if (label := found[row]) is not None]
        if len(labels) < len(part.rows):
            raise UserError(
                f"{part.ref.path}: has examples without a class. Put each image in its class's "
                "folder; a feature file needs `labels`."
            )
        if known is None and len(set(labels)) < 2:
            raise UserError(f"{part.ref.path}: has only the class '{labels[0]}' to train on.")
        if unknown := sorted(set(labels) - set(known or labels)):
            raise UserError(
                f"{part.ref.path}: has classes that the source lacks: {abridge(unknown)}."
            )
        return labels
