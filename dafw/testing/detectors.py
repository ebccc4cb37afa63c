"""The contracts of detectors and backbones."""

import copy
import tempfile
from pathlib import Path

import torch

from dafw.nn import TOKEN_STRIDE, Batch, Detector, Example, Loop
from dafw.plugin import BackboneSpec, DetectorSpec
from dafw.testing.tools import NUM_CLASSES, descend, example_batch, has_gradient


def check_detector(spec: DetectorSpec) -> None:
    detector, batch = spec.build(NUM_CLASSES, 0).train(), example_batch()
    if spec.fits_itself:
        _fit(detector, batch)
    else:
        _check_losses(spec, detector, batch)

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


def check_backbone(spec: BackboneSpec) -> None:
    backbone, images = spec.build(), example_batch().images
    maps = backbone.maps(images)
    assert [x.shape[1] for x in maps] == list(backbone.widths), "`widths` must be the maps'"
    for (name, tap), x in zip(spec.taps().items(), maps):
        assert x.shape[1] == tap.channels, f"{name}: wrong channels"
        assert tap.stride and x.shape[3] == 96 // tap.stride, f"{name}: wrong stride"
        assert x.requires_grad == tap.trainable, f"{name}: `trainable` is wrong"
    tokens = 2, sum(backbone.token_widths), 64 // TOKEN_STRIDE, 96 // TOKEN_STRIDE
    assert backbone(images).grid.shape == tokens, "its tokens are of the wrong shape"


def _fit(detector: Detector, batch: Batch) -> None:
    assert batch.targets is not None
    examples = [
        Example(image, boxes[labels >= 0], labels[labels >= 0], crowd[labels >= 0])
        for image, boxes, labels, crowd, _ in zip(batch.images, *batch.targets)
    ]
    with tempfile.TemporaryDirectory() as folder:
        detector.fit(examples, Loop(Path(folder), 0))


def _check_losses(spec: DetectorSpec, detector: Detector, batch: Batch) -> None:
    assert batch.targets is not None
    pass_ = detector.open(batch)
    for name, tap in spec.taps().items():
        features = pass_.features(name)
        assert features.shape[:2] == (2, tap.channels), f"{name} must be [B, its channels, H, W]"
        assert pass_.mask(name).shape == (2, 1, *features.shape[2:]), f"{name}: mask of wrong shape"
        assert features.requires_grad == tap.trainable, f"{name}: `trainable` is wrong"
        assert not tap.stride or features.shape[3] == -(-96 // tap.stride), f"{name}: wrong stride"
    descend(pass_.losses())
    assert has_gradient(detector), "the losses must reach the weights"

    nothing = batch.targets._replace(boxes=0 * batch.targets.boxes, labels=torch.full((2, 2), -1))
    descend(detector.open(batch._replace(targets=nothing)).losses())
    unknown = nothing._replace(labelled=torch.zeros(2, dtype=torch.bool))
    losses = detector.open(batch._replace(targets=unknown)).losses()
    assert sum(losses.values()) == 0, "an unlabelled image must add no loss"

    if spec.distils:
        with torch.no_grad():
            teacher = (
                copy.deepcopy(detector)
                .eval()
                .requires_grad_(False)
                .open(batch._replace(targets=None))
            )
        descend(detector.open(batch).distil(teacher))
