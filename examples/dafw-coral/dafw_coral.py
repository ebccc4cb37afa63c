"""Deep CORAL (Sun and Saenko 2016) as a dafw plugin: match the covariances of the features.

L = weight · mean over targets of ‖C_source − C_target‖² / ‖C_source‖²

The paper divides by 4·channels². Dividing by the source's covariance instead makes the loss the
same at any scale, so the backbone gains nothing by shrinking its features.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

import torch
from pydantic import PositiveFloat
from torch import Tensor

from dafw.nn import Aligner, Pass
from dafw.plugin import AlignerSpec, Tap, hookimpl


class CoralSpec(AlignerSpec):
    """Deep CORAL (Sun and Saenko 2016): makes the domains' feature covariances alike."""

    type: Literal["coral"] = "coral"
    level: str = "c3"
    """The tap to align."""
    weight: PositiveFloat = 0.3

    def reads(self) -> Sequence[str]:
        return [self.level]

    def build(self, taps: Mapping[str, Tap], domain_classes: Sequence[int]) -> Aligner:
        return Coral(self, domain_classes)


class Coral(Aligner):
    def __init__(self, spec: CoralSpec, domain_classes: Sequence[int]) -> None:
        super().__init__()
        self.spec, self.domain_classes = spec, domain_classes

    def losses(self, passes: Sequence[Pass], progress: float) -> dict[str, Tensor]:
        source, *targets = (
            self.covariance([p for p, c in zip(passes, self.domain_classes) if c == wanted])
            for wanted in range(max(self.domain_classes) + 1)
        )
        distance = (torch.stack(targets) - source).square().sum((1, 2)).mean()
        return {"covariance": self.spec.weight * distance / (source.square().sum() + 1e-12)}

    def covariance(self, passes: Sequence[Pass]) -> Tensor:
        """[C, C] over every location of these passes that is not padding."""
        level = self.spec.level
        features = torch.cat([p.features(level).transpose(0, 1).flatten(1) for p in passes], dim=1)
        inside = torch.cat([p.mask(level).flatten() for p in passes])
        return torch.cov(features.float(), aweights=inside.float())


@hookimpl
def dafw_aligners() -> list[type[AlignerSpec]]:
    return [CoralSpec]
