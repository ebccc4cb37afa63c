"""Translators."""

from dafw.plugin import TranslatorSpec, hookimpl

from .specs import CycleGanSpec


@hookimpl
def dafw_translators() -> list[type[TranslatorSpec]]:
    return [CycleGanSpec]
