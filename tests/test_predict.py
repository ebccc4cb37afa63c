"""`dafw predict`: its files, and the pictures that it draws."""

import json
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from samples import edit_json, scene, write_coco, write_text, write_video
from test_video import record
from typer.testing import CliRunner

import dafw
from dafw.cli import app
from dafw.engine.model import Model
from dafw.engine.predictor import Predictor
from dafw.reporting import lettering

IMAGE, _ = scene(np.random.default_rng(1))
TIMES = [0, 0.05, 0.1, 0.6, 1.1]


def lines(file):
    return [json.loads(line) for line in Path(file).read_text().splitlines()]


def test_predictions_keep_the_users_ids_and_score_with_eval(model_file, tmp_path):
    truth = write_coco(tmp_path / "set", "test")
    write_text(truth, truth.read_text().replace('id": 7,', 'id": 0,'))
    coco = dafw.predict(model_file, truth, out="found.json", threshold=0.1, draw="drawn")
    assert coco["categories"] == [{"id": 3, "name": "disc"}, {"id": 0, "name": "square"}]
    assert [(image["id"], image["file_name"]) for image in coco["images"]] == [
        (10 + n, f"{n}.png") for n in range(4)
    ]
    assert min(annotation["score"] for annotation in coco["annotations"]) >= 0.1
    assert Image.open("drawn/0.png.jpg").size == (96, 64)
    dafw.predict(model_file, tmp_path / "set/test", out="by_folder.json", threshold=0.1)
    first, second = (
        dafw.eval(truth=truth, predictions=file) for file in ("found.json", "by_folder.json")
    )
    assert first == second and first["ap50"] > 0.6


def test_predict_on_a_video_draws_a_video(model_file, tmp_path):
    clip = write_video(tmp_path / "clip.mp4", [IMAGE.rotate(-90, expand=True)] * 6, rotation=90)
    coco = dafw.predict(model_file, clip, stride=2, draw="drawn")
    assert [(image["width"], image["height"]) for image in coco["images"]] == [(96, 64)] * 3
    assert {annotation["image_id"] for annotation in coco["annotations"]} == {1, 2, 3}
    with av.open("drawn/clip.mp4") as container:
        assert [frame.width for frame in container.decode(video=0)] == [96] * 3


def test_outputs_never_replace_the_users_files(model_file, tmp_path):
    truth = write_coco(tmp_path / "set")
    IMAGE.save(tmp_path / "set/train/photo.jpg")
    with pytest.raises(dafw.UserError, match="will not replace"):
        dafw.predict(model_file, truth, out=truth)
    with pytest.raises(dafw.UserError, match="will not replace"):
        dafw.predict(model_file, tmp_path / "set/train", draw=tmp_path / "set/train")


def test_every_format_holds_the_same_detections_and_times(model_file, tmp_path):
    clip = record(tmp_path / "door.mp4", [IMAGE] * 5, times=TIMES)
    coco = dafw.predict(model_file, clip, out="a.json", threshold=0.1, draw="drawn")
    assert json.loads(Path("a.json").read_text()) == coco
    assert [box["id"] - 1 for box in coco["annotations"]] == list(range(len(coco["annotations"])))
    for options in (["--out", "a.jsonl"], ["--format", "yolo"]):
        arguments = ["predict", str(model_file), "door.mp4", "--threshold", "0.1", *options]
        assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    assert lines("a.jsonl") == lines("predictions/predictions.jsonl")
    with av.open("drawn/door.mp4") as container:
        assert [frame.time for frame in container.decode(video=0)] == pytest.approx(TIMES)

    names = Path("predictions/classes.txt").read_text().split()
    for image, line, time in zip(coco["images"], lines("a.jsonl"), TIMES, strict=True):
        boxes = [box["bbox"] for box in coco["annotations"] if box["image_id"] == image["id"]]
        assert image["time"] == line["time"] == time
        assert [box["bbox"] for box in line["detections"]] == boxes != []
        rows = np.loadtxt(f"predictions/labels/door.mp4/{line['frame']:07d}.txt", ndmin=2)
        corners = np.hstack([rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 3:]]) * [96, 64, 96, 64]
        np.testing.assert_allclose(corners, boxes, atol=0.02)
        assert [names[int(n)] for n in rows[:, 0]] == [box["name"] for box in line["detections"]]


