"""The training loop of every neural detector, on a CPU, a GPU or several."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.parallel import DistributedDataParallel
from torch.optim import SGD, AdamW, Optimizer

from dafw.config.recipe import Train
from dafw.engine.device import autocast, keep_freed_memory
from dafw.engine.feed import Feed
from dafw.engine.model import Model
from dafw.nn import Batch, Loop, OnlineLabeler, Pass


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
        """Aligners stay eager: they read the progress, and would be compiled anew at each step."""
        self._losses_of = torch.compile(_losses_of, **options)

    def forward(self, batches: Sequence[Batch], progress: float) -> dict[str, Tensor]:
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


def train(
    model: Model,
    feed: Feed,
    loop: Loop,
    labeler: OnlineLabeler | None = None,
    test: Callable[[], dict[str, float]] | None = None,
) -> None:
    """`test` gives values to plot every `train.test_every` steps."""
    keep_freed_memory()
    settings, device = feed.settings, feed.device
    objective = Objective(model.place(device).train(), feed, labeler).to(device)
    compiled = False
    optimizer = _optimizer(objective, settings)
    peak_rates = [group["lr"] for group in optimizer.param_groups]
    steps = loop.steps(settings.steps, objective, optimizer)
    forward: nn.Module = objective
    if feed.batches.world_size > 1:
        forward = DistributedDataParallel(objective, find_unused_parameters=True)

    def label(batch: Batch) -> Batch:
        assert labeler is not None
        with autocast(device, settings.mixed_precision):
            return labeler.label(model, batch)

    for step, batches in zip(steps, feed.steps(loop.step, labeler and label)):
        for group, peak in zip(optimizer.param_groups, peak_rates):
            group["lr"] = peak * rate_factor(step, settings)
        if compiled:
            torch.compiler.cudagraph_mark_step_begin()
            batches = [with_room_for_boxes(batch) for batch in batches]
        with autocast(device, settings.mixed_precision):
            losses = forward(batches, step / settings.steps)
        # With no source, a step may hold no label at all.
        if losses:
            loop.update(optimizer, losses, settings.clip_norm)
        # A CPU's fast paths depend on the data. And the first step runs eagerly, since what a
        # detector stores then, such as anchors, must not be made inside a CUDA graph.
        if settings.compile and device.type == "cuda" and not compiled:
            objective.compile_detection(mode=settings.compile)
            compiled = True
        loop.record({"learning_rate": optimizer.param_groups[0]["lr"], **objective.readings()})
        if labeler:
            labeler.update(model)
        if test and settings.test_every and (step + 1) % settings.test_every == 0:
            model.eval()
            loop.journal.record(step + 1, test())
            model.train()
    if labeler:
        labeler.finish(model)


def with_room_for_boxes(batch: Batch) -> Batch:
    """Padded to one of few lengths, since each new shape is compiled anew."""
    if not (targets := batch.targets):
        return batch
    count = targets.labels.shape[1]
    more = next(room for room in (32 * 4**n for n in range(9)) if room >= count) - count
    boxes, crowd = F.pad(targets.boxes, (0, 0, 0, more)), F.pad(targets.crowd, (0, more))
    labels = F.pad(targets.labels, (0, more), value=-1)
    return batch._replace(targets=targets._replace(boxes=boxes, labels=labels, crowd=crowd))


def rate_factor(step: int, settings: Train) -> float:
    warmup = min((step + 1) / max(settings.warmup * settings.steps, 1), 1)
    if settings.decay == "cosine":
        return warmup * (1 + math.cos(math.pi * step / settings.steps)) / 2
    return warmup * (0.1 if settings.decay == "step" and step >= settings.decay_step else 1)


def _optimizer(objective: Objective, settings: Train) -> Optimizer:
    factors = objective.model.detector.rate_factors(settings.backbone_lr_factor)
    trainable = [parameter for parameter in objective.parameters() if parameter.requires_grad]
    by_factor: dict[float, list[nn.Parameter]] = {1: []}
    for parameter in trainable:
        by_factor.setdefault(factors.get(parameter, 1), []).append(parameter)
    groups = [
        {"params": parameters, "lr": settings.lr * factor, "weight_decay": settings.weight_decay}
        for factor, parameters in by_factor.items()
        if parameters
    ]
    if settings.optimizer == "adamw":
        return AdamW(groups, fused=True)
    optimizer = SGD(groups, momentum=0.9, fused=True)
    # Fused SGD fails on a parameter whose first gradient comes later than the others'.
    for parameter in trainable:
        optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
    return optimizer
