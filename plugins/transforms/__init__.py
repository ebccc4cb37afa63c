"""Transforms."""

from dafw.plugin import TransformSpec, hookimpl

from .specs import MosaicSpec, RecolourSpec


@hookimpl
def dafw_transforms() -> list[type[TransformSpec]]:
    return [MosaicSpec, RecolourSpec]
