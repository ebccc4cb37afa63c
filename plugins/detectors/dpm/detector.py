"""The deformable part model as a dafw detector."""

from collections.abc import Sequence
from functools import cached_property

import torch
from PIL.Image import Image
from torch import Tensor

from dafw.nn import Batch, Detections, Detector, Example, Loop, Pass, greedy, intersections

from ..boxes import clip
from .filters import PART, Filters
from .picture import draw_filters
from .pyramid import CHANNELS, FRAME, hog_pyramid
from .search import search, shortlist
from .specs import DpmSpec
from .training import train

# A box goes if a better one of its class covers this share of it.
SUPPRESSED_SHARE = 0.5


class Dpm(Detector):
    def __init__(self, spec: DpmSpec, num_classes: int) -> None:
        super().__init__()
        self.spec, self.num_classes = spec, num_classes
        count = num_classes * spec.components
        shapes = {
            "scout_roots": (FRAME, FRAME, CHANNELS),
            "scout_biases": (),
            "roots": (FRAME, FRAME, CHANNELS),
            "biases": (),
            "parts": (spec.parts, PART, PART, CHANNELS),
            "deformations": (spec.parts, 4),
        }
        # Flat, so that no change of memory format reorders them.
        self._shapes = {name: (count, *shape) for name, shape in shapes.items()}
        self.weights = torch.nn.ParameterDict(
            {name: torch.zeros(shape).flatten() for name, shape in self._shapes.items()}
        ).requires_grad_(False)
        self.register_buffer("extents", torch.zeros(count, 4, dtype=torch.long))
        self.register_buffer("anchors", torch.zeros(count, spec.parts, 2, dtype=torch.long))

    def filters(self) -> tuple[Filters, Filters]:
        """Views of the weights: the roots as trained alone, which scout, and the whole model."""
        w = {name: self.weights[name].view(shape) for name, shape in self._shapes.items()}
        extents, anchors = self.get_buffer("extents"), self.get_buffer("anchors")
        with_parts = w["parts"], anchors, w["deformations"]
        scouts = Filters(
            w["scout_roots"], extents, w["scout_biases"], *(t[:, :0] for t in with_parts)
        )
        return scouts, Filters(w["roots"], extents, w["biases"], *with_parts)

    @torch.no_grad()
    def fit(self, examples: Sequence[Example], loop: Loop) -> None:
        for weights in self.weights.values():
            weights.zero_()
        self.__dict__.pop("twins", None)
        train(*self.filters(), examples, self.spec, loop)

    def open(self, batch: Batch) -> DpmPass:
        return DpmPass(self, batch)

    def picture(self, classes: Sequence[str]) -> Image:
        return draw_filters(self.filters()[1], classes)

    @cached_property
    def twins(self) -> list[Filters]:
        return [filters.with_twins() for filters in self.filters()]

    def detect(self, image: Tensor) -> Detections:
        (scouts, model), spec = self.twins, self.spec
        pyramid = hog_pyramid(image, spec.levels_per_octave)
        wanted = shortlist(scouts, pyramid, self.num_classes, spec.shortlist)
        found = sorted(search(model, pyramid, wanted, spec.min_score), key=lambda p: -p.score)
        boxes = torch.cat([image.new_zeros(0, 4), *(model.box(pyramid, p)[None] for p in found)])
        boxes = clip(boxes, image.new_tensor(image.shape[1:]))
        labels = model.extents.new_tensor([p.filter // (2 * spec.components) for p in found])
        keep = _suppress(boxes, labels)
        scores = image.new_tensor([p.score for p in found])[keep]
        boxes, labels = boxes[keep], labels[keep]
        lags = (scores[:1] - scores) * (labels != labels[:1])
        scores, order = (scores - spec.rivalry * lags).sort(descending=True, stable=True)
        return Detections(boxes[order], scores.sigmoid(), labels[order])


class DpmPass(Pass):
    def __init__(self, detector: Dpm, batch: Batch) -> None:
        super().__init__(batch)
        self.detector = detector

    def compute(self, tap: str) -> dict[str, Tensor]:
        raise KeyError(tap)

    def losses(self) -> dict[str, Tensor]:
        raise TypeError("DPM is trained by `fit`")

    def detections(self) -> list[Detections]:
        images = zip(self.batch.images, self.batch.sizes.tolist())
        with torch.autocast(self.batch.images.device.type, enabled=False):
            return [self.detector.detect(image[:, :h, :w].contiguous()) for image, (h, w) in images]


def _suppress(boxes: Tensor, labels: Tensor) -> list[int]:
    """The boxes to keep, of `boxes` that come best first."""
    shared = intersections(boxes, boxes)
    areas = shared.diagonal()
    covers = (
        (shared >= SUPPRESSED_SHARE * areas) & (labels[:, None] == labels) & (areas[:, None] > 0)
    )
    return (greedy(covers.cpu().numpy()) & (areas > 0).cpu().numpy()).nonzero()[0].tolist()
