import json

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from samples import TINY_VIT, cli, same_weights, scene, write_coco, write_video

import dafw
from dafw.config.experiment import load_experiment
from dafw.data.boxes import Boxes
from dafw.data.sets import Category, ImageSet, LabelledSet
from dafw.engine.blueprint import Blueprint
from dafw.verbs.adapt import sizing

QUICK = [
    "train.steps=3",
    "detector.weights=null",
    "detector.width=8",
    f"detector.backbone={TINY_VIT}",
]
SMALL = [*QUICK, "data.image_size=[64, 96]", "defaults.mosaic.size=64", "gap=false"]
QUICK += ["defaults.mosaic.size=64"]


def test_a_source_and_a_video_without_labels_give_a_model_and_a_report(tmp_path):
    write_coco(tmp_path / "sim")
    write_video(
        tmp_path / "door.mp4", [scene(np.random.default_rng(n), "grey")[0] for n in range(4)]
    )
    result = cli(
        "adapt",
        "--source",
        "sim",
        "--target",
        "door=door.mp4",
        "--out",
        "out",
        *(f"--set={text}" for text in QUICK),
    )
    assert result.returncode == 0, result.stderr
    assert "Image size: 128 high, 192 wide" in result.stderr and "Expected time" in result.stderr
    assert dafw.load("out/model.safetensors").classes == ["disc", "square"]
    assert json.loads((tmp_path / "out/results.json").read_text()) == []
    page = (tmp_path / "out/report.html").read_text()
    assert "Detections on cameras without labels" in page and "round 1, door" in page
    labels = json.loads((tmp_path / "out/adapted/seed0/pseudo_labels/final_door.json").read_text())
    assert len(labels["images"]) == 4
    again = dafw.run("out/experiment.yaml", dry_run=True)
    assert again.variants == ["source_only", "adapted"]
    assert all(stage["cached"] for stage in again.stages)


def test_every_domain_with_a_test_set_gets_rows(experiment):
    root = experiment.parent
    data = {"source": root / "sim", "targets": {"fog": root / "fog", "dusk": root / "dusk"}}
    tests = {"source": root / "sim", "fog": root / "fog"}
    outcome = dafw.adapt(**data, tests=tests, out="out", set=SMALL)
    assert [(row["variant"], row["domain"]) for row in outcome.rows] == [
        (variant, domain) for variant in ("source_only", "adapted") for domain in tests
    ]
    planned = dafw.adapt(
        **data, out="out", set=[*SMALL, "translator={type: cyclegan}"], dry_run=True
    )
    assert [s["trials"] for s in planned.stages if s["kind"] == "translate"] == [["adapted/seed0"]]
    with pytest.raises(dafw.UserError, match="Did you mean 'fog'"):
        dafw.adapt(**data, tests={"fgo": root / "fog"}, out="out")


@pytest.fixture
def data(experiment):
    root = experiment.parent
    return {"source": root / "sim", "targets": {"fog": root / "fog"}, "out": "out"}


def recipes():
    return load_experiment("out/experiment.yaml").variants


@pytest.mark.parametrize(("scouted", "large"), [(25, True), (5, False), (None, False)])
def test_only_large_objects_in_every_domain_go_without_mosaics(scouted, large, data, monkeypatch):
    monkeypatch.setattr("dafw.verbs.adapt.picking.scout", lambda *given: [scouted])
    monkeypatch.setattr("dafw.verbs.adapt.verb.expected_seconds", lambda *given: 0)
    outcome = dafw.adapt(**data, set=[*QUICK, "data.image_size=[256, 384]"], dry_run=True)
    assert any(stage["kind"] == "label" for stage in outcome.stages) != large


def test_the_budget_of_a_gpu_trains_the_backbone(data, tmp_path):
    tiny = {"type": "vit", "name": TINY_VIT, "learning_blocks": 1}
    changes = [*SMALL, f"detector.backbone={json.dumps(tiny)}", "train.source_batch=2"]
    dafw.adapt(**data, overlays=["scale/gpu"], set=changes)
    assert recipes()["adapted"].train.pool is None
    ours, baseline = (load_file(f"out/{name}/seed0/model.safetensors") for name in recipes())
    differ = {
        name.split(".")[4]
        for name in ours
        if ".blocks." in name and (ours[name] != baseline[name]).any()
    }
    assert differ == {"11"}


