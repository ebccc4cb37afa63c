"""Pseudo-labelers."""

from dafw.plugin import SelfTrainingSpec, hookimpl

from .specs import AutoThresholdSpec, ExpansionSpec, MeanTeacherSpec, ThresholdScheduleSpec


@hookimpl
def dafw_pseudo_labelers() -> list[type[SelfTrainingSpec]]:
    return [AutoThresholdSpec, ThresholdScheduleSpec, MeanTeacherSpec, ExpansionSpec]