def test_a_yolo_folder_is_one_result_in_the_datas_own_order_of_classes(model_file, tmp_path):
    dafw.predict(model_file, write_coco(tmp_path / "a", images=3), out="yolo", format="yolo")
    assert Path("yolo/classes.txt").read_text() == "square\ndisc\n"
    Path("b").mkdir()
    for name in ("x.jpg", "x.png"):
        IMAGE.save(f"b/{name}")
    dafw.predict(model_file, "b", out="yolo", format="yolo")
    assert sorted(file.name for file in Path("yolo/labels").iterdir()) == ["x.png.txt", "x.txt"]


@pytest.mark.parametrize(
    ("format", "file"), [("coco", "out"), ("jsonl", "out"), ("yolo", "out/labels/a.txt")]
)
def test_an_output_is_replaced_unless_it_was_changed(format, file, model_file):
    IMAGE.save("a.png")
    for threshold in (0.2, 0.1):
        dafw.predict(model_file, "a.png", out="out", format=format, threshold=threshold)
    corrected = write_text(Path(file), Path(file).read_text() + " ").read_text()
    with pytest.raises(dafw.UserError, match="changed since"):
        dafw.predict(model_file, "a.png", out="out", format=format)
    assert Path(file).read_text() == corrected


def test_the_file_is_whole_while_the_run_goes_on_and_after_it_is_stopped(model_file, monkeypatch):
    monkeypatch.setattr("dafw.verbs.predict.frames.MAX_HELD_FRAMES", 1)
    monkeypatch.setattr("dafw.verbs.predict.writers.SAVE_SECONDS", 100)
    search, seen = Predictor.in_pixels, []

    def watched(predictor, images):
        seen.append(Path("a.json").exists() and json.loads(Path("a.json").read_text()))
        if len(seen) == 4:
            raise KeyboardInterrupt
        return search(predictor, images)

    monkeypatch.setattr(Predictor, "in_pixels", watched)
    with pytest.raises(KeyboardInterrupt):
        dafw.predict(model_file, write_video(Path("a.mp4"), [IMAGE] * 6), out="a.json")
    last = json.loads(Path("a.json").read_text())
    assert (len(seen[1]["images"]), len(last["images"])) == (1, 3) and last["info"]["unfinished"]


def test_auto_is_the_threshold_that_the_model_records(model_file):
    IMAGE.save("a.png")
    model = Model.load(model_file)
    for name, threshold in (("with", 0.2), ("without", None)):
        model.blueprint = model.blueprint.model_copy(update={"threshold": threshold})
        model.save(Path(name))
    found = dafw.predict("with", "a.png", threshold="auto")
    assert found == dafw.predict("with", "a.png", threshold=0.2) != dafw.predict("with", "a.png")
    for threshold, message in (("auto", "no working threshold"), ("50", "from 0 to 1")):
        with pytest.raises(dafw.UserError, match=message):
            dafw.predict("without", "a.png", threshold=threshold)


def test_a_root_category_named_like_a_class_does_not_lend_its_id(model_file, tmp_path):
    truth = write_coco(tmp_path / "set", images=1)
    edit_json(truth, lambda coco: coco["categories"].insert(0, {"id": 0, "name": "disc"}))
    assert {"id": 3, "name": "disc"} in dafw.predict(model_file, truth)["categories"]


def test_a_folder_of_videos_and_stills_needs_no_cache(model_file, cache):
    cache.write_text("not a folder")
    for name in ("a.mp4", "a.mkv"):
        write_video(Path("data", name), [IMAGE] * 2)
    IMAGE.save("data/b.png")
    IMAGE.save("data/c.tif", save_all=True, append_images=[IMAGE])
    images = dafw.predict(model_file, "data", draw="drawn")["images"]
    assert [image["id"] for image in images] == list(range(images[0]["id"], images[0]["id"] + 7))
    assert [image.get("time") for image in images] == [None, 0, 0.1, 0, 0.1, None, None]
    drawn = {"a.mkv.mp4", "a.mp4.mp4", "b.png.jpg", "c.tif"}
    assert {file.name for file in Path("drawn").glob("[!.]*")} == drawn


def test_outputs_inside_the_data_are_not_read_back(model_file):
    Path("data").mkdir()
    IMAGE.save("data/a.png")
    first, second = (
        dafw.predict(model_file, "data", out="data/found.json", draw="data/drawn") for _ in "12"
    )
    assert first == second and len(second["images"]) == 1


@pytest.mark.parametrize("name", ["गाड़ी", "รถยนต์", "машина", "汽车"])
def test_no_letter_of_a_caption_is_drawn_as_an_empty_box(name):
    line, font = lettering.lettering(name, 24)
    empty = bytes(font.getmask("\uffff"))
    assert line == name or (name == "汽车" and line == "QiChe")
    assert all(bytes(font.getmask(c)) != empty for c in line)
