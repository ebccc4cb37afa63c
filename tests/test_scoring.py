import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from samples import write_image, write_json, write_voc

import dafw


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
    write_image(tmp_path / "voc/a.jpg")
    write_voc(tmp_path / "voc/a.xml", [("car", 0, 0, 10, 10, 0), ("car", 20, 20, 30, 30, 1)])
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
    assert evaluate(coco, found) == perfect | {"classes": {"bus": perfect, "Car": perfect}}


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
