"""Frozen transformers, their cached features, and the detector that probes them."""

import numpy as np
import onnxruntime
import pytest
import torch
from samples import TINY_VIT, same_weights, scene, write_experiment
from torch.nn import functional as F

import dafw
from dafw.cache import Cache
from dafw.config.data import DataRef
from dafw.config.recipe import Augment
from dafw.data.loading import load_labelled
from dafw.data.sets import Category
from dafw.engine.batches import Batches, Stream
from dafw.engine.features import FeatureStore
from dafw.engine.model import Blueprint, Model
from dafw.nn import Encoded
from dafw.testing import example_batch
from dafw_plugins.aligners.specs import MeanShiftSpec
from dafw_plugins.backbones.specs import VitSpec
from dafw_plugins.detectors.specs import BoxProbeSpec

PROBE = {"type": "box_probe", "backbone": TINY_VIT, "width": 16}


class Pooling(torch.nn.Linear):
    """An encoder that commutes with scaling and mirroring, and counts its images."""

    images = 0

    def forward(self, images):
        self.images += len(images)
        return Encoded(F.avg_pool2d(images, 4).half(), images.mean((2, 3)).half())


@pytest.mark.parametrize("name", [TINY_VIT, "vit_small_patch14_reg4_dinov2"])
def test_the_tokens_are_timms(name):
    backbone, images = VitSpec(name=name).build().eval(), torch.rand(1, 3, 64, 96)
    patch = backbone.vit.patch_embed.patch_size[0]
    pixels = F.interpolate(images, (4 * patch, 6 * patch), mode="bicubic")
    last, maps = backbone.vit.forward_intermediates(
        (pixels - backbone.mean) / backbone.std, [5, 11], norm=True
    )
    grid, summary = backbone(images)
    torch.testing.assert_close(grid.float(), torch.cat(maps, 1), atol=5e-3, rtol=0)
    torch.testing.assert_close(summary.float(), last[:, 0], atol=5e-3, rtol=0)


def test_features_are_computed_once_and_move_with_the_augmentation(experiment):
    data = load_labelled(DataRef(path=experiment.parent / "sim"), "train", {})
    batches = Batches(
        [Stream(data, 4)], (64, 96), Augment(zoom=(1.2, 1.6), stretch=1.4), 0, with_origin=True
    )
    encoder = Pooling(1, 1)
    for step in range(3):
        batch = FeatureStore(encoder, Cache(), 1e9).supply(batches[step][0])
        assert (batch.encoded.grid - F.avg_pool2d(batch.images / 255, 4)).abs().mean() < 0.03
    assert encoder.images == 4


def test_damaged_or_unstored_features_give_the_same_model(experiment, cache, monkeypatch):
    def run(out, **changes):
        settings = {"detector": PROBE, "gap": False} | changes
        dafw.run(experiment, only=["source_only"], set=settings, out=out)
        for entry in Cache().entries():
            if entry.key.startswith("train"):
                (entry.folder / "manifest.json").unlink()
        return f"{out}/source_only/seed0/model.safetensors"

    unstored = run("unstored", **{"runtime.feature_cache_gb": 0})
    assert not list(cache.glob("features/*/*"))
    stored = run("stored")
    cut, flipped, *_ = sorted(cache.glob("features/*/*"))
    cut.write_bytes(cut.read_bytes()[:999])
    content = flipped.read_bytes()
    flipped.write_bytes(content[:999] + bytes(999) + content[1998:])
    assert same_weights(unstored, stored) and same_weights(stored, run("damaged"))


def test_the_probe_learns_to_find_and_name(tmp_path):
    settings = {"detector": PROBE, "train.steps": 150, "train.lr": 1e-2, "train.source_batch": 4}
    rows = dafw.run(write_experiment(tmp_path, images=24), only=["source_only"], set=settings).rows
    assert rows[0]["ap50"] > 0.7


@pytest.mark.parametrize("kind", ["box_probe", "faster_rcnn"])
def test_a_transformer_exports_to_onnx(kind, tmp_path):
    torch.manual_seed(0)
    detector = PROBE | {
        "type": kind,
        "weights": None,
        "score_threshold": 0.005,
        "max_detections": 3,
    }
    model = Model(Blueprint(detector=detector, classes=[Category(1, "a")], image_size=(64, 96)))
    for name, parameter in model.named_parameters():
        if "backbone" not in name and parameter.ndim > 1:
            parameter.data.normal_(std=parameter[0].numel() ** -0.5)
    model.save(file := tmp_path / "model.safetensors")
    image = np.array(scene(np.random.default_rng(1))[0])
    session = onnxruntime.InferenceSession(dafw.export(file, out="model.onnx"))
    boxes, scores, _ = session.run(None, {"image": image})
    expected = dafw.load(file)(image)
    assert len(expected) == 3
    np.testing.assert_allclose(boxes, expected.boxes, atol=0.2)
    np.testing.assert_allclose(scores, expected.scores, atol=2e-3)


def test_a_naming_shift_names_as_shifted_features_do_and_finds_as_plain_ones_do():
    torch.manual_seed(0)
    detector = BoxProbeSpec(backbone=TINY_VIT, weights=None, width=8).build(3, 0).eval()
    torch.nn.init.normal_(detector.probe.weight)
    source = example_batch()._replace(sizes=torch.tensor([[64, 96]] * 2))
    source, target = (
        batch._replace(encoded=detector.backbone.tokens(batch))
        for batch in (source, source._replace(images=source.images.flip(1) / 4))
    )
    passes = [detector.open(source)]
    for only_naming in (True, False):
        aligner = MeanShiftSpec(share=1, only_naming=only_naming).build({}, [0, 1])
        passes.append(detector.open(aligner.prepare([source, target])[0]))
    plain, named, shifted = (pass_._classify(source.targets.boxes[:, :1]) for pass_ in passes)
    torch.testing.assert_close(named, shifted, rtol=1e-4, atol=1e-4)
    assert not torch.allclose(named, plain, atol=1e-2)
    assert passes[0].losses()["object"] == passes[1].losses()["object"]


def test_labels_of_unsure_classes_teach_the_finder_and_not_the_probe():
    detector = BoxProbeSpec(backbone=TINY_VIT, weights=None, width=8).build(3, 0)
    sum(detector.open(example_batch().noting(unsure_classes=True)).losses().values()).backward()
    assert detector.probe.weight.grad is None and detector.finder[-1].weight.grad.any()
