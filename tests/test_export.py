"""`dafw export`, run in onnxruntime and OpenVINO against the model in torch."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from PIL import Image
from samples import REPOSITORY, scene, write_text
from torch import nn

import dafw
from dafw.data.sets import Category
from dafw.engine.canvas import as_tensor
from dafw.engine.model import Blueprint, Model
from dafw.engine.predictor import Predictor
from dafw.nn import Detections, Detector, Pass
from dafw.nn.suppression import Suppression, suppress
from dafw.verbs.export.checking import detect
from dafw.verbs.export.fixed import suppress_fixed
from dafw.verbs.export.networks import Form, padded

IMAGE, _ = scene(np.random.default_rng(1))
NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8))


class Toy(Detector):
    """Three layers, since tracing takes time for each operator."""

    suppression = Suppression(0.5, 0.5, 40)

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        first, second = nn.Conv2d(3, 8, 16, 16), nn.Conv2d(8, 8, 1)
        self.layers = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), nn.Conv2d(8, 6, 1))
        for layer in self.layers[::2]:
            nn.init.kaiming_normal_(layer.weight)

    def open(self, batch):
        return ToyPass(batch, self)

    def save_native(self, folder):
        write_text(folder / "config.json", "{}")


class ToyPass(Pass):
    compute = losses = None

    def __init__(self, batch, detector):
        super().__init__(batch)
        self.detector = detector

    def candidates(self):
        cells = self.detector.layers(self.batch.images - 0.5).flatten(2).mT
        corners = [
            [x - 8, y - 8, x + 24, y + 24] for y in range(0, 64, 16) for x in range(0, 96, 16)
        ]
        boxes = (torch.tensor(corners) + 8 * cells[..., :4]).relu()
        limits = self.batch.sizes[:, None, [1, 0, 1, 0]].float()
        return boxes.minimum(limits), cells[..., 4:].sigmoid()

    def detections(self):
        return [suppress(*row, self.detector.suppression) for row in zip(*self.candidates())]


@pytest.fixture
def toy(monkeypatch):
    """Any model file now opens as this one."""
    model = Model.__new__(Model)
    nn.Module.__init__(model)
    classes = [Category(1, "a"), Category(2, "b")]
    model.blueprint = Blueprint(
        detector={"type": "retinanet"}, classes=classes, image_size=(60, 90)
    )
    model.detector, model.aligners = Toy(), []
    monkeypatch.setattr(Model, "load", lambda _: model.eval())
    return model


def runtimes(file):
    session = onnxruntime.InferenceSession(file)
    yield lambda image: session.run(None, {"image": image})
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "openvino_telemetry", None)  # or the import reports itself
        try:
            import openvino
        except ImportError:
            return
    compiled = openvino.Core().compile_model(file, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    yield lambda image: compiled(image).to_tuple()


def assert_same(file, model, form, images, pixels=0.1, score=2e-3):
    for run in runtimes(file):
        for image in images:
            found = detect(run, np.array(image), model, form)
            expected = Predictor(model).in_pixels([as_tensor(image)])
            expected = expected[expected.score >= form.threshold]
            assert len(found) == len(expected) > 0
            found = found[expected.overlaps(found).argmax(axis=1)]
            np.testing.assert_allclose(found.xyxy, expected.xyxy, atol=pixels)
            np.testing.assert_allclose(found.score, expected.score, atol=score)


def shapes(file):
    graph = onnx.shape_inference.infer_shapes(onnx.load(file), strict_mode=True).graph
    values = (*graph.input, *graph.value_info, *graph.output)
    return {v.name: [d.dim_value for d in v.type.tensor_type.shape.dim] for v in values}


def test_a_trained_model_exports_for_images_of_any_size(model_file, capsys):
    file = dafw.export(model_file, out="model.onnx", threshold=0.1)
    assert "the cameras' frames: it finds" in capsys.readouterr().err
    metadata = onnxruntime.InferenceSession(file).get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == ["disc", "square"]
    for private in (f"{REPOSITORY}/", str(model_file.parent), "site-packages", '.py"'):
        assert private.encode() not in file.read_bytes()
    images = [IMAGE.resize(size) for size in ((96, 64), (1001, 587), (70, 81), (48, 32))]
    assert_same(file, Model.load(model_file), Form(False, None, True, 0.1), images, pixels=0.3)
    for run in runtimes(file):
        assert [part.shape for part in run(np.full((9, 9, 3), 255, np.uint8))][1:] == [(0,)] * 2


def test_a_static_graph_has_only_fixed_shapes(toy):
    file = dafw.export("toy", out="model.onnx", static=True, batch=2, precision="fp16")
    graph, known = onnx.load(file).graph, shapes(file)
    assert not {"If", "NonZero", "Loop"} & {node.op_type for node in graph.node}
    assert all(0 not in known[name] for node in graph.node for name in node.output)
    assert (known["image"], known["boxes"]) == ([2, 60, 90, 3], [2, 40, 4])
    largest = max(graph.initializer, key=lambda tensor: np.prod(tensor.dims))
    assert largest.data_type == onnx.TensorProto.FLOAT16
    assert_same(file, toy, Form(True, 2, True, 0), [NOISE.resize((90, 60))])


def test_int8_is_calibrated_on_frames_and_stays_close(toy, tmp_path):
    with pytest.raises(dafw.UserError, match="Give --calibrate DATA"):
        dafw.export("toy", out="model.onnx", precision="int8")
    (image := NOISE.resize((90, 60))).save("frame.png")
    options = {"precision": "int8", "calibrate": "frame.png", "static": True, "nms": False}
    file = dafw.export("toy", out="model.onnx", **options)
    (inner,) = (t for t in onnx.load(file).graph.initializer if t.dims == [8, 8, 1, 1])
    assert inner.data_type == onnx.TensorProto.INT8
    expected = Predictor(toy).in_pixels([as_tensor(image)])[:5]
    for run in runtimes(file):
        boxes, scores = run(np.array(image)[None])
        rows = np.abs(boxes[0, :, None] - expected.xyxy).max(axis=2).argmin(axis=0)
        np.testing.assert_allclose(scores[0, rows, expected.label], expected.score, atol=0.02)


def test_voting_survives_boxes_without_area(toy):
    """The frames need no resizing, whose rounding could move a voter across the threshold."""
    toy.detector.suppression = Suppression(0.5, 0.5, 40, shared_iou=0.6, voting_iou=0.3)
    file = dafw.export("toy", out="model.onnx")
    images = [NOISE.resize(size) for size in ((90, 60), (90, 20), (30, 60))]
    assert_same(file, toy, Form(False, None, True, 0), images, pixels=0.01, score=1e-4)


def test_the_dynamic_graph_searches_the_same_tiles(toy):
    toy.blueprint = toy.blueprint.model_copy(update={"tile_scale": 0.75})
    file = dafw.export("toy", out="model.onnx")
    images = [NOISE.resize(size) for size in ((333, 201), (100, 70), (40, 170))]
    assert_same(file, toy, Form(False, None, True, 0), images, pixels=0.5)


@pytest.mark.parametrize("seed", range(4))
def test_suppression_in_fixed_shapes_equals_the_greedy_one(seed):
    torch.manual_seed(seed)
    corners, rule = 100 * torch.rand(400, 2), Suppression(0.1, 0.5, 200)
    rule = rule._replace(shared_iou=0.6, voting_iou=0.6) if seed % 2 else rule
    boxes, scores = (
        torch.cat([corners, corners + 20 + 20 * torch.rand(400, 2)], 1),
        torch.rand(400, 2),
    )
    found = padded(suppress_fixed(boxes, scores, rule), 200)
    torch.testing.assert_close(found, padded(Detections(*suppress(boxes, scores, rule)), 200))


def test_an_export_replaces_no_file_of_the_users(toy):
    write_text(Path("model.onnx"), "mine")
    with pytest.raises(dafw.UserError, match="will not replace"):
        dafw.export("toy", out="model.onnx")
    assert (dafw.export("toy", out="native", format="hf") / "config.json").read_text() == "{}"
    write_text(Path("native/config.json"), '{"changed": true}')
    with pytest.raises(dafw.UserError, match="will not replace"):
        dafw.export("toy", out="native", format="hf")
