"""The training loop of every neural detector, on a CPU, a GPU or several."""

import math
from collections.abc import Callable

import torch
from torch import nn
from torch.optim import SGD, AdamW, Optimizer

from dafw.config.recipe import Train
from dafw.engine.ahead import on_own_stream
from dafw.engine.device import autocast, keep_freed_memory
from dafw.engine.feed import Feed
from dafw.engine.model import Model
from dafw.engine.objective import Objective
from dafw.engine.step import Step
from dafw.nn import Batch, Loop, OnlineLabeler


def train(
    model: Model,
    feed: Feed,
    loop: Loop,
    labeler: OnlineLabeler | None = None,
    test: Callable[[], dict[str, float]] | None = None,
    cuda_graphs: bool = True,
) -> None:
    """`test` gives values to plot every `train.test_every` steps."""
    keep_freed_memory()
    settings, device = feed.settings, feed.device
    objective = Objective(model.place(device).train(), feed, labeler).to(device)
    optimizer = _optimizer(objective, settings)
    peak_rates = [group["lr"] for group in optimizer.param_groups]
    numbers = loop.steps(settings.steps, objective, optimizer)
    step = Step(objective, cuda_graphs)

    def label(batch: Batch) -> Batch:
        assert labeler is not None
        with autocast(device, settings.mixed_precision):
            return labeler.label(model, batch)

    fed = feed.steps(loop.step, labeler and label)
    for number, batches in zip(numbers, on_own_stream(fed) if step.replays else fed):
        for group, peak in zip(optimizer.param_groups, peak_rates):
            group["lr"] = peak * rate_factor(number, settings)
        losses, readings = step(batches, number / settings.steps)
        # With no source, a step may hold no label at all.
        if losses:
            loop.descend(optimizer, losses, settings.clip_norm)
        loop.record({"learning_rate": optimizer.param_groups[0]["lr"], **readings})
        if labeler:
            labeler.update(model)
        if test and settings.test_every and (number + 1) % settings.test_every == 0:
            model.eval()
            loop.journal.record(number + 1, test())
            model.train()
    if labeler:
        labeler.finish(model)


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
