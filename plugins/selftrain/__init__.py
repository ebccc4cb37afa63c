"""Pseudo-labelers."""

from dafw.plugin import SelfTrainingSpec, hookimpl

from .specs import (
    AutoThresholdSpec,
    ChainSpec,
    CloseUpSpec,
    ExpansionSpec,
    MagnifierSpec,
    MeanTeacherSpec,
    ThresholdScheduleSpec,
)


@hookimpl
def dafw_pseudo_labelers() -> list[type[SelfTrainingSpec]]:
    return [
        CloseUpSpec,
        ChainSpec,
        MagnifierSpec,
        AutoThresholdSpec,
        ThresholdScheduleSpec,
        MeanTeacherSpec,
        ExpansionSpec,
    ]
