"""The contracts of aligners, transforms, translators and pseudo-labelers."""

import copy
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from dafw.nn import Aligner, Batch, Boxes, Detections, Detector, ImageSet, Loop, Pass
from dafw.plugin import (
    AlignerSpec,
    OnlineLabelerSpec,
    PseudoLabelerSpec,
    Tap,
    TransformSpec,
    TranslatorSpec,
    View,
)
from dafw.testing.tools import descend, example_batch, has_gradient


def check_aligner(spec: AlignerSpec) -> None:
    taps = {name: Tap(16, None if name == "roi" else 8) for name in spec.reads()}
    for num_targets in (1, 3):
        aligner = spec.build(taps, spec.domain_classes(num_targets)).train()
        given = [
            example_batch(),
            *[example_batch(1)._replace(targets=None, role="target")] * num_targets,
        ]
        for before, after in zip(given, aligner.prepare(given), strict=True):
            assert after.images.shape == before.images.shape, "`prepare` must keep the size"
            assert after.images.isfinite().all(), "`prepare` must give finite pixels"
        if not taps:
            continue
        optimizer = torch.optim.Adam([nn.Parameter(torch.zeros(1)), *aligner.parameters()])
        for _ in range(2):  # a discriminator may start at zero, and pass no gradient at first
            passes = [_RandomPass(taps, domain) for domain in range(num_targets + 1)]
            descend(aligner.losses(passes, progress=0.5))
            optimizer.step()
        assert any(has_gradient(p.maps) for p in passes), "the losses must reach the features"

        def total(padding: float, aligner: Aligner = aligner, count: int = num_targets) -> Tensor:
            torch.manual_seed(0)
            aligner = copy.deepcopy(aligner)  # it may learn from the call
            padded = [_RandomPass(taps, domain, padding) for domain in range(count + 1)]
            return torch.stack(list(aligner.losses(padded, 0.5).values())).sum()

        assert torch.allclose(total(0), total(50), atol=1e-5), "padding must be masked out"
        if size := spec.context_size():
            assert aligner.eval().context(passes[0]).shape == (2, size), "wrong context shape"


def check_translator(spec: TranslatorSpec) -> None:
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


def check_transform(spec: TransformSpec) -> None:
    target = example_batch(1)._replace(role="target")
    for given in ([example_batch()], [example_batch(), target, target._replace(targets=None)]):
        for before, after in zip(given, spec.build()(given), strict=True):
            assert after.role == before.role, "batches must keep their roles and order"
            assert not any(side % 32 for side in after.images.shape[2:]), "sides must divide by 32"
            assert ((after.images >= 0) & (after.images <= 1)).all(), "pixels must stay in 0 to 1"
            assert spec.changes_pixels or after.images.equal(before.images), "it changes pixels"
            assert after.targets or not before.targets, "labels must not be lost"
            if targets := after.targets:
                limits = after.sizes.flip(1).repeat(1, 2)[:, None]
                assert ((targets.boxes >= 0) & (targets.boxes <= limits)).all(), "clip the boxes"
        assert given[0].images.equal(example_batch().images), "it must not write into a batch"


def check_pseudo_labeler(spec: PseudoLabelerSpec) -> None:
    assert spec.rounds(), "there must be at least one round"
    corners = np.tile(np.random.default_rng(0).uniform(0, 50, (8, 2)), (5, 1))  # alike in 5 frames
    rows = np.arange(40)
    found = Boxes.of(rows // 8, np.hstack([corners, corners + 9]), rows % 2, score=1 - rows / 99)
    with tempfile.TemporaryDirectory() as folder:
        images = _clip(Path(folder), 5)
        for labeler in (round_spec.build() for round_spec in spec.rounds()):
            assert not len(labeler.label(images, _Stored(found[:0]))), "labels out of nothing"
            labels = labeler.label(images, _Stored(found))
            assert (~labels.crowd).any(), "confident detections must give labels"
            assert np.isin(labels.image, found.image).all(), "labels must lie on the given images"
            assert np.isin(labels.label, found.label).all(), "labels must be of the given classes"
            assert (labels.sides > 0).all(), "boxes must have an area"


def _clip(folder: Path, frames: int) -> ImageSet:
    paths = np.array([str(folder / f"{number}.png") for number in range(frames)])
    for path in paths:
        Image.new("RGB", (64, 64)).save(path)
    sizes, times = np.full((frames, 2), 64), np.arange(frames, dtype=float)
    return ImageSet(paths, sizes, "", paths, range(frames), clips=sizes[:, 0] * 0, times=times)


@dataclass
class _Stored:
    """A teacher that is a file of detections."""

    found: Boxes
    image_size: tuple[int, int] | None = None

    def __call__(self, images: ImageSet, view: View | None = None) -> Boxes:
        return self.found

    def in_pixels(self, images: Sequence[Tensor], view: View) -> Boxes:
        raise AssertionError("a teacher without an `image_size` cannot look at pixels")

    def scale(self, size: Sequence[int]) -> float:
        raise AssertionError("a teacher without an `image_size` has no scale")


def check_online_labeler(spec: OnlineLabelerSpec) -> None:
    for round_spec in spec.rounds():
        student, batch = _Brightness(), example_batch()
        labeler = round_spec.build(student, 10)
        descend(labeler.losses(student, student.open(batch)))
        assert has_gradient(student), "the source's losses must reach the student"
        target = labeler.label(student, batch._replace(targets=None, role="target"))
        if losses := labeler.losses(student, student.open(target)):
            descend(losses)
        assert torch.equal(batch.images, example_batch().images), "the batch must stay as it is"
        labeler.update(student)
        round_spec.build(student, 10).load_state_dict(labeler.state_dict())
        labeler.finish(student)
        assert student.gain.isfinite(), "the student must be left usable"


class _Brightness(Detector):
    """The smallest detector: it is sure of one box in each image."""

    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(()))

    def open(self, batch: Batch) -> Pass:
        return _BrightnessPass(batch, self.gain * batch.images.mean())


class _BrightnessPass(Pass):
    def __init__(self, batch: Batch, value: Tensor) -> None:
        super().__init__(batch)
        self.value = value

    def compute(self, tap: str) -> dict[str, Tensor]:
        return {tap: self.value * self.batch.images}

    def losses(self) -> dict[str, Tensor]:
        assert self.batch.targets is not None, "losses need targets"
        return {"class": self.value.square()}

    def distil(self, teacher: _BrightnessPass) -> dict[str, Tensor]:
        return {"class": (self.value - teacher.value).square()}

    def detections(self) -> list[Detections]:
        found = Detections(torch.tensor([[4.0, 4, 30, 30]]), torch.ones(1), torch.zeros(1).long())
        return [found] * len(self.batch.images)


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
