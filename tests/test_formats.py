"""Annotations as tools really write them."""

import numpy as np
import pytest
from samples import edit_json, write_coco, write_image, write_json, write_text, write_voc

import dafw
from dafw.config.data import DataRef
from dafw.data.loading import load_images, load_labelled


def load(path, classes=None, **ref):
    return load_labelled(DataRef(path=path, **ref), "train", classes or {})


def objects(data):
    """(image's file name, class, x1, y1, x2, y2) for each box."""
    rows = zip(data.boxes.image, data.boxes.label, data.boxes.xyxy.round(2).tolist())
    return [
        (data.images.paths[i].rpartition("/")[2], data.classes[c].name, *box) for i, c, box in rows
    ]


def one_box_coco(path, name, bbox=(4, 5, 10, 12)):
    annotation = {"id": 0, "image_id": 0, "category_id": 0, "bbox": list(bbox)}
    images, categories = [{"id": 0, "file_name": name}], [{"id": 0, "name": "car"}]
    return write_json(
        path, {"images": images, "categories": categories, "annotations": [annotation]}
    )


@pytest.mark.parametrize(
    ("annotations", "name", "image"),
    [
        ("train.json", "a.jpg", "a.jpg"),
        ("train.json", "a.jpg", "train/a.jpg"),
        ("train.json", "day\\a.jpg", "train/day/a.jpg"),
        ("train.json", "images/a.jpg", "a.jpg"),
        ("train.json", "images/a.jpg", "images/a.jpg"),
        ("train.json", "C:\\export\\a.jpg", "images/a.jpg"),
        ("annotations/all.json", "a.jpg", "images/a.jpg"),
        ("annotations/instances_train.json", "a.jpg", "images/train/a.jpg"),
        ("annotations/instances_train2017.json", "a.jpg", "train2017/a.jpg"),
        ("train/_annotations.coco.json", "a.jpg", "train/a.jpg"),
    ],
)
def test_coco_images_are_found(annotations, name, image, tmp_path):
    root = tmp_path / "set"
    write_image(root / image)
    for path in (one_box_coco(root / annotations, name), root):
        assert objects(load(path)) == [("a.jpg", "car", 4, 5, 14, 17)]


def test_coco_images_elsewhere_are_named_in_the_config(tmp_path):
    write_image(tmp_path / "far/away/a.jpg")
    file = one_box_coco(tmp_path / "set/labels/train.json", "a.jpg")
    with pytest.raises(dafw.UserError, match=r"Looked in .*set/images.*images: FOLDER"):
        load(file)
    assert len(load(file, images=tmp_path / "far/away").images) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c["images"].append(c["images"][0] | {"id": 99}), r"more than once: .*0\.png"),
        (lambda c: c["images"][1].update(id=10), "image ids are each used more than once: 10"),
        (lambda c: c["annotations"][0].update(image_id=404), "image ids that it lacks: 404"),
        (lambda c: c["annotations"][0].update(category_id=9), "category ids that it lacks: 9"),
        (lambda c: c["annotations"][2].pop("bbox"), "annotation 3 has no 'bbox'"),
        (lambda c: c["annotations"][0].update(bbox=[1, 2]), r"not \[x, y, width, height\]"),
        (
            lambda c: c["images"][0].update(width=192, height=128),
            r"declares 192×128 .*0\.png.* 96×64",
        ),
        (lambda c: c.update(annotations=[]), "has no labelled objects.*looked there"),
        (lambda c: c.update(images=7), "not a COCO data set"),
    ],
)
def test_faults_in_coco_are_named(change, message, tmp_path):
    with pytest.raises(dafw.UserError, match=message):
        load(edit_json(write_coco(tmp_path), change))


def test_bad_boxes_are_repaired_counted_and_reported(tmp_path):
    def spoil(coco):
        coco["annotations"][0]["bbox"] = [5, 5, 10, 0]
        coco["annotations"][1]["bbox"] = [80, -4, 30, 20]

    file = edit_json(write_coco(tmp_path), spoil)
    assert objects(load(file))[0] == ("0.png", "disc", 80, 0, 96, 16)
    found = dafw.check(file)
    assert found["boxes"] == 7
    assert [(p["severity"], p["message"]) for p in found["problems"]] == [
        ("warning", "1 box dropped for having no area."),
        ("warning", "1 box clipped to the image."),
    ]


