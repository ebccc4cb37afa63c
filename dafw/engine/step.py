"""One step's losses and gradients: plainly, or on a GPU as a recorded graph."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.parallel import DistributedDataParallel
from torch.utils._pytree import tree_map_only

from dafw.engine.device import autocast
from dafw.engine.objective import Objective
from dafw.engine.replay import Replay
from dafw.nn import Batch
from dafw.nn.loop import backward

#: A shorter training would not repay the recording.
FEWEST_REPLAYED_STEPS = 20
LEAST_ROOM = 16


class Readout(NamedTuple):
    losses: dict[str, Tensor]
    readings: dict[str, Tensor | float]


class Step:
    """Leaves the gradients in the parameters."""

    def __init__(self, objective: Objective, cuda_graphs: bool) -> None:
        feed = objective.feed
        self.objective, self.settings, self.device = objective, feed.settings, feed.device
        self._parameters = [p for p in objective.parameters() if p.requires_grad]
        forward: nn.Module = objective
        if feed.batches.world_size > 1:
            forward = DistributedDataParallel(objective, find_unused_parameters=True)
        # No bound method: in a cycle, old graphs could be collected while a new one is recorded.
        self._run = partial(_differentiate, objective, forward, self._parameters)
        # A CPU's fast paths depend on the data.
        self._compiles = bool(self.settings.compile) and self.device.type == "cuda"
        self.replays = cuda_graphs and self.device.type == "cuda" and can_replay(objective)
        self._replay: Replay[tuple[Readout, list[Tensor | None]]] | None = None
        self._room, self._taken = LEAST_ROOM, 0

    def __call__(self, batches: Sequence[Batch], progress: float) -> Readout:
        # After one plain step, so that what a detector stores then is no part of the program.
        if self._compiles and self._taken == 1:
            tunes = self.settings.compile == "max-autotune"
            self.objective.compile_detection(mode="max-autotune-no-cudagraphs" if tunes else None)
        self._taken += 1
        if self._compiles or self.replays:
            batches = self._padded(batches)
        if not self.replays:
            return self._run(batches, progress)[0]
        self._replay = self._replay or Replay(self._run)
        share = torch.full((), progress, dtype=torch.float64, device=self.device)
        readout, gradients = self._replay(batches, share)
        for parameter, gradient in zip(self._parameters, gradients):
            parameter.grad = gradient
        return tree_map_only(Tensor, Tensor.clone, readout)

    def _padded(self, batches: Sequence[Batch]) -> list[Batch]:
        """To a number of boxes that only ever doubles, since each new shape is recorded anew."""
        most = max((b.targets.labels.shape[1] for b in batches if b.targets), default=0)
        while self._room < most:
            self._room, self._replay = 2 * self._room, None
        return [with_room_for_boxes(b._replace(origin=None), self._room) for b in batches]


def _differentiate(
    objective: Objective,
    forward: nn.Module,
    parameters: Sequence[nn.Parameter],
    batches: Sequence[Batch],
    progress: float | Tensor,
) -> tuple[Readout, list[Tensor | None]]:
    with autocast(objective.feed.device, objective.feed.settings.mixed_precision):
        losses = forward(batches, progress)
    backward(losses, parameters)
    readout = tree_map_only(Tensor, Tensor.detach, Readout(losses, objective.readings()))
    return readout, [parameter.grad for parameter in parameters]


def can_replay(objective: Objective) -> bool:
    """Labelers and transforms that learn take part in a step in ways that a graph would miss."""
    blueprint, feed = objective.model.blueprint, objective.feed
    return (
        all(spec.replays() for spec in (blueprint.detector, *blueprint.aligners))
        and objective.labeler is None
        and not any(parameter.requires_grad for parameter in feed.parameters())
        and feed.batches.world_size == 1
        and feed.settings.steps >= FEWEST_REPLAYED_STEPS
    )


def with_room_for_boxes(batch: Batch, room: int) -> Batch:
    if not (targets := batch.targets):
        return batch
    more = room - targets.labels.shape[1]
    boxes, crowd = F.pad(targets.boxes, (0, 0, 0, more)), F.pad(targets.crowd, (0, more))
    labels = F.pad(targets.labels, (0, more), value=-1)
    return batch._replace(targets=targets._replace(boxes=boxes, labels=labels, crowd=crowd))
