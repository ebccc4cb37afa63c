"""Aligners."""

from dafw.plugin import AlignerSpec, hookimpl

from .specs import DaFasterSpec, DaRetinaNetSpec, GrlSpec, StrongWeakSpec


@hookimpl
def dafw_aligners() -> list[type[AlignerSpec]]:
    return [GrlSpec, DaRetinaNetSpec, DaFasterSpec, StrongWeakSpec]