def test_corners_in_place_of_sizes_stop_the_run(tmp_path):
    def as_corners(coco):
        for item in coco["annotations"]:
            item["bbox"] = [50, 30, 80, 60]

    with pytest.raises(dafw.UserError, match="Are corners given where sizes belong"):
        load(edit_json(write_coco(tmp_path), as_corners))


def test_classes_are_renamed_merged_and_dropped(tmp_path):
    write_image(tmp_path / "set/a.jpg")
    write_voc(tmp_path / "set/a.xml", [(n, 1, 1, 9, 9) for n in ("Car", "car", "Truck", "dog")])
    assert load(tmp_path / "set").counts() == {"Car": 2, "dog": 1, "Truck": 1}
    merged = load(tmp_path / "set", {"car": "vehicle", "truck": "vehicle", "dog": None})
    assert merged.counts() == {"vehicle": 3}
    assert load(tmp_path / "set", {"truck": "car", "*": None}).counts() == {"car": 3}


def test_voc_as_tools_write_it(tmp_path):
    root = tmp_path / "voc"
    for name in ("day/a.JPG", "night/a.png", "b.jpg", "renamed.jpg"):
        write_image(root / "JPEGImages" / name)
    write_voc(root / "Annotations/day/a.xml", [("car", 1.5, 2.25, 9, 9)], None, "C:\\x\\a.png")
    write_voc(root / "Annotations/night/a.xml", [("bus", 3, 4, 20, 21)], (0, 0))
    write_voc(root / "Annotations/b.xml", [])
    write_voc(root / "Annotations/other.xml", [("bus", 0, 0, 5, 5, 1)], filename="renamed.jpg")
    for path in (root, root / "Annotations"):
        data = load(path)
        assert objects(data) == [
            ("a.JPG", "car", 1.5, 2.25, 9, 9),
            ("a.png", "bus", 3, 4, 20, 21),
            ("renamed.jpg", "bus", 0, 0, 5, 5),
        ]
        assert data.boxes.crowd.tolist() == [False, False, True]
        assert len(data.images) == 4 and not data.unlabelled.any()


def test_a_voc_image_without_xml_is_unlabelled_and_not_background(tmp_path):
    write_image(tmp_path / "set/a.jpg"), write_image(tmp_path / "set/b.jpg")
    write_voc(tmp_path / "set/a.xml", [("car", 1, 1, 9, 9)])
    assert load(tmp_path / "set").unlabelled.tolist() == [False, True]


def test_overlapping_voc_splits_count_once(tmp_path):
    for name in "ab":
        write_image(tmp_path / f"set/JPEGImages/{name}.jpg")
        write_image(tmp_path / f"set/SegmentationClass/{name}.png")
        write_voc(tmp_path / f"set/Annotations/{name}.xml", [("car", 1, 1, 9, 9)])
    for split, names in (("train", "a"), ("val", "b"), ("trainval", "a\r\nb\r\n")):
        write_text(tmp_path / f"set/ImageSets/Main/{split}.txt", names)
    found = dafw.check(tmp_path / "set")
    assert (found["images"], found["boxes"], found["problems"]) == (2, 2, [])
    assert {name: split["images"] for name, split in found["splits"].items()} == {
        "train": 1,
        "val": 1,
        "trainval": 2,
    }


def test_xml_entities_are_refused(tmp_path):
    write_image(tmp_path / "set/a.jpg")
    write_text(
        tmp_path / "set/a.xml", '<!DOCTYPE a [<!ENTITY x "xx">]><annotation>&x;</annotation>'
    )
    with pytest.raises(dafw.UserError, match=r"a\.xml: defines XML entities"):
        load(tmp_path / "set")


def write_yolo(root, rows):
    write_text(root / "data.yaml", "train: ../train/images\nval: ../valid/images\nnames: [no, bus]")
    write_image(root / "train/images/a.jpg"), write_image(root / "train/images/empty.jpg")
    write_text(root / "train/labels/a.txt", rows)
    return root


