"""What a step of training descends on."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from dafw.engine.feed import Feed
from dafw.engine.model import Model
from dafw.nn import Batch, OnlineLabeler, Pass


class Objective(nn.Module):
    """All losses of one step: detection on each labelled batch, and alignment across them."""

    def __init__(self, model: Model, feed: Feed, labeler: OnlineLabeler | None = None) -> None:
        super().__init__()
        self.model, self.feed, self.labeler = model, feed, labeler
        streams = feed.batches.streams
        self._weights = [stream.loss_weight for stream in streams]
        self._names = _journal_names([stream.role for stream in streams])
        self._label_readings: dict[str, Tensor | float] = {}
        self._losses_of: Callable[[Pass], dict[str, Tensor]] = _losses_of

    def compile_detection(self, **options: Any) -> None:
        """Aligners stay eager: they may read the progress, and be compiled anew at each step."""
        self._losses_of = torch.compile(_losses_of, **options)

    def forward(self, batches: Sequence[Batch], progress: Any) -> dict[str, Tensor]:
        # A camera's few labelled frames come last, and are no domain of their own to aligners.
        domains = sum(batch.role != "labelled" for batch in batches)
        for aligner in self.model.aligners:
            batches = [*aligner.prepare(batches[:domains]), *batches[domains:]]
        passes = [self.model.open(batch) for batch in batches]
        losses = {
            f"{domain}/{name}": weight * loss
            for domain, pass_, weight in zip(self._names, passes, self._weights)
            for name, loss in self._detection_losses(pass_, domain).items()
        }
        for title, aligner in zip(self._titles(), self.model.aligners):
            own = aligner.losses(passes[:domains], progress)
            losses |= {f"{title}/{name}": loss for name, loss in own.items()}
        return losses

    def readings(self) -> dict[str, Tensor | float]:
        return self._label_readings | {
            f"{title}/{name}": value
            for title, aligner in zip(self._titles(), self.model.aligners)
            for name, value in aligner.readings.items()
        }

    def _detection_losses(self, pass_: Pass, domain: str) -> dict[str, Tensor]:
        if self.labeler is None:
            return {} if pass_.batch.targets is None else self._losses_of(pass_)
        losses = self.labeler.losses(self.model, pass_)
        self._label_readings |= {f"{k}/{domain}": v for k, v in self.labeler.readings.items()}
        return losses

    def _titles(self) -> list[str]:
        types = [spec.type for spec in self.model.blueprint.aligners]
        return [f"{name}{i + 1}" if types.count(name) > 1 else name for i, name in enumerate(types)]


def _losses_of(pass_: Pass) -> dict[str, Tensor]:
    return pass_.losses()


def _journal_names(roles: Sequence[str]) -> list[str]:
    first = int("source" not in roles)
    return [role if role == "labelled" else f"@{n}" for n, role in enumerate(roles, first)]
