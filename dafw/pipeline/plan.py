"""An experiment's graph of stages, as trials that share the stages they have in common."""

from dataclasses import dataclass

from dafw.config.experiment import Experiment
from dafw.pipeline.inputs import Inputs
from dafw.pipeline.stage import Key
from dafw.pipeline.trial import Step, Trial


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    trials: list[Trial]
    inputs: Inputs

    def __post_init__(self) -> None:
        for trial in self.trials:
            trial.family, trial.point = self.experiment.origins[trial.variant]

    def users(self) -> dict[Key, list[tuple[Trial, Step]]]:
        """Each distinct stage, after its parents, and the trials that need it."""
        users: dict[Key, list[tuple[Trial, Step]]] = {}
        for trial in self.trials:
            for step in trial.steps:
                users.setdefault(step.stage.key, []).append((trial, step))
        return users
