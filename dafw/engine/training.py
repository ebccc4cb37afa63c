"""The training loop of every neural detector, on a CPU, a GPU or several."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim import SGD, AdamW, Optimizer

from dafw.config.recipe import Train
from dafw.engine.batches import Batches
from dafw.engine.device import autocast, keep_freed_memory, load_ahead
from dafw.engine.features import FeatureStore
from dafw.engine.model import Model
from dafw.nn import Batch, Loop, OnlineLabeler, Pass


class Objective(nn.Module):
    """All losses of one step: detection on each labelled batch, and alignment across them."""

    def __init__(
        self, model: Model, loss_weights: Sequence[float], labeler: OnlineLabeler | None = None
    ) -> None:
        super().__init__()
        self.model, self.loss_weights, self.labeler = model, loss_weights, labeler
        self._label_readings: dict[str, Tensor | float] = {}
        self._losses_of: Callable[[Pass], dict[str, Tensor]] = _losses_of

    def compile_detection(self, **options: Any) -> None:
        """Aligners stay eager: they read the progress, and would be compiled anew at each step."""
        self._losses_of = torch.compile(_losses_of, **options)

    def forward(self, batches: Sequence[Batch], progress: float) -> dict[str, Tensor]:
        for aligner in self.model.aligners:
            batches = aligner.prepare(batches)
        passes = [self.model.open(batch) for batch in batches]
        losses = {
            f"@{domain}/{name}": weight * loss
            for domain, (pass_, weight) in enumerate(zip(passes, self.loss_weights))
            for name, loss in self._detection_losses(pass_, domain).items()
        }
        for title, aligner in zip(self._titles(), self.model.aligners):
            losses |= {f"{title}/{k}": v for k, v in aligner.losses(passes, progress).items()}
        return losses

    def readings(self) -> dict[str, Tensor | float]:
        return self._label_readings | {
            f"{title}/{name}": value
            for title, aligner in zip(self._titles(), self.model.aligners)
            for name, value in aligner.readings.items()
        }

    def _detection_losses(self, pass_: Pass, domain: int) -> dict[str, Tensor]:
        if self.labeler is None:
            return {} if pass_.batch.targets is None else self._losses_of(pass_)
        losses = self.labeler.losses(self.model, pass_)
        self._label_readings |= {f"{k}/@{domain}": v for k, v in self.labeler.readings.items()}
        return losses

    def _titles(self) -> list[str]:
        types = [spec.type for spec in self.model.blueprint.aligners]
        return [f"{name}{i + 1}" if types.count(name) > 1 else name for i, name in enumerate(types)]


def _losses_of(pass_: Pass) -> dict[str, Tensor]:
    return pass_.losses()


def train(
    model: Model,
    batches: Batches,
    settings: Train,
    loop: Loop,
    device: torch.device,
    workers: int | None = None,
    labeler: OnlineLabeler | None = None,
    store: FeatureStore | None = None,
) -> None:
    keep_freed_memory()
    loss_weights = [stream.loss_weight for stream in batches.streams]
    objective = Objective(model.place(device).train(), loss_weights, labeler and labeler.to(device))
    if settings.compile and device.type == "cuda":  # a CPU's fast paths depend on the data
        objective.compile_detection(mode=settings.compile)
    optimizer = _optimizer(model, settings)
    peak_rates = [group["lr"] for group in optimizer.param_groups]
    steps = loop.steps(settings.steps, objective, optimizer)
    batches = replace(batches, with_origin=store is not None)
    loader = load_ahead(batches, range(loop.step, settings.steps), device, workers)
    recolour = _colour_jitter(settings.augment.colour)
    forward: nn.Module = objective
    if batches.world_size > 1:
        forward = DistributedDataParallel(objective, find_unused_parameters=True)

    for step, loaded in zip(steps, loader):
        for group, peak in zip(optimizer.param_groups, peak_rates):
            group["lr"] = peak * rate_factor(step, settings)
        on_device = [(store.supply(batch) if store else batch).to(device) for batch in loaded]
        on_device = [batch._replace(images=recolour(batch.images)) for batch in on_device]
        with autocast(device, settings.mixed_precision):
            losses = forward(on_device, step / settings.steps)
        loop.update(optimizer, losses, settings.clip_norm)
        loop.record({"learning_rate": optimizer.param_groups[0]["lr"], **objective.readings()})
        if labeler:
            labeler.update(model)
    if labeler:
        labeler.finish(model)


def rate_factor(step: int, settings: Train) -> float:
    warmup = min((step + 1) / max(settings.warmup * settings.steps, 1), 1)
    if settings.decay == "cosine":
        return warmup * (1 + math.cos(math.pi * step / settings.steps)) / 2
    return warmup * (0.1 if settings.decay == "step" and step >= settings.decay_step else 1)


def _optimizer(model: Model, settings: Train) -> Optimizer:
    backbone = set(model.detector.backbone_parameters())
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups = [
        {"params": parameters, "lr": settings.lr * factor, "weight_decay": settings.weight_decay}
        for factor, parameters in (
            (1, [p for p in trainable if p not in backbone]),
            (settings.backbone_lr_factor, [p for p in trainable if p in backbone]),
        )
        if parameters
    ]
    if settings.optimizer == "adamw":
        return AdamW(groups, fused=True)
    optimizer = SGD(groups, momentum=0.9, fused=True)
    # Fused SGD fails on a parameter whose first gradient comes later than the others'.
    for parameter in trainable:
        optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
    return optimizer


def _colour_jitter(strength: float) -> nn.Module:
    if not strength:
        return nn.Identity()
    from kornia.augmentation import ColorJitter  # slow to import

    return ColorJitter(strength, strength, strength, strength / 4, p=0.8)
