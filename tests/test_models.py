"""Using a trained model from Python, and its file."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from samples import TINY_VIT, scene
from torchvision.ops import box_convert, box_iou

import dafw
from dafw.data.sets import Category
from dafw.engine.model import Blueprint, Model
from dafw.files import digest

IMAGE, BOXES = scene(np.random.default_rng(1))


def test_the_model_file_describes_itself(model_file):
    with safe_open(model_file, "pt") as file:
        description = json.loads(file.metadata()["dafw"])
    assert (description["format"], description["image_size"]) == (2, [64, 96])
    assert description["classes"] == [{"id": 3, "name": "disc"}, {"id": 7, "name": "square"}]


def test_a_loaded_detector_takes_every_kind_of_image(model_file, tmp_path):
    detector, array = dafw.load(model_file), np.array(IMAGE)
    IMAGE.save(tmp_path / "a.png")
    tensor = torch.from_numpy(array).permute(2, 0, 1)
    expected = detector(IMAGE)
    for image in (
        array,
        array / 255,
        tensor,
        tensor / 255,
        IMAGE.convert("RGBA"),
        tmp_path / "a.png",
    ):
        assert np.array_equal(detector(image).boxes, expected.boxes)
    for wrong in (tensor.float(), tensor[None, None], [None]):
        with pytest.raises(dafw.UserError, match="Expected"):
            detector(wrong)


def test_boxes_come_in_the_images_own_pixels(model_file):
    found = dafw.load(model_file)(IMAGE.resize((288, 192)))
    for name, box in zip(("square", "disc"), BOXES):
        truth = box_convert(3 * torch.tensor([box]), "xywh", "xyxy")
        assert box_iou(torch.tensor(found.boxes[None, found.names.index(name)]), truth) > 0.5


def test_a_list_or_a_batch_gives_a_result_for_each_image(model_file):
    detector, images = dafw.load(model_file), [IMAGE, Image.new("RGB", (96, 64), "white"), IMAGE]
    batch = np.stack(images)
    for several in (images, batch, torch.from_numpy(batch).permute(0, 3, 1, 2) / 255):
        for found, image in zip(detector(several, threshold=0.1), images, strict=True):
            np.testing.assert_allclose(found.boxes, detector(image, 0.1).boxes, atol=0.02)
    assert detector([]) == []


def test_a_sensors_array_is_read_like_its_file(model_file):
    detector, grey = dafw.load(model_file), np.array(IMAGE.convert("L"))
    for values in (grey.astype(np.uint16) + 7800, grey.astype(np.float32) / 10 + 280):
        Image.fromarray(values).save("frame.tif")
        assert np.array_equal(detector(values).scores, detector("frame.tif").scores)


def test_a_result_converts_to_supervision(model_file):
    pytest.importorskip("supervision")
    found, nothing = (dafw.load(model_file)(IMAGE, threshold) for threshold in (0.1, 1))
    converted = found.to_supervision()
    np.testing.assert_allclose(converted.xyxy, found.boxes, rtol=1e-6)
    assert converted["class_name"].tolist() == found.names != []
    assert nothing.to_supervision().is_empty()


def test_files_that_are_no_model_are_refused(model_file, tmp_path):
    weights = load_file(model_file)
    save_file(weights, tmp_path / "bare")
    save_file(weights, tmp_path / "newer", {"dafw": '{"format": 99}'})
    torch.save({}, tmp_path / "pickle")
    for name, message in (
        ("bare", "not a dafw model"),
        ("newer", "newer dafw"),
        ("pickle", "no pickles"),
        ("absent", "no such file"),
    ):
        with pytest.raises(dafw.UserError, match=message):
            dafw.load(tmp_path / name)


@pytest.mark.parametrize(
    ("detector", "keys"),
    [
        (
            {"type": "box_probe", "backbone": TINY_VIT, "width": 8, "fine": True},
            "7b96161c65fdace7f632f8c1",
        ),
        (
            {"type": "faster_rcnn", "backbone": TINY_VIT, "width": 8, "head_width": 8},
            "2eb1b80bdbae107f848e2756",
        ),
        ({"type": "dpm", "components": 2, "parts": 8}, "43d59dba0fc8d9266ccd53ea"),
    ],
)
def test_the_tensors_of_format_1_keep_their_names_and_shapes(detector, keys):
    """A change here needs a migration of stored models."""
    classes = [Category(1, "a")]
    state = Model(Blueprint(detector=detector, classes=classes, image_size=(64, 64))).state_dict()
    assert digest(sorted((name, list(t.shape)) for name, t in state.items())) == keys


def test_a_format_1_file_opens_without_the_plugin_of_its_aligner(model_file, tmp_path):
    """Written out in full, because users' files will not change along with the code."""
    detector = {
        "type": "retinanet", "weights": None, "backbone": "resnet18", "freeze": "c5", "width": 32,
        "anchor_scale": 3.0, "score_threshold": 0.05, "nms_iou": 0.5, "max_detections": 500,
        "tower_depth": 1, "tower_init": "he", "p6_input": "p5", "normalize": "batch",
        "candidates": 3000,
    }  # fmt: skip
    description = {
        "format": 1,
        "detector": detector,
        "aligners": [{"type": "not_installed"}],
        "aligners_at_inference": False,
        "num_targets": 2,
        "classes": [{"id": 3, "name": "disc"}, {"id": 7, "name": "square"}],
        "image_size": [64, 96],
        "preprocessing": "rgb_fit_and_pad",
    }
    weights = load_file(model_file)
    assert {
        "detector.backbone.layer4.1.bn2.running_var",
        "detector.fpn.extra_blocks.p7.bias",
    } < weights.keys()
    assert {
        "detector.class_tower.conv.0.0.weight",
        "detector.box_tower.output.bias",
    } < weights.keys()
    save_file(weights, tmp_path / "stored", {"dafw": json.dumps(description)})
    assert np.array_equal(
        dafw.load(tmp_path / "stored")(IMAGE).boxes, dafw.load(model_file)(IMAGE).boxes
    )
