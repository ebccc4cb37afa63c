"""An experiment's graph of stages, as trials that share the stages they have in common."""

from dataclasses import dataclass

from dafw.config.experiment import Experiment
from dafw.config.schema import Recipe
from dafw.stages.classification.plan import ClassificationPlanner
from dafw.stages.detection.plan import DetectionPlanner
from dafw.stages.inputs import Inputs
from dafw.stages.stage import Key
from dafw.stages.trial import Step, Trial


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
    inputs, comparison = inputs or Inputs(), experiment.comparison
    trials = [
        DetectionPlanner(variant, seed, recipe, inputs).plan(comparison)
        if isinstance(recipe, Recipe)
        else ClassificationPlanner(variant, seed, recipe, inputs).plan()
        for seed in dict.fromkeys(comparison.seeds)
        for variant, recipe in experiment.variants.items()
    ]
    return Plan(experiment, trials, inputs)
