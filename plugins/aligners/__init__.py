"""Aligners."""

from dafw.plugin import AlignerSpec, SubspaceSpec, hookimpl

from .specs import DaFasterSpec, DaRetinaNetSpec, GrlSpec, MeanShiftSpec, StrongWeakSpec
from .subspace_specs import AlignmentSpec, GfkLdaSpec, GfkPcaSpec, SourcePcaSpec, TargetPcaSpec


@hookimpl
def dafw_aligners() -> list[type[AlignerSpec]]:
    return [MeanShiftSpec, GrlSpec, DaRetinaNetSpec, DaFasterSpec, StrongWeakSpec]


@hookimpl
def dafw_subspaces() -> list[type[SubspaceSpec]]:
    return [SourcePcaSpec, TargetPcaSpec, GfkPcaSpec, GfkLdaSpec, AlignmentSpec]
