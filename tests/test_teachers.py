"""Pseudo-labelers, teachers, views and the label-free score."""

import numpy as np
import pytest
import torch
from samples import same_weights

import dafw
from dafw.metrics.agreement import calibrated, consistency, merge_views
from dafw.nn import Boxes, Loop
from dafw.testing import example_batch
from dafw_plugins.detectors.specs import FasterRcnnSpec, RetinaNetSpec
from dafw_plugins.selftrain.specs import AutoThresholdSpec, ExpansionSpec, MeanTeacherSpec
from dafw_plugins.translators.specs import ColourStatisticsSpec, FourierSpec

BOX = [0, 0, 10, 10]


def found(scores, labels=None, images=None):
    rows = np.arange(len(scores))
    boxes = np.add(BOX, 20 * rows[:, None])
    return Boxes.of(rows if images is None else images, boxes, labels or 0 * rows, score=scores)


@pytest.mark.parametrize("timidity", [1, 0.3])
def test_thresholds_follow_each_class_however_timid_the_model(timidity):
    scores = np.array([0.9] * 10 + [0.05] * 20 + [0.45] * 4) * timidity
    labels = AutoThresholdSpec().build().select(found(scores, [0] * 30 + [1] * 4))
    counts = np.bincount(labels.label[~labels.crowd])
    assert counts[0] == 10 and counts[1] >= 2 and len(labels) == 14


def test_a_box_inside_or_around_a_better_one_of_its_class_is_no_label():
    boxes = [[0, 0, 40, 20], [2, 2, 15, 20], [0, 0, 99, 20], [50, 0, 90, 20], [2, 2, 15, 20]]
    detections = Boxes.of([0] * 5, boxes, [0, 0, 0, 0, 1], score=[0.9, 0.88, 0.86, 0.84, 0.8])
    labels = AutoThresholdSpec().build().select(detections)
    assert labels.crowd.tolist() == [False, True, True, False, False]


def test_a_camera_that_seldom_sees_an_object_gets_no_labels_from_noise():
    noise = np.random.default_rng(0).uniform(0, 0.045, 200).tolist()
    select = AutoThresholdSpec().build().select
    assert select(found([0.8, 0.7, *noise])).image.tolist() == [0, 1]
    assert not len(select(found(noise)))


def test_expansion_wants_a_high_score_and_a_margin_over_other_classes():
    scores, images = [0.6, 0.59, 0.6, 0.59, 0.2, 0.5], [0, 0, 1, 1, 2, 3]
    labels = ExpansionSpec().build().select(found(scores, [0, 0, 0, 1, 0, 2], images))
    assert labels.image.tolist() == [0, 0, 3] and labels.crowd.tolist() == [False, True, False]


def test_views_average_what_they_share_and_discount_the_rest():
    first = Boxes.of([0, 0], [BOX, [50, 50, 60, 60]], [0, 0], score=[0.6, 0.8])
    second = Boxes.of([0], [[0, 0, 10, 14]], [0], score=[0.2])
    merged = merge_views([first, second])
    assert merged.xyxy.tolist() == [[50, 50, 60, 60], [0, 0, 10, 11]]
    assert merged.score == pytest.approx([0.4, 0.4])
    assert consistency(found([1, 1]), found([1, 1])) == 1
    assert consistency(found([1, 1]), found([1, 1], [1, 1])) == 0
    assert consistency(first[:0], second[:0]) == 0


@pytest.mark.parametrize("seed", range(3))
def test_calibration_undoes_a_views_tightness_and_keeps_what_only_it_found(seed):
    rng = np.random.default_rng(seed)
    corners, sides = rng.uniform(0, 100, (20, 2)), np.tile(rng.uniform(10, 60, (20, 2)), 2)
    tight = np.hstack([corners, corners + sides[:, :2]])
    loose = tight + sides * [-0.02, -0.1, 0.04, 0.05]
    zoomed = Boxes.of(range(20), tight, [0] * 20, score=rng.uniform(0.5, 1, 20))
    plain = Boxes.of(range(15), [*tight[:3], *loose[3:15]], [0] * 15, score=0.8)
    np.testing.assert_allclose(calibrated(zoomed, plain).xyxy, loose)
    assert calibrated(zoomed, plain[:0]) is zoomed


def test_the_magnifier_labels_and_trains_on_a_sample_that_fits_its_round(experiment):
    settings = {"pseudo_labeler": {"type": "magnifier", "steps": 3}, "train.target_batch": 2}
    outcome = dafw.run(experiment, only=["source_only"], set=settings, out="out")
    stages = outcome.record.trials[0].stages
    assert [stage.images for stage in stages if stage.kind == "label"] == [3, 3]
    assert (
        dafw.check(
            "out/source_only/seed0/pseudo_labels/round1_fog.json",
            images=experiment.parent / "fog/train",
        )["images"]
        == 3
    )


def test_the_teacher_is_the_students_moving_average():
    student = RetinaNetSpec(weights=None, width=8).build(3, 0)
    labeler = MeanTeacherSpec(momentum=0.9).build(student, 10)
    bias = student.box_tower.output.bias
    bias.data += 1
    for _ in range(3):
        labeler.update(student)
    labeler.finish(student)
    torch.testing.assert_close(bias.data, torch.full_like(bias, 1 - 0.9**3))


