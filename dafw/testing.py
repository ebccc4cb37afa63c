"""Contract checks for a plugin's tests. Each raises AssertionError with the rule that is broken."""

import copy
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dafw.nn import Aligner, Batch, Boxes, Detections, Loop, Pass, Targets
from dafw.plugin import AlignerSpec, DetectorSpec, PseudoLabelerSpec, Spec, Tap, TranslatorSpec

__all__ = [
    "check",
    "check_aligner",
    "check_detector",
    "check_pseudo_labeler",
    "check_translator",
    "example_batch",
]

NUM_CLASSES = 3


def check(spec: Spec) -> None:
    """Run the checks for the spec's kind."""
    if isinstance(spec, DetectorSpec):
        check_detector(spec)
    elif isinstance(spec, AlignerSpec):
        check_aligner(spec)
    elif isinstance(spec, TranslatorSpec):
        check_translator(spec)
    else:
        assert isinstance(spec, PseudoLabelerSpec), "a spec must be of one of the four kinds"
        check_pseudo_labeler(spec)


def example_batch(seed: int = 0) -> Batch:
    """Two random images on a 64×96 canvas, the second padded, with three objects."""
    images = torch.rand(2, 3, 64, 96, generator=torch.Generator().manual_seed(seed))
    targets = Targets(
        boxes=torch.tensor([[[8.0, 8, 40, 44], [50, 12, 90, 60]], [[4, 6, 44, 30], [0, 0, 0, 0]]]),
        labels=torch.tensor([[0, 2], [1, -1]]),
        crowd=torch.zeros(2, 2, dtype=torch.bool),
        labelled=torch.ones(2, dtype=torch.bool),
    )
    return Batch(images, torch.tensor([[64, 96], [32, 64]]), targets)


