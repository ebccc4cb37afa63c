"""Classifiers of features."""

from dafw.plugin import ClassifierSpec, hookimpl

from .specs import NearestNeighbourSpec, SvmSpec


@hookimpl
def dafw_classifiers() -> list[type[ClassifierSpec]]:
    return [SvmSpec, NearestNeighbourSpec]
