import json

import numpy as np
import pytest
from samples import TINY_VIT, cli, scene, write_coco, write_video

import dafw
from dafw.config.experiment import load_experiment
from dafw.data.boxes import Boxes
from dafw.data.sets import ImageSet, LabelledSet
from dafw.verbs.adapt import sizing

QUICK = [
    "train.steps=3",
    "detector.weights=null",
    "detector.width=8",
    f"detector.backbone={TINY_VIT}",
]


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
        *(f"--set={text}" for text in [*QUICK, "pseudo_labeler.type=auto_threshold"]),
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
    outcome = dafw.adapt(**data, tests=tests, out="out", set=QUICK)
    assert [(row["variant"], row["domain"]) for row in outcome.rows] == [
        (variant, domain) for variant in ("source_only", "adapted") for domain in tests
    ]
    planned = dafw.adapt(
        **data, out="out", set=[*QUICK, "translator={type: cyclegan}"], dry_run=True
    )
    assert [s["trials"] for s in planned.stages if s["kind"] == "translate"] == [["adapted/seed0"]]
    with pytest.raises(dafw.UserError, match="Did you mean 'fog'"):
        dafw.adapt(**data, tests={"fgo": root / "fog"}, out="out")


@pytest.mark.parametrize(("size", "rounds"), [("[64, 96]", 1), ("[384, 576]", 0)])
def test_small_objects_get_a_magnified_round_and_large_ones_get_zoom(size, rounds, experiment):
    data = {"source": experiment.parent / "sim", "targets": {"fog": experiment.parent / "fog"}}
    outcome = dafw.adapt(**data, out="out", set=[*QUICK, f"data.image_size={size}", "gap=false"])
    assert sum(stage["kind"] == "label" for stage in outcome.stages) == rounds
    for recipe in load_experiment("out/experiment.yaml").variants.values():
        assert (recipe.train.augment.zoom == (1, 1)) == bool(rounds)


def test_the_overlays_of_adapt_plan_a_student_and_the_ablations(experiment):
    data = {"source": experiment.parent / "sim", "targets": {"fog": experiment.parent / "fog"}}
    student = dafw.adapt(
        **data,
        overlays=["models/resnet18_student"],
        set=["train.source_batch=1"],
        out="out",
        dry_run=True,
    )
    trainings = {s["title"]: s["trials"] for s in student.stages if s["kind"] == "train"}
    assert (
        trainings["teacher train"] == ["adapted/seed0", "teacher/seed0"] and "round 1" in trainings
    )
    assert len(load_experiment("adapt", ["models/leave_one_out"]).variants) == 9


@pytest.mark.parametrize(
    ("size", "object_side", "device", "expected"),
    [
        ((1080, 1920), 20, "cpu", (352, 640)),
        ((1080, 1920), 20, "cuda", (736, 1280)),
        ((1920, 1080), 20, "cpu", (640, 352)),
        ((1080, 1920), 600, "cpu", (160, 288)),
        ((96, 128), 5, "cuda", (192, 256)),
    ],
)
def test_the_image_size_follows_the_objects_and_the_device(size, object_side, device, expected):
    images = ImageSet(np.array(["a"]), np.array([size]), "", np.array(["a"]), [1])
    source = LabelledSet(images, [], Boxes.of([0], [0, 0, object_side, object_side], [0]))
    assert sizing.choose_image_size(source, [images], sizing.BUDGETS[device]) == expected
