"""`dafw run`: what it writes, what it reuses, and what it may never depend on."""

import json
import random
import shutil

import pytest
from samples import edit_json, same_weights, write_image, write_text
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import dafw
from dafw.data.boxes import Boxes
from dafw_plugins.selftrain.specs import ThresholdScheduleSpec

SELF_TRAINING = {"type": "threshold_schedule", "thresholds": [0.01], "steps": 2}
MODEL = "aligned/seed0/model.safetensors"


def uncached(file, **options):
    stages = dafw.run(file, dry_run=True, **options).stages
    return [stage["kind"] for stage in stages if not stage["cached"]]


def test_a_run_learns_and_leaves_its_results(trained):
    rows = json.loads((trained / "out/results.json").read_text())
    assert [(r["variant"], r["seed"], r["domain"]) for r in rows] == [
        ("aligned", 0, d) for d in ("sim", "dusk", "fog")
    ]
    assert all(row["ap50"] > 0.6 and row["ap50"] > row["ap"] > 0 for row in rows)
    for row in rows:
        found = trained / f"out/aligned/seed0/predictions/{row['domain']}.json"
        assert dafw.eval(truth=trained / row["domain"], predictions=found)["ap"] == pytest.approx(
            row["ap"]
        )
    labels = dafw.eval(
        truth=trained / "fog/train.json",
        predictions=trained / "out/aligned/seed0/pseudo_labels/round1_fog.json",
    )
    assert labels["ap50"] > 0.5


def test_tensorboard_has_losses_lambda_accuracy_counts_and_pictures(trained):
    folder = trained / "out/tensorboard/aligned/seed0"
    summary, training = (EventAccumulator(str(f)).Reload() for f in (folder, folder / "train"))
    assert {"loss/sim/class", "grl/p3_lambda", "grl/p3_accuracy/chance"} <= set(
        training.Tags()["scalars"]
    )
    assert training.Scalars("grl/p3_lambda")[-1].value == 0.5
    assert summary.Scalars("pseudo_labels/fog/disc")[0].value > 0
    assert summary.Images("score/fog")[0].encoded_image_string.startswith(b"\xff\xd8")


def test_the_resolved_config_is_the_same_experiment(trained, monkeypatch):
    monkeypatch.setenv("DAFW_CACHE", str(trained / "cache"))
    assert uncached(trained / "out/aligned/seed0/config.yaml") == []


def test_target_labels_present_absent_or_scrambled_give_the_same_weights(
    experiment, tmp_path, monkeypatch
):
    def run(name, **settings):
        monkeypatch.setenv("DAFW_CACHE", str(tmp_path / f"cache-{name}"))
        settings |= {"pseudo_labeler": SELF_TRAINING, "detector.score_threshold": 0.01}
        outcome = dafw.run(experiment, only=["aligned"], set=settings, out=name)
        assert all(
            stage.images_with_boxes
            for stage in outcome.record.trials[0].stages
            if stage.kind == "label"
        )
        return outcome.out / MODEL

    def scramble(coco):
        random.Random(0).shuffle(coco["images"])
        for annotation in coco["annotations"]:
            annotation |= {"bbox": [1, 2, 30, 40], "category_id": 7}

    present = run("present")
    for file in experiment.parent.glob("[df]*/*.json"):
        edit_json(file, scramble)
    scrambled = run("scrambled")
    for file in experiment.parent.glob("[df]*/*.json"):
        file.unlink()
    folders = [
        {"name": name, "train": experiment.parent / name / "train"} for name in ("dusk", "fog")
    ]
    absent = run("absent", **{"data.targets": folders})
    assert same_weights(present, scrambled) and same_weights(present, absent)


def test_the_cache_follows_content_and_settings_but_not_names(experiment, tmp_path):
    rows = dafw.run(experiment).rows
    assert uncached(experiment) == []
    assert dafw.run(experiment).rows == rows

    moved = shutil.copytree(experiment.parent, tmp_path / "moved") / experiment.name
    assert uncached(moved, set=["data.targets.0.name=evening", "runtime.workers=3"]) == []
    assert uncached(moved, set=["aligners.0.weight=0.1"]).count("train") == 1
    assert uncached(moved, set=["seeds=[1]"]).count("train") == 2

    edit_json(moved.parent / "fog/test.json", lambda coco: coco["annotations"].pop())
    assert uncached(moved) == ["score", "score"]
    write_image(moved.parent / "fog/train/0.png", (96, 64))
    assert uncached(moved).count("train") == 1
    edit_json(moved.parent / "sim/train.json", lambda coco: coco["annotations"].pop())
    assert uncached(moved).count("train") == 2


