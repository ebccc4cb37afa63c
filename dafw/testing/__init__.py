"""Contract checks for a plugin's tests. Each raises AssertionError with the rule that is broken."""

from collections.abc import Callable
from typing import Any

from dafw.plugin import (
    AlignerSpec,
    BackboneSpec,
    ClassifierSpec,
    DetectorSpec,
    EncoderSpec,
    FormatSpec,
    OnlineLabelerSpec,
    PseudoLabelerSpec,
    Spec,
    SubspaceSpec,
    TransformSpec,
    TranslatorSpec,
)
from dafw.testing.adaptation import (
    check_aligner,
    check_online_labeler,
    check_pseudo_labeler,
    check_transform,
    check_translator,
)
from dafw.testing.classification import check_classifier, check_encoder, check_subspace
from dafw.testing.detectors import check_backbone, check_detector
from dafw.testing.formats import check_format
from dafw.testing.tools import example_batch

__all__ = ["check", "check_format", "example_batch"]


def check(spec: Spec) -> None:
    """Run the checks for the spec's kind. What can be fitted is, so ask for few steps."""
    checks: dict[type[Spec], Callable[[Any], None]] = {
        DetectorSpec: check_detector,
        BackboneSpec: check_backbone,
        TransformSpec: check_transform,
        FormatSpec: check_format,
        AlignerSpec: check_aligner,
        TranslatorSpec: check_translator,
        PseudoLabelerSpec: check_pseudo_labeler,
        OnlineLabelerSpec: check_online_labeler,
        EncoderSpec: check_encoder,
        SubspaceSpec: check_subspace,
        ClassifierSpec: check_classifier,
    }
    kinds = [kind for kind in checks if isinstance(spec, kind)]
    assert kinds, "a spec must be of one of the kinds in dafw.plugin"
    assert type(spec).__doc__, "a spec needs a docstring, which `dafw plugins` shows"
    again = type(spec).model_validate(spec.model_dump(mode="json"))
    assert again == spec, "a spec must survive JSON, in which it travels to a cluster"
    checks[kinds[0]](spec)
