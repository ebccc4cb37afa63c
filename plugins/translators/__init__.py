"""Translators."""

from dafw.plugin import TranslatorSpec, hookimpl

from .specs import ColourStatisticsSpec, CycleGanSpec, FourierSpec


@hookimpl
def dafw_translators() -> list[type[TranslatorSpec]]:
    return [CycleGanSpec, FourierSpec, ColourStatisticsSpec]