@pytest.mark.parametrize("spec", [RetinaNetSpec, FasterRcnnSpec])
def test_distilling_an_equal_teacher_gives_no_gradient(spec):
    detector, batch = spec(weights=None, width=8).build(3, 0), example_batch()
    teacher = MeanTeacherSpec().build(detector, 1).teacher.open(batch._replace(targets=None))
    losses = detector.open(batch).distil(teacher)
    sum(loss for name, loss in losses.items() if "box" not in name).backward()
    assert max(p.grad.abs().max() for p in detector.parameters() if p.grad is not None) < 1e-5
    assert losses["box"] < 1e-5


@pytest.mark.parametrize("name", ["adaptive_teacher", "aldi"])
@pytest.mark.parametrize("detector", ["retinanet", "faster_rcnn"])
def test_mean_teachers_run_with_both_detectors(name, detector, experiment):
    settings = {
        "detector.type": detector,
        "pseudo_labeler.threshold": 0.01,
        "pseudo_labeler.burn_in": 1,
    }
    outcome = dafw.run(name, overlays=[experiment], only=[name], set=settings | {"gap": False})
    curves = [stage.curves for stage in outcome.record.trials[0].stages if stage.curves]
    assert "loss/fog/class" in curves[2] and "loss/fog/class" not in curves[1]
    assert "labels_per_image/dusk" in curves[2]


def test_an_interrupted_mean_teacher_resumes_exactly(experiment, tmp_path, monkeypatch):
    settings = {
        "pseudo_labeler": {"type": "mean_teacher", "steps": 8},
        "runtime.checkpoint_seconds": 0,
    }
    dafw.run(experiment, only=["source_only"], set=settings, out="whole")
    monkeypatch.setenv("DAFW_CACHE", str(tmp_path / "other"))
    record = Loop.record

    def interrupt(loop, values):
        if loop.step == 5:
            raise KeyboardInterrupt
        record(loop, values)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Loop, "record", interrupt)
        dafw.run(experiment, only=["source_only"], set=settings, out="broken")
    dafw.run(experiment, only=["source_only"], set=settings, out="broken")
    assert same_weights(
        *(f"{out}/source_only/seed0/model.safetensors" for out in ("whole", "broken"))
    )


def test_a_model_and_its_predictions_teach_alike(experiment, model_file):
    for name in ("dusk", "fog"):
        dafw.predict(model_file, experiment.parent / name / "train", out=f"{name}.json")
    teachers = {"model": model_file, "predictions": {"dusk": "dusk.json", "fog": "fog.json"}}
    counts = []
    for kind, teacher in teachers.items():
        settings = {"teacher": {kind: teacher}, "pseudo_labeler": {"type": "auto_threshold"}}
        stages = dafw.run(experiment, only=["source_only"], set=settings).record.trials[0].stages
        assert [stage.title for stage in stages if stage.kind == "train"] == ["round 1"]
        counts.append([stage.counts for stage in stages if stage.kind == "label"])
    assert counts[0] == counts[1] and min(counts[0][1].values()) >= 3


def test_mirrored_and_enlarged_views_find_the_same_objects(experiment, model_file):
    labeler = {
        "type": "threshold_schedule",
        "thresholds": [0.2],
        "views": [{}, {"flip": True}, {"zoom": 1.2}],
    }
    outcome = dafw.run(
        experiment,
        only=["source_only"],
        set={"teacher.model": model_file, "pseudo_labeler": labeler},
    )
    labels = outcome.out / "source_only/seed0/pseudo_labels/round1_dusk.json"
    assert dafw.eval(truth=experiment.parent / "dusk/train.json", predictions=labels)["ap50"] > 0.7


def test_a_variant_teaches_and_is_trained_once(experiment):
    student = {"teacher": {"variant": "aligned"}, "pseudo_labeler": {"type": "auto_threshold"}}
    stages = dafw.run(experiment, set={"variants.student": student}, dry_run=True).stages
    assert [s["trials"] for s in stages if s["kind"] == "train"][1] == [
        "aligned/seed0",
        "student/seed0",
    ]
    with pytest.raises(dafw.UserError, match="its own teacher"):
        dafw.run(experiment, set={"variants.aligned": student}, dry_run=True)


def test_the_label_free_score_keeps_the_model_that_a_round_ruined(experiment, model_file):
    settings = {
        "detector": {"weights": model_file, "width": 32},
        "train.lr": 1e-6,
        "pseudo_labeler": {"type": "auto_threshold", "lr_factor": 1e5, "steps": 3},
        "label_free": True,
    }
    last, chosen = (
        dafw.run(experiment, only=["source_only"], set=settings | {"checkpoint": rule})
        for rule in ("last", "label_free")
    )
    assert chosen.record.trials[0].label_free > last.record.trials[0].label_free
    assert chosen.rows[1]["ap50"] > last.rows[1]["ap50"] + 0.3


@pytest.mark.parametrize("spec", [FourierSpec, ColourStatisticsSpec])
def test_a_training_free_translator_takes_the_targets_colour_and_keeps_the_shapes(spec, tmp_path):
    torch.manual_seed(0)
    source = 0.5 + 0.2 * torch.rand(3, 48, 64)
    target = torch.tensor([0.2, 0.3, 0.7])[:, None, None] + 0.2 * torch.rand(3, 40, 40)
    translator = spec().build()
    translator.fit([source], [[target]], Loop(tmp_path, 0))
    result = translator.translate(source[None])[0]
    torch.testing.assert_close(result.mean((1, 2)), target.mean((1, 2)), atol=0.02, rtol=0)
    assert np.corrcoef(result[1].flatten(), source[1].flatten())[0, 1] > 0.9
