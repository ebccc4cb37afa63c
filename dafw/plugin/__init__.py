"""How a plugin describes itself. This package imports no torch, and nor should a plugin's specs.

A spec holds a method's settings and builds the object that does the work (see `dafw.nn`).
"""

from dafw.errors import UserError
from dafw.plugin.base import SMALL_SIDE, Spec, hookimpl
from dafw.plugin.classification import ClassifierSpec, EncoderSpec, SubspaceSpec
from dafw.plugin.detection import (
    AlignerSpec,
    BackboneSpec,
    DetectorSpec,
    Published,
    Tap,
    TransformSpec,
    TranslatorSpec,
)
from dafw.plugin.formats import FormatSpec
from dafw.plugin.registry import Installed
from dafw.plugin.self_training import OnlineLabelerSpec, PseudoLabelerSpec, SelfTrainingSpec, View
from dafw.settings import Settings, UserPath

__all__ = [
    "SMALL_SIDE",
    "AlignerSpec",
    "BackboneSpec",
    "ClassifierSpec",
    "DetectorSpec",
    "EncoderSpec",
    "FormatSpec",
    "Installed",
    "OnlineLabelerSpec",
    "PseudoLabelerSpec",
    "Published",
    "SelfTrainingSpec",
    "Settings",
    "Spec",
    "SubspaceSpec",
    "Tap",
    "TransformSpec",
    "TranslatorSpec",
    "UserError",
    "UserPath",
    "View",
    "hookimpl",
]