def test_a_round_without_pseudo_labels_says_so(experiment, caplog):
    outcome = dafw.run(
        experiment, only=["aligned"], set={"pseudo_labeler": SELF_TRAINING | {"thresholds": [0.99]}}
    )
    assert (
        "round 1, dusk: there is no pseudo-label" in caplog.text
        and "best score was 0." in caplog.text
    )
    assert "fog: there is no pseudo-label" in (outcome.out / "report.html").read_text()


def test_the_threshold_schedule_selects_and_ignores():
    found = Boxes.of([0, 0, 0], [[0, 0, 5, 5]] * 3, [0, 0, 0], score=[0.8, 0.6, 0.2])
    rounds = ThresholdScheduleSpec(thresholds=(0.5, 0.8)).rounds()
    assert [spec.build().select(found).crowd.tolist() for spec in rounds] == [
        [False, False],
        [False, True],
    ]
    assert (
        len(ThresholdScheduleSpec(thresholds=(0.8,), ignore_above=None).build().select(found)) == 1
    )


def test_a_round_restarts_or_continues(experiment):
    def model(name, **settings):
        out = dafw.run(experiment, only=["source_only"], set=settings, out=name).out
        return out / "source_only/seed0/model.safetensors"

    frozen = SELF_TRAINING | {"lr_factor": 1e-60}  # the round's start shows in its end
    first = model("first")
    assert same_weights(first, model("continued", pseudo_labeler=frozen))
    restarted = model("restarted", pseudo_labeler=frozen | {"restart": True})
    assert same_weights(restarted, model("initial", **{"train.lr": 1e-60}))
    assert not same_weights(restarted, first)


def test_whole_batches_of_background_train(experiment):
    edit_json(
        experiment.parent / "sim/train.json",
        lambda coco: coco.update(annotations=coco["annotations"][:2]),
    )
    outcome = dafw.run(
        experiment, only=["source_only"], set={"train.source_batch": 1, "train.steps": 4}
    )
    curves = outcome.record.trials[0].stages[0].curves
    assert [value > 0 for _, value in curves["loss/sim/box"]].count(False) == 3
    assert all(0 < value < 10 for _, value in curves["loss/sim/class"])


def test_unknown_classes_in_a_test_set_stop_the_run_before_training(experiment, cache):
    edit_json(
        experiment.parent / "fog/test.json", lambda coco: coco["categories"][0].update(name="Box")
    )
    with pytest.raises(
        dafw.UserError, match=r"Box, disc, but the training labels have disc, square"
    ):
        dafw.run(experiment)
    assert not list(cache.glob("*/train-*"))
    assert uncached(experiment, set=["data.classes={box: square}"])


def test_training_can_start_from_an_earlier_model(experiment, model_file):
    settings = {"detector.weights": model_file, "detector.width": 32, "train.lr": 1e-9}
    assert dafw.run(experiment, only=["source_only"], set=settings).rows[0]["ap50"] > 0.6
    other = dafw.run(
        experiment, only=["source_only"], set=settings | {"data.classes": {"disc": None}}
    )
    assert dafw.load(other.out / "source_only/seed0/model.safetensors").classes == ["square"]
    with pytest.raises(dafw.UserError, match="do not fit the network"):
        dafw.run(experiment, set=settings | {"detector.width": 16})


def test_loader_threads_and_colour_jitter_change_no_weight(experiment, tmp_path, monkeypatch):
    for workers in (0, 2):
        monkeypatch.setenv("DAFW_CACHE", str(tmp_path / f"cache{workers}"))
        settings = {
            "runtime.workers": workers,
            "train.augment.colour": 0.4,
            "train.optimizer": "sgd",
        }
        dafw.run(experiment, only=["aligned"], set=settings, out=f"out{workers}")
    assert same_weights(f"out0/{MODEL}", f"out2/{MODEL}")


def test_a_search_names_its_best_and_marks_an_oracle_choice(experiment, model_file):
    settings = {"detector.weights": model_file, "detector.width": 32}
    search = {"space": {"train.lr": {"grid": [0.5, 1e-9]}}, "objective": "oracle"}
    outcome = dafw.run(experiment, only=["source_only"], set=settings | {"search": search})
    assert outcome.record.best.variant == "source_only,lr=1e-09"
    assert "oracle" in (outcome.out / "best.yaml").read_text().splitlines()[0]
    assert uncached(outcome.out / "best.yaml") == []


def test_files_of_others_in_the_output_folder_are_never_replaced(experiment, tmp_path, cache):
    mine = write_text(tmp_path / "out/report.html", "mine")
    with pytest.raises(dafw.UserError, match=r"did not write.*report\.html"):
        dafw.run(experiment, out=tmp_path / "out")
    assert not list(cache.glob("*/train-*"))
    mine = mine.rename(tmp_path / "out/notes.html")
    for _ in range(2):
        dafw.run(experiment, only=["source_only"], out=tmp_path / "out")
    assert mine.read_text() == "mine"
