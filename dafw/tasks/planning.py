"""From an experiment to its graph of stages."""

from dafw.config.experiment import Experiment
from dafw.config.recipe import Recipe
from dafw.pipeline.inputs import Inputs
from dafw.pipeline.plan import Plan
from dafw.tasks.classification.plan import ClassificationPlanner
from dafw.tasks.detection.plan import DetectionPlanner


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
