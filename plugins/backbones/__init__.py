"""Backbones."""

from dafw.plugin import BackboneSpec, hookimpl

from .specs import ResNetSpec, TimmSpec, VitSpec


@hookimpl
def dafw_backbones() -> list[type[BackboneSpec]]:
    return [ResNetSpec, VitSpec, TimmSpec]