def test_yolo_as_tools_write_it(tmp_path):
    rows = "0 .5 .5 .5 .2\r\n0 .5 .5 .5 .2\r\n\r\n1 0.1 0.1 0.5 0.1 0.3 0.9\n1 0.9 0.5 0.21 1.002"
    root = write_yolo(tmp_path / "set", rows)
    write_image(tmp_path / "train/images/of_another_set.jpg")
    for path in (root, root / "data.yaml", root / "train", root / "train/images"):
        data = load(path)
        assert objects(data) == [
            ("a.jpg", "no", 10, 12, 30, 18),
            ("a.jpg", "bus", 4, 3, 20, 27),
            ("a.jpg", "bus", 31.8, 0, 40, 30),
        ]
        assert len(data.images) == 2 and not data.unlabelled.any()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0 20 15 10 6", "look like pixels"),
        ("2 .5 .5 .1 .1", "class 2 is not among"),
        ("0 0,5 0,5 0,1 0,1", "expected"),
    ],
)
def test_a_wrong_yolo_row_is_refused_with_file_and_line(row, message, tmp_path):
    with pytest.raises(dafw.UserError, match=rf"a\.txt, line 2: .*{message}"):
        load(write_yolo(tmp_path / "set", f"0 .5 .5 .5 .5\n{row}"))


@pytest.mark.parametrize("layout", ["darknet", "labelimg"])
def test_yolo_labels_beside_their_images(layout, tmp_path):
    root = tmp_path / "set"
    write_image(root / "obj/a.jpg")
    write_text(root / "obj/a.txt", "1 .5 .5 .5 .2")
    if layout == "darknet":
        write_text(root / "obj.data", "classes = 2\ntrain = data/train.txt\nnames = data/obj.names")
        write_text(root / "train.txt", "data/obj/a.jpg\n")
    write_text(root / ("obj.names" if layout == "darknet" else "classes.txt"), "car\nbig bus\n")
    assert objects(load(root)) == [("a.jpg", "big bus", 10, 12, 30, 18)]


def test_solo_reads_boxes_and_skips_its_masks(tmp_path):
    folder = tmp_path / "solo/sequence.0"
    write_image(folder / "step0.camera.png"), write_image(folder / "step0.camera.semantic.png")
    box = {"labelId": 5, "labelName": "Crate", "origin": [4, 5], "dimension": [10, 12]}
    annotations = [
        {"@type": "solo.Keypoints"},
        {"@type": "solo.BoundingBox2DAnnotation", "values": [box]},
    ]
    capture = {"@type": "solo.RGBCamera", "filename": "step0.camera.png", "dimension": [40.0, 30.0]}
    write_json(
        folder / "step0.frame_data.json", {"captures": [capture | {"annotations": annotations}]}
    )
    assert objects(load(tmp_path / "solo")) == [("step0.camera.png", "Crate", 4, 5, 14, 17)]
    assert len(load_images(DataRef(path=tmp_path / "solo"), "train")) == 1


def test_a_target_folder_gives_its_training_images_with_or_without_labels(tmp_path):
    files = [
        write_coco(tmp_path / "camera", split, count)
        for split, count in (("train", 3), ("test", 2))
    ]
    seen = []
    for file in (None, *files):
        if file:
            file.unlink()
        seen.append(load_images(DataRef(path=tmp_path / "camera"), "train").paths)
    assert len(seen[0]) == 3 and all(np.array_equal(seen[0], paths) for paths in seen)


def test_a_source_without_labels_says_where_it_looked(tmp_path):
    write_image(tmp_path / "set/a.jpg")
    with pytest.raises(dafw.UserError, match=r"set: has no labelled objects.*COCO.*VOC.*YOLO"):
        load(tmp_path / "set")


def test_check_covers_all_splits_lists_every_problem_and_draws(tmp_path):
    for split in ("train", "test"):
        write_coco(tmp_path / "set", split)
        (tmp_path / "set" / split / "1.png").write_bytes(b"not an image")
    (tmp_path / "set/test/2.png").unlink()
    found = dafw.check(tmp_path / "set", draw=tmp_path / "drawn")
    assert (found["images"], found["classes"]) == (8, {"disc": 8, "square": 8})
    files = [problem["file"].rpartition("set/")[2] for problem in found["problems"]]
    assert files == ["test/1.png", "test/2.png", "train/1.png"]
    assert len(list((tmp_path / "drawn").glob("*.jpg"))) == 5
