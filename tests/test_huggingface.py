"""Hugging Face detectors, as tiny networks with random weights."""

import json

import numpy as np
import pytest
import torch
import transformers
from samples import edit_json, scene, write_text

import dafw
from dafw import testing
from dafw.engine.blueprint import Blueprint
from dafw.engine.model import Model
from dafw.nn import Batch

LABELS = {0: "N/A", 1: "Square", 2: "cat", 3: "ball"}
LAYER = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
SMALL = {"d_model": 32, "decoder_ffn_dim": 16, "encoder_ffn_dim": 16, "num_queries": 6}


def resnet(*stages):
    sizes = {"embedding_size": 8, "hidden_sizes": [8, 8, 8, 8], "depths": [1, 1, 1, 1]}
    return transformers.ResNetConfig(**sizes, layer_type="basic", out_indices=list(stages))


def detr():
    config = transformers.DetrConfig(
        backbone_config=resnet(4), encoder_layers=1, decoder_layers=1, id2label=LABELS, **SMALL
    )
    processor = transformers.DetrImageProcessor(size={"shortest_edge": 64, "longest_edge": 96})
    return transformers.DetrForObjectDetection(config), processor


def rt_detr():
    widths = {
        "encoder_hidden_dim": 32,
        "encoder_in_channels": [8] * 3,
        "decoder_in_channels": [32] * 3,
    }
    config = transformers.RTDetrConfig(
        backbone_config=resnet(2, 3, 4), decoder_layers=1, id2label=LABELS, **SMALL, **widths
    )
    processor = transformers.RTDetrImageProcessor(size={"height": 64, "width": 96})
    return transformers.RTDetrForObjectDetection(config), processor


def saved(make, folder):
    torch.manual_seed(0)
    network, *processors = make()
    for part in (network, *processors):
        part.save_pretrained(folder)
    return network.eval(), *processors


@pytest.mark.parametrize("make", [detr, rt_detr])
def test_boxes_and_scores_are_the_librarys(make, tmp_path):
    network, processor = saved(make, tmp_path / "net")
    image = scene(np.random.default_rng(0))[0]
    with torch.no_grad():
        theirs = network(**processor(images=image, return_tensors="pt"))
        model = Model.load(f"hf:{tmp_path / 'net'}", ["ball", "square", "dog"])
        pixels = torch.tensor(np.array(image)).permute(2, 0, 1)[None] / 255
        boxes, scores = model.open(Batch(pixels, torch.tensor([[64, 96]]))).candidates()
    chances = theirs.logits.softmax(2) if make is detr else theirs.logits.sigmoid()
    centre, sides = theirs.pred_boxes.split(2, dim=2)
    corners = torch.cat([centre - sides / 2, centre + sides / 2], dim=2).clamp(0, 1)
    assert model.classes == ["ball", "Square"]
    torch.testing.assert_close(scores, chances[..., [3, 1]], atol=1e-4, rtol=0)
    torch.testing.assert_close(boxes, corners * torch.tensor([96, 64] * 2), atol=0.01, rtol=0)
    testing.check(Blueprint.read(f"hf:{tmp_path / 'net'}").detector)


def test_an_adapted_model_stands_alone_and_goes_back_to_the_library(experiment, tmp_path):
    before, _ = saved(detr, tmp_path / "net")
    fog = experiment.parent / "fog"
    settings = {
        "data.classes": {"ball": "disc"},
        "pseudo_labeler.steps": 2,
        "defaults.mosaic.size": 64,
    }
    given = {"targets": {"fog": fog}, "tests": {"fog": fog}, "classes": "disc,square"}
    dafw.adapt(**given, model="hf:net", out="out", set=settings)
    (tmp_path / "net").rename("gone")
    assert str(tmp_path).encode() not in (tmp_path / "out/model.safetensors").read_bytes()
    dafw.export("out/model.safetensors", out="back", format="hf")
    after = transformers.AutoModelForObjectDetection.from_pretrained("back")
    assert after.config.id2label[3] == "disc"
    assert not after.class_labels_classifier.bias.equal(before.class_labels_classifier.bias)


def tokenizer():
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", ".", "a", "photo", "of", "red", "square", "disc"]
    return transformers.BertTokenizer(vocab={word: number for number, word in enumerate(words)})


def owl():
    config = transformers.Owlv2Config(
        text_config=LAYER | {"vocab_size": 11},
        vision_config=LAYER | {"image_size": 64, "patch_size": 16},
        projection_dim=16,
    )
    processor = transformers.Owlv2ImageProcessor(size={"height": 64, "width": 64})
    return transformers.Owlv2ForObjectDetection(config), processor, tokenizer()


def grounding_dino():
    config = transformers.GroundingDinoConfig(
        backbone_config=resnet(2, 3, 4),
        text_config=LAYER | {"model_type": "bert", "vocab_size": 11},
        encoder_layers=1,
        decoder_layers=2,
        **SMALL,
    )
    processor = transformers.GroundingDinoImageProcessor(
        size={"shortest_edge": 128, "longest_edge": 192}
    )
    return transformers.GroundingDinoForObjectDetection(config), processor, tokenizer()


@pytest.mark.parametrize(("make", "outputs"), [(owl, ()), (grounding_dino, ((1, 2), (4,)))])
def test_an_open_vocabulary_teacher_takes_the_names_as_prompts(make, outputs, tmp_path):
    saved(make, tmp_path / "net")
    model = Model.load("hf:net", ["red square", "disc"])
    assert model.blueprint.detector.outputs == outputs
    assert {8, 9, 10} <= {token for prompt in model.blueprint.detector.prompts for token in prompt}
    with torch.no_grad():
        boxes, scores = model.open(testing.example_batch()).candidates()
    assert scores.shape == (*boxes.shape[:2], 2) and scores.isfinite().all()
    with pytest.raises(dafw.UserError, match="--classes"):
        dafw.load("hf:net")


def test_no_code_or_pickle_from_a_model_is_run(tmp_path, monkeypatch):
    saved(detr, net := tmp_path / "net")
    edit_json(net / "config.json", lambda c: c.update(_attn_implementation="some/kernel"))
    assert "some/kernel" not in Blueprint.read("hf:net").detector.network
    (net / "model.safetensors").rename(net / "pytorch_model.bin")
    with pytest.raises(dafw.UserError, match="no pickles"):
        dafw.load("hf:net")
    write_text(net / "config.json", json.dumps({"model_type": "mine", "auto_map": {"a": "b.C"}}))
    with pytest.raises(dafw.UserError, match="needs code"):
        dafw.load("hf:net")
    with pytest.raises(dafw.UserError, match="neither a folder nor"):
        dafw.load("hf:no such/name/at all")
    monkeypatch.setattr("dafw_plugins.detectors.huggingface.specs.find_spec", lambda name: None)
    with pytest.raises(dafw.UserError, match=r"dafw\[huggingface\]"):
        dafw.load("hf:net")
