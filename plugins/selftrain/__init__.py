"""Pseudo-labelers."""

from dafw.plugin import PseudoLabelerSpec, hookimpl

from .specs import ThresholdScheduleSpec


@hookimpl
def dafw_pseudo_labelers() -> list[type[PseudoLabelerSpec]]:
    return [ThresholdScheduleSpec]
