"""The parts of a graph that torch writes."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dafw.engine import tiles
from dafw.engine.canvas import PADDING, canvas_size
from dafw.engine.model import Model
from dafw.nn import Batch, Detections
from dafw.verbs.export.fixed import suppress_fixed


@dataclass(frozen=True)
class Form:
    """What a graph takes and gives."""

    static: bool
    batch: int | None  # None: one image, and no axis for the batch
    nms: bool
    threshold: float

    @property
    def outputs(self) -> list[str]:
        return ["boxes", "scores", "labels"] if self.nms else ["boxes", "scores"]


class Part(nn.Module):
    def __init__(self, model: Model, form: Form) -> None:
        super().__init__()
        self.model, self.form = model, form
        self.image_size, self.rule = model.blueprint.image_size, model.detector.suppression

    def search(self, canvas: Tensor, sizes: Tensor) -> list[tuple[Tensor, ...]]:
        """For each image its detections, or without NMS its candidates."""
        pass_ = self.model.open(Batch(canvas, sizes))
        if self.form.nms and not self.form.static:
            return list(pass_.detections())
        boxes, scores = pass_.candidates()
        rows = [(boxes[row], scores[row]) for row in range(len(boxes))]
        return [suppress_fixed(*row, self.rule) for row in rows] if self.form.nms else list(rows)

    def finish(self, found: list[tuple[Tensor, ...]], count: int) -> tuple[Tensor, ...]:
        """The graph's outputs. In a batch, each image gets `count` detections."""
        finished: list[tuple[Tensor, ...]] = []
        for boxes, scores, *labels in found:
            kept = (scores >= self.form.threshold) & (scores > 0)
            if not self.form.nms:
                finished.append((boxes, scores * kept))
                continue
            kept = kept & (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])
            if self.form.batch is None:
                return boxes[kept], scores[kept], labels[0][kept]
            finished.append(padded(Detections(boxes, scores * kept, labels[0]), count))
        return finished[0] if self.form.batch is None else stacked(finished)


class Static(Part):
    """A whole graph, for bytes [B, H, W, 3] of `image_size`."""

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        (height, width), (rows, columns) = self.image_size, canvas_size(self.image_size)
        margins = (0, columns - width, 0, rows - height)
        canvas = F.pad(image.float().permute(0, 3, 1, 2), margins, value=PADDING) / 255
        sizes = torch.tensor([self.image_size] * len(image))
        return self.finish(self.search(canvas, sizes), self.rule.max_detections)


class Whole(Part):
    """All that follows the resizing, where there are no tiles."""

    def forward(self, canvas: Tensor, sizes: Tensor, factors: Tensor) -> tuple[Tensor, ...]:
        found = [(boxes * factors, *rest) for boxes, *rest in self.search(canvas, sizes)]
        return self.finish(found, self.rule.max_detections)


class Window(Part):
    """One turn of the loop over a frame's windows, whose outputs must be alike in shape."""

    def forward(self, canvas: Tensor, sizes: Tensor) -> tuple[Tensor, ...]:
        found = self.search(canvas, sizes)
        if self.form.nms:
            found = [padded(Detections(*row), self.rule.max_detections) for row in found]
        return stacked(found)


class Merge(Part):
    """All that follows that loop. What it gathered is [windows, B, ...]."""

    def forward(
        self, windows: Tensor, shown: Tensor, factors: Tensor, gathered: list[Tensor]
    ) -> tuple[Tensor, ...]:
        tile, found = torch.tensor(self.image_size[::-1], dtype=torch.float32), []
        for row in range(self.form.batch or 1):
            boxes, *rest = (part[:, row] for part in gathered)
            seen_in = windows[:, None].expand_as(boxes).flatten(0, 1)
            boxes = tiles.placed(boxes, shown[:, None], windows[:, None]).flatten(0, 1)
            rest = [part.flatten(0, 1) for part in rest]
            if self.form.nms:
                boxes, *rest = tiles.merge(Detections(boxes, *rest), seen_in, windows[-1], tile)
            else:
                rest = [rest[0] * tiles.responsible(boxes, seen_in, windows[-1], tile)[:, None]]
            found.append((boxes * factors, *rest))
        return self.finish(found, tiles.MAX_DETECTIONS)


def padded(found: Detections, count: int) -> Detections:
    """The best `count`. Rows beyond those with a score have no box, and the label -1."""
    scores, best = F.pad(found.scores, (0, count)).topk(count)
    boxes = F.pad(found.boxes, (0, 0, 0, count))[best]
    labels = F.pad(found.labels, (0, count))[best]
    real = scores > 0
    return Detections(torch.where(real[:, None], boxes, 0), scores, torch.where(real, labels, -1))


def stacked(rows: list[tuple[Tensor, ...]]) -> tuple[Tensor, ...]:
    return tuple(torch.stack(parts) for parts in zip(*rows))
