"""Pseudo-labelers."""

from dafw.plugin import SelfTrainingSpec, hookimpl

from .specs import (
    AutoThresholdSpec,
    ExpansionSpec,
    MagnifierSpec,
    MeanTeacherSpec,
    ThresholdScheduleSpec,
)


@hookimpl
def dafw_pseudo_labelers() -> list[type[SelfTrainingSpec]]:
    return [MagnifierSpec, AutoThresholdSpec, ThresholdScheduleSpec, MeanTeacherSpec, ExpansionSpec]
