"""Detectors."""

from dafw.plugin import DetectorSpec, hookimpl

from .specs import FasterRcnnSpec, RetinaNetSpec


@hookimpl
def dafw_detectors() -> list[type[DetectorSpec]]:
    return [RetinaNetSpec, FasterRcnnSpec]