def test_the_overlays_of_adapt_plan_a_student_and_the_ablations(data):
    student = dafw.adapt(
        **data, overlays=["models/resnet18_student"], set=SMALL[:1] + SMALL[-3:], dry_run=True
    )
    trainings = {s["title"]: s["trials"] for s in student.stages if s["kind"] == "train"}
    assert trainings["teacher train"] == ["adapted/seed0", "teacher/seed0"]
    usual = dafw.adapt(**data, set=SMALL[:1] + SMALL[-3:], dry_run=True)
    assert {s["key"] for s in usual.stages if "adapted/seed0" in s["trials"]} <= {
        s["key"] for s in student.stages
    }
    assert len(load_experiment("adapt", ["models/leave_one_out"]).variants) == 6


def test_a_model_goes_on_without_its_source_and_is_its_own_baseline(data, model_file):
    test = {"fog": data.pop("source").parent / "fog"}
    outcome = dafw.adapt(
        **data, model=model_file, tests=test, set=["pseudo_labeler.steps=2", *SMALL[-2:]]
    )
    assert same_weights("out/source_only/seed0/model.safetensors", strip_aligners(model_file))
    assert not same_weights("out/model.safetensors", "out/source_only/seed0/model.safetensors")
    assert outcome.rows[0]["ap50"] > 0.5
    with pytest.raises(dafw.UserError, match="all its classes, disc, square"):
        dafw.adapt(**data, model=model_file, classes="disc")


def strip_aligners(file):
    save_file({k: v for k, v in load_file(file).items() if k.startswith("detector.")}, "bare")
    return "bare"


def test_a_teacher_and_class_names_are_enough(data, model_file):
    del data["source"]
    with pytest.raises(dafw.UserError, match=r"has no class ball.*disc, square"):
        dafw.adapt(**data, teacher=model_file, classes="ball")
    with pytest.raises(dafw.UserError, match="--classes"):
        dafw.adapt(**data, teacher=model_file)
    dafw.adapt(
        **data, teacher=model_file, classes="ball", set=[*SMALL, "data.classes={disc: ball}"]
    )
    assert dafw.load("out/model.safetensors").classes == ["ball"]


def test_labelled_frames_are_marked_join_last_and_may_not_be_test_images(data, experiment):
    fog = experiment.parent / "fog"
    first = dafw.adapt(**data, tests={"fog": fog}, set=SMALL)
    second = dafw.adapt(**data, tests={"fog": fog}, labels={"fog": fog / "train.json"}, set=SMALL)
    redone = [
        s["title"] for s in second.stages if not s["cached"] and s["kind"] in ("train", "label")
    ]
    assert redone == ["round 1"] and first.rows[0] == second.rows[0]
    assert second.rows[1]["labelled_cameras"] == {"fog": 4}
    assert Blueprint.read("out/model.safetensors").provenance.labelled_cameras == {"fog": 4}
    with pytest.raises(dafw.UserError, match="4 of its 4 test images"):
        dafw.adapt(**data, tests={"fog": fog}, labels={"fog": fog / "test.json"}, set=SMALL)


def test_sources_are_all_used_and_scored(data, experiment):
    dusk = experiment.parent / "dusk"
    data["source"] = [data["source"], dusk]
    rows = dafw.adapt(**data, tests={"source2": dusk}, set=SMALL).rows
    assert [(row["domain"], row["role"]) for row in rows] == [("source2", "source")] * 2


def images_of(size):
    return ImageSet(np.array(["a"]), np.array([size]), "", np.array(["a"]), [1])


def source_of(size, side):
    return LabelledSet(images_of(size), [Category(1, "a")], Boxes.of([0], [0, 0, side, side], [0]))


@pytest.mark.parametrize(
    ("size", "in_source", "in_camera", "device", "expected"),
    [
        ((1080, 1920), 20, None, "cpu", (512, 896)),
        ((1080, 1920), 20, None, "cuda", (736, 1280)),
        ((1920, 1080), 20, None, "cpu", (896, 512)),
        ((1080, 1920), 600, 600, "cpu", (160, 288)),
        ((1080, 1920), 600, 180, "cpu", (384, 672)),
        ((96, 128), 5, None, "cuda", (192, 256)),
    ],
)
def test_the_image_size_follows_the_objects_of_both_domains(
    size, in_source, in_camera, device, expected
):
    given = [source_of(size, in_source)], [images_of(size)], [in_camera]
    assert sizing.choose_image_size(*given, sizing.BUDGETS[device]) == expected


@pytest.mark.parametrize(("side", "expected"), [(400, None), (None, None), (50, 1.28)])
def test_tiles_are_picked_only_where_objects_would_vanish(side, expected):
    given = [source_of((720, 1280), 80)], [images_of((2160, 3840))], [side]
    assert sizing.choose_tile_scale(*given, (512, 896)) == expected
