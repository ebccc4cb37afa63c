import json
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from samples import write_image, write_json, write_voc

import dafw
from dafw.data.boxes import Boxes
from dafw.data.sets import Category, ImageSet, LabelledSet
from dafw.metrics import scoring, thresholds
from dafw.metrics.matching import match


def truth(boxes=((0, 0, 10, 10), (20, 20, 10, 10))):
    return {
        "info": {},
        "images": [{"id": 1, "file_name": "a.jpg", "width": 900, "height": 900}],
        "categories": [{"id": 1, "name": "car"}],
        "annotations": [
            {
                "id": n,
                "image_id": 1,
                "category_id": 1,
                "bbox": list(b),
                "area": b[2] * b[3],
                "iscrowd": 0,
            }
            for n, b in enumerate(boxes, start=1)
        ],
    }


def detection(box, score=0.9, image=1, category=1):
    return {"image_id": image, "category_id": category, "bbox": list(box), "score": score}


def copy_of(coco):
    return [detection(a["bbox"], 0.9, a["image_id"], a["category_id"]) for a in coco["annotations"]]


@pytest.fixture
def evaluate(tmp_path):
    def run(coco, found, **options):
        files = (
            write_json(tmp_path / "truth.json", coco),
            write_json(tmp_path / "found.json", found),
        )
        return dafw.eval(truth=files[0], predictions=files[1], **options)

    return run


@pytest.mark.parametrize("seed", range(5))
def test_random_sets_score_as_in_stock_pycocotools(seed, evaluate, tmp_path):
    rng = np.random.default_rng(seed)
    coco = truth(rng.integers(5, 200, (60, 4)).tolist())
    coco["images"] = [
        {"id": i, "file_name": f"{i}.jpg", "width": 900, "height": 900} for i in range(1, 7)
    ]
    coco["categories"] = [{"id": i, "name": name} for i, name in enumerate("cab", start=1)]
    for item in coco["annotations"]:
        image, category, crowd = rng.integers((1, 1, 0), (6, 4, 8)).tolist()
        item |= {"image_id": image, "category_id": category, "iscrowd": int(crowd == 0)}
    found = [
        item | {"bbox": (item["bbox"] + rng.uniform(0, 25, 4)).tolist(), "score": rng.random()}
        for item in copy_of(coco) * 2 + [detection((1, 1, 9, 9), image=6)]
    ]
    scores = evaluate(coco, found)
    stock = COCO(tmp_path / "truth.json")
    evaluation = COCOeval(stock, stock.loadRes(found), "bbox")
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    assert [scores["ap"], scores["ap50"]] == pytest.approx(evaluation.stats[:2], abs=1e-6)
    assert 0 < scores["ap"] < scores["ap50"] < 1


def test_no_detections_score_zero(evaluate):
    assert evaluate(truth(), [])["ap50"] == 0
    assert evaluate(truth(), truth(()))["ap"] == 0


@pytest.mark.parametrize("ids", [(0, 1), (5, 5)])
def test_annotation_ids_do_not_matter(ids, evaluate):
    coco = truth()
    for item, number in zip(coco["annotations"], ids):
        item["id"] = number
    assert evaluate(coco, copy_of(coco))["ap"] == 1
    assert evaluate(coco, coco)["ap"] == 1


def test_string_ids_and_missing_fields_score_as_a_clean_file(evaluate):
    found = [detection((0, 0, 10, 8)), detection((50, 50, 5, 5), 0.95)]
    bare = {
        "images": [{"id": "frame-a", "file_name": "a.jpg"}],
        "categories": [{"id": "1", "name": "car"}],
        "annotations": [
            {"image_id": "frame-a", "category_id": 1, "bbox": a["bbox"]}
            for a in truth()["annotations"]
        ],
    }
    assert evaluate(bare, [f | {"image_id": "frame-a"} for f in found]) == evaluate(truth(), found)


