"""Detectors."""

from dafw.plugin import DetectorSpec, hookimpl

from .dpm.specs import DpmSpec
from .huggingface.specs import HuggingFaceSpec
from .specs import BoxProbeSpec, FasterRcnnSpec, RetinaNetSpec


@hookimpl
def dafw_detectors() -> list[type[DetectorSpec]]:
    return [BoxProbeSpec, RetinaNetSpec, FasterRcnnSpec, DpmSpec, HuggingFaceSpec]