def check_detector(spec: DetectorSpec) -> None:
    _check_spec(spec)
    detector, batch = spec.build(NUM_CLASSES, 0).train(), example_batch()
    assert batch.targets is not None
    pass_ = detector.open(batch)
    for name, tap in spec.taps().items():
        features = pass_.features(name)
        assert features.shape[:2] == (2, tap.channels), f"{name} must be [B, its channels, H, W]"
        assert pass_.mask(name).shape == (2, 1, *features.shape[2:]), f"{name}: mask of wrong shape"
        assert features.requires_grad == tap.trainable, f"{name}: `trainable` is wrong"
        assert not tap.stride or features.shape[3] == -(-96 // tap.stride), f"{name}: wrong stride"
    _descend(pass_.losses())
    assert _has_gradient(detector), "the losses must reach the weights"

    nothing = batch.targets._replace(boxes=0 * batch.targets.boxes, labels=torch.full((2, 2), -1))
    _descend(detector.open(batch._replace(targets=nothing)).losses())
    unknown = nothing._replace(labelled=torch.zeros(2, dtype=torch.bool))
    losses = detector.open(batch._replace(targets=unknown)).losses()
    assert sum(losses.values()) == 0, "an unlabelled image must add no loss"

    twin = spec.build(NUM_CLASSES, 0).eval()
    twin.load_state_dict(detector.eval().state_dict())
    with torch.no_grad():
        found, again = (
            net.open(batch._replace(targets=None)).detections() for net in (detector, twin)
        )
    assert len(found) == 2, "there must be detections for each image"
    for (boxes, scores, labels), same, size in zip(found, again, batch.sizes):
        assert torch.equal(boxes, same.boxes), "the state_dict must hold all that detection needs"
        assert boxes.shape == (len(scores), 4) and labels.shape == scores.shape, "wrong shapes"
        assert ((boxes >= 0) & (boxes <= size.flip(0).repeat(2))).all(), "boxes must be clipped"
        assert (scores.diff() <= 0).all(), "detections must come best first"
        assert ((labels >= 0) & (labels < NUM_CLASSES)).all(), "labels must count from 0"


def check_aligner(spec: AlignerSpec) -> None:
    _check_spec(spec)
    taps = {name: Tap(16, None if name == "roi" else 8) for name in spec.reads()}
    for num_targets in (1, 3):
        aligner = spec.build(taps, spec.domain_classes(num_targets)).train()
        optimizer = torch.optim.Adam([nn.Parameter(torch.zeros(1)), *aligner.parameters()])
        for _ in range(2):  # a discriminator may start at zero, and pass no gradient at first
            passes = [_RandomPass(taps, domain) for domain in range(num_targets + 1)]
            _descend(aligner.losses(passes, progress=0.5))
            optimizer.step()
        assert any(_has_gradient(p.maps) for p in passes), "the losses must reach the features"

        def total(padding: float, aligner: Aligner = aligner, count: int = num_targets) -> Tensor:
            torch.manual_seed(0)
            aligner = copy.deepcopy(aligner)  # it may learn from the call
            padded = [_RandomPass(taps, domain, padding) for domain in range(count + 1)]
            return torch.stack(list(aligner.losses(padded, 0.5).values())).sum()

        assert torch.allclose(total(0), total(50), atol=1e-5), "padding must be masked out"
        if size := spec.context_size():
            assert aligner.eval().context(passes[0]).shape == (2, size), "wrong context shape"


def check_translator(spec: TranslatorSpec) -> None:
    """Fits the translator, so give it a spec with few steps."""
    _check_spec(spec)
    source = [torch.rand(3, 70, 90), torch.rand(3, 45, 33)]
    translator, twin = spec.build(), spec.build().eval()
    with tempfile.TemporaryDirectory() as folder:
        translator.fit(source, [[i / 2 for i in source], [1 - source[0]]], Loop(Path(folder), 0))
    twin.load_state_dict(translator.eval().state_dict())
    for images in (torch.rand(2, 3, 37, 51), torch.rand(1, 3, 64, 30)):
        with torch.no_grad():
            results = []
            for module in (translator, twin):
                torch.manual_seed(0)
                results.append(module.translate(images))
        assert results[0].shape == images.shape, "a translation must keep the size"
        assert ((results[0] >= 0) & (results[0] <= 1)).all(), "values must stay within 0 to 1"
        assert torch.equal(*results), "the state_dict must hold all that `fit` learnt"


def check_pseudo_labeler(spec: PseudoLabelerSpec) -> None:
    _check_spec(spec)
    assert spec.rounds(), "there must be at least one round"
    corners = np.random.default_rng(0).uniform(0, 50, (40, 2))
    rows = np.arange(40)
    found = Boxes.of(rows // 8, np.hstack([corners, corners + 9]), rows % 3, score=1 - rows / 41)
    for round_spec in spec.rounds():
        _check_spec(round_spec)
        assert not len(round_spec.build().select(found[:0])), "no detections must give no labels"
        labels = round_spec.build().select(found)
        assert (~labels.crowd).any(), "confident detections must give labels"
        assert np.isin(labels.image, found.image).all(), "labels must lie on the given images"
        assert np.isin(labels.label, found.label).all(), "labels must be of the given classes"
        assert (labels.sides > 0).all(), "boxes must have an area"


class _RandomPass(Pass):
    """Features that differ by domain, with `padding` wherever the mask is false."""

    def __init__(self, taps: Mapping[str, Tap], domain: int, padding: float = 0) -> None:
        super().__init__(example_batch()._replace(targets=None))
        noise = torch.Generator().manual_seed(domain)
        self.padding = padding
        self.maps = nn.ParameterDict(
            {name: torch.rand(2, 16, 8, 12, generator=noise) * (1 + domain) for name in taps}
        )

    def compute(self, tap: str) -> dict[str, Tensor]:
        whole, small = self.maps[tap]
        padded = F.pad(small[:, :4, :8], (0, 4, 0, 4), value=self.padding)
        return {tap: torch.stack([whole, padded])}

    def losses(self) -> dict[str, Tensor]:
        raise AssertionError("an aligner must not need labels")

    def detections(self) -> list[Detections]:
        return [Detections(torch.zeros(0, 4), torch.zeros(0), torch.zeros(0).long())] * 2


def _check_spec(spec: Spec) -> None:
    assert type(spec).__doc__, "a spec needs a docstring, which `dafw plugins` shows"
    again = type(spec).model_validate(spec.model_dump(mode="json"))
    assert again == spec, "a spec must survive JSON, in which it travels to a cluster"


def _descend(losses: Mapping[str, Tensor]) -> None:
    assert losses, "there must be a loss"
    for name, loss in losses.items():
        assert loss.ndim == 0 and loss.isfinite(), f"the loss {name} must be a finite scalar"
    torch.stack(list(losses.values())).sum().backward()


def _has_gradient(module: nn.Module) -> bool:
    gradients = [p.grad for p in module.parameters() if p.grad is not None]
    assert all(gradient.isfinite().all() for gradient in gradients), "gradients must be finite"
    return any(gradient.any() for gradient in gradients)