def test_300_objects_in_an_image_can_all_be_found(evaluate):
    coco = truth([(20 * (n % 20), 20 * (n // 20), 10, 10) for n in range(300)])
    assert evaluate(coco, copy_of(coco))["ap"] == 1


def test_a_crowd_is_neither_a_miss_nor_a_false_alarm(evaluate):
    coco = truth([(0, 0, 10, 10), (100, 100, 200, 200)])
    coco["annotations"][1]["iscrowd"] = 1
    assert evaluate(coco, [detection((0, 0, 10, 10))])["ap"] == 1
    assert evaluate(coco, [detection((0, 0, 10, 10)), detection((150, 150, 9, 9), 0.99)])["ap"] == 1


def test_a_difficult_voc_object_is_neither(tmp_path):
    write_image(tmp_path / "voc/a.jpg", (900, 900))
    objects = [("car", 0, 0, 10, 10, 0), ("car", 20, 20, 30, 30, 1)]
    write_voc(tmp_path / "voc/a.xml", objects, (900, 900))
    for boxes in ([(0, 0, 10, 10)], [(20, 20, 10, 10), (0, 0, 10, 10)]):
        file = write_json(tmp_path / "found.json", truth(boxes))
        assert dafw.eval(truth=tmp_path / "voc", predictions=file)["ap"] == 1


def test_classes_match_by_name_and_an_unused_one_does_not_count(evaluate):
    coco, found = truth(), truth()
    coco["categories"] = [
        {"id": 9, "name": "vehicles"},
        {"id": 1, "name": "Car"},
        {"id": 0, "name": "bus"},
    ]
    coco["annotations"][1]["category_id"] = 0
    found["categories"] = [{"id": 1, "name": "bus"}, {"id": 4, "name": "car"}]
    found["annotations"][0]["category_id"] = 4
    perfect = {"ap50": 1, "ap": 1}
    scores = evaluate(coco, found)
    assert scores["ap"] == 1 and scores["classes"] == {"bus": perfect, "Car": perfect}


def test_other_class_names_are_listed_and_can_be_merged(evaluate):
    coco, found = truth(), truth()
    coco["categories"] = [{"id": 1, "name": "Car"}, {"id": 2, "name": "Truck"}]
    coco["annotations"][1]["category_id"] = 2
    found["categories"] = [{"id": 1, "name": "vehicle"}]
    with pytest.raises(dafw.UserError, match=r"vehicle.*Car, Truck"):
        evaluate(coco, found)
    assert evaluate(coco, found, classes={"car": "vehicle", "truck": "vehicle"})["ap"] == 1


def test_images_match_by_file_name_whatever_their_ids(evaluate):
    found = json.loads(json.dumps(truth()).replace('"image_id": 1', '"image_id": 8'))
    found["images"] = [{"id": 8, "file_name": "images\\a.jpg"}]
    assert evaluate(truth(), found)["ap"] == 1


def test_detections_on_unknown_images_are_refused(evaluate):
    with pytest.raises(dafw.UserError, match="unknown image ids: 77"):
        evaluate(truth(), [detection((0, 0, 5, 5), image=77)])
    with pytest.raises(dafw.UserError, match="other images"):
        evaluate(truth(), truth() | {"images": [{"id": 1, "file_name": "b.jpg"}]})


@pytest.mark.parametrize("method", ["coco", "voc07"])
def test_a_box_inside_a_difficult_object_is_excused_only_by_its_iou(method, tmp_path):
    write_image(tmp_path / "voc/a.jpg", (900, 900))
    objects = [("car", 0, 0, 50, 50, 0), ("car", 100, 100, 400, 400, 1)]
    write_voc(tmp_path / "voc/a.xml", objects, (900, 900))

    def ap50(*boxes):
        file = write_json(tmp_path / "found.json", truth([*boxes, (0, 0, 50, 50)]))
        return dafw.eval(truth=tmp_path / "voc", predictions=file, ap_method=method)["ap50"]

    assert ap50((100, 100, 300, 290), (110, 100, 290, 300)) == 1
    assert ap50((200, 200, 50, 50)) == 0.5


def test_voc07_reads_precision_at_eleven_recalls_and_matches_as_vocs_kit(evaluate):
    coco = truth([(100 * n, 0, 50, 50) for n in range(4)])
    ranked = [(0, 0, 50, 50), (0, 500, 9, 9), (100, 0, 50, 50)]
    found = [detection(box, 0.9 - n / 10) for n, box in enumerate(ranked)]
    # Precision is 1 up to a recall of 0.25, and 2/3 up to 0.5.
    assert evaluate(coco, found, ap_method="voc07")["ap50"] == pytest.approx(5 / 11, abs=1e-6)
    assert evaluate(coco, found)["ap50"] == pytest.approx((26 + 25 * 2 / 3) / 101, abs=1e-6)

    pair = truth([(0, 0, 100, 100), (10, 0, 100, 100)])
    twice = [detection((0, 0, 100, 100)), detection((1, 0, 100, 100), 0.8)]
    assert evaluate(pair, twice)["ap50"] == 1  # COCO gives the second box the other object
    assert evaluate(pair, twice, ap_method="voc07")["ap50"] == pytest.approx(6 / 11, abs=1e-6)


def test_the_best_threshold_never_splits_equal_scores(evaluate):
    coco = truth([(100 * n, 0, 50, 50) for n in range(4)])
    found = [detection((100 * n, 0, 50, 50), score) for n, score in enumerate((0.9, 0.7, 0.2))]
    found += [detection((0, 100 * n, 9, 9), s) for n, s in enumerate((0.8, 0.2, 0.2, 0.2), 1)]
    scores = evaluate(coco, found)
    assert [scores[name] for name in ("threshold", "precision", "recall", "f1")] == pytest.approx(
        [0.7, 2 / 3, 1 / 2, 4 / 7], abs=1e-6
    )
    assert evaluate(coco, [])["threshold"] is None


def random_set(seed, images=8):
    rng = np.random.default_rng(seed)
    corners, names = rng.uniform(0, 300, (50, 2)), np.arange(images).astype(str)
    xyxy = np.hstack([corners, corners + rng.uniform(10, 150, (50, 1))])
    image, label = np.sort(rng.integers(images, size=50)), rng.integers(3, size=50)
    boxes = Boxes.of(image, xyxy, label, rng.random(50) < 0.1)
    found = Boxes.join([boxes] * 3)
    found = replace(found, xyxy=found.xyxy + rng.uniform(0, 20, (150, 1)), score=rng.random(150))
    pictures = ImageSet(names, np.full((images, 2), 500), "", names, range(images))
    return LabelledSet(pictures, [Category(n, "abc"[n]) for n in range(3)], boxes), found


@pytest.mark.parametrize("seed", range(4))
def test_weighted_images_score_as_pycocotools_scores_their_copies(seed):
    data, found = random_set(seed)
    drawn = np.random.default_rng(seed).integers(8, size=8)

    def copies(boxes):
        parts = [boxes[boxes.image == image] for image in drawn]
        return Boxes.join([replace(b, image=b.image * 0 + n) for n, b in enumerate(parts)])

    weights = np.bincount(drawn, minlength=8)[None].astype(float)
    ours = np.nanmean(scoring.class_aps(match(data, found), "coco", np.arange(8), weights))
    theirs = scoring.score(replace(data, boxes=copies(data.boxes)), copies(found))["ap50"]
    assert ours == pytest.approx(theirs, abs=1e-6)
    assert scoring.ap50(data, found) == scoring.score(data, found)["ap50"]


def test_sizes_and_confusions():
    data, _ = random_set(0)
    small, large, other = [0, 0, 20, 20], [100, 100, 300, 300], [0, 300, 20, 320]
    data = replace(data, boxes=Boxes.of([0] * 3, [small, large, other], [0, 0, 1]))
    found = Boxes.of([0, 0, 1], [large, small, small], [0, 1, 2])
    assert scoring.ap50_by_size(data, found) == {"small": 0, "large": 1}
    assert thresholds.confusions(match(data, found)) == {(0, 1): 1, (1, None): 1, (None, 2): 1}


def named(name, **changes):
    coco = truth()
    coco["images"][0] |= {"file_name": name, **changes}
    return coco


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (named("door.mp4/0000012.jpg"), named("gate.mp4/0000012.jpg")),
        (named("door/images/7.jpg"), named("gate\\images\\7.jpg")),
        (named("7.jpg"), named("7.jpg", width=640, height=480)),
    ],
)
def test_another_cameras_predictions_are_refused(ours, theirs, evaluate):
    with pytest.raises(dafw.UserError, match="another camera"):
        evaluate(ours, theirs)


def test_the_same_footage_matches_from_any_folder(evaluate):
    for name in ("7.jpg", "footage/Door.mp4/7.jpg", "door/frames/7.jpg"):
        assert evaluate(named("door/7.jpg"), named(name))["ap"] == 1


def test_boxes_that_meet_no_object_raise_the_question(evaluate, caplog):
    assert evaluate(truth(), truth([(500, 500, 9, 9)]))["ap50"] == 0
    assert "another camera" in caplog.text


def test_a_class_rule_must_match_on_one_side(evaluate):
    found = truth() | {"categories": [{"id": 1, "name": "auto"}]}
    assert evaluate(truth(), found, classes={"Auto": "car"})["ap"] == 1
    with pytest.raises(dafw.UserError, match=r"'cra' matches no class\. Did you mean 'car'"):
        evaluate(truth(), truth(), classes={"cra": "vehicle"})
