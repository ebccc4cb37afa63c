"""Splits, folders and file names: each file is used, or counted in a line that says why not."""

import os
import shutil
from pathlib import Path
from unicodedata import normalize

import layouts
import numpy as np
import pytest
from layouts import CLASSES, SCENE, found, load, paint, yolo_rows
from PIL import ExifTags, Image, ImageFilter
from samples import (
    edit_json,
    write_coco,
    write_image,
    write_json,
    write_text,
    write_video,
    write_voc,
)

import dafw
from dafw.config.data import DataRef
from dafw.data.classes import with_classes
from dafw.data.loading import given_classes, load_footage, load_images, load_labelled
from dafw.data.overlap import shared_images
from dafw.reporting.output import OutputFolder

ROOT = Path("set")
NAMES = f"names: {CLASSES}\n"


def splits(path=ROOT):
    return {name: part["images"] for name, part in dafw.check(path)["splits"].items()}


def lines(severity, path=ROOT, **options):
    problems = dafw.check(path, **options)["problems"]
    return "\n".join(f"{p['file']}: {p['message']}" for p in problems if p["severity"] == severity)


def footage(path=ROOT, purpose="train", **ref):
    return load_images(DataRef(path=path, **ref), purpose, warn=True)


@pytest.mark.parametrize(
    ("lists", "sizes"),
    [
        ({"Train.TXT": "0\n2", "TEST.txt": "1"}, {"Train": 2, "TEST": 1}),
        (
            {"training.txt": "JPEGImages\\0.png\n2.png", "Valid.txt": "1"},
            {"training": 2, "Valid": 1},
        ),
        (
            {"a_train.txt": "0.png 1", "b_train.txt": "0.png -1\n2.png 1", "a_val.txt": "1.png -1"},
            {"train": 2, "val": 1},
        ),
    ],
)
def test_voc_lists_in_any_spelling(lists, sizes):
    layouts.voc(ROOT)
    for name, text in lists.items():
        write_text(ROOT / "ImageSets/Main" / name, text)
    assert splits() == sizes and not lines("warning")
    assert (found(load(ROOT)), found(load(ROOT, "test"))) == (SCENE[::2], SCENE[1:2])


@pytest.mark.parametrize("entry", ["../test/images", "images/test", "/old/disk/night/images"])
def test_an_absent_split_is_named_and_never_replaced(entry):
    write_text(
        layouts.yolo(ROOT), f"train: images/train\nval: images/train\ntest: {entry}\n{NAMES}"
    )
    assert found(load(ROOT)) == SCENE and "the split test" in lines("warning")
    for read in (load, footage):
        with pytest.raises(dafw.UserError, match=r"the split test is .* absent"):
            read(ROOT, "test")


@pytest.mark.parametrize(
    ("image", "label", "files"),
    [
        ("images/{}.png", "labels/{}.TXT", {"data.yaml": f"Train: images\n{NAMES}"}),
        ("Images/{}.PNG", "Labels/{}.PNG.txt", {"a.yml": f"training: .\\images\n{NAMES}"}),
        (
            "images/a/{}.png",
            "labels/a/{}.txt",
            {"data.yaml": f"path: C:\\x\ntrain: images\\a\n{NAMES}"},
        ),
        ("images/train/{}.png", "labels/train/{}.txt", {"data.yaml": NAMES}),
        ("images/train/{}.png", "labels/train/{}.txt", {"data.yaml": "train: images/train\nnc: 2"}),
        ("images/train/{}.png", "labels/{}.txt", {"data.yaml": f"train: images/train\n{NAMES}"}),
        ("images/{}.png", "labels/{}.txt", {}),
        ("train_images/{}.png", "train_labels/{}.txt", {"classes.txt": "pallet\nbarrel"}),
        (
            "JPEGImages/{}.png",
            "labels/{}.txt",
            {
                "obj.data": "train = data\\train.txt\nnames = data\\obj.names\nbackup = labels",
                "obj.names": "pallet\nbarrel",
                "train.txt": "".join(f"D:\\yolo\\JPEGImages\\{n}.png\n" for n in range(3)),
            },
        ),
    ],
)
def test_yolo_in_any_spelling(image, label, files):
    root = ROOT / "export"
    for n, objects in enumerate(SCENE):
        paint(root / image.format(n))
        if objects:
            write_text(root / label.format(n), yolo_rows(objects))
    for name, text in files.items():
        write_text(root / name, text)
    for path in (ROOT, root, (root / image).parent):
        data = load(path)
        assert found(data) == SCENE and not data.unlabelled.any()
    assert not dafw.check(ROOT)["problems"]


def test_notes_among_yolo_labels_are_no_labels():
    layouts.yolo(ROOT)
    (ROOT / "labels/train/2.txt").unlink()
    write_text(ROOT / "labels/train/todo.txt", "Label the night shift.")
    assert not load(ROOT).unlabelled.any() and "1 file is not used" in lines("warning")


def test_a_label_without_its_image_is_named_and_given_to_no_other():
    write_text(layouts.yolo(ROOT), f"train: images/train\nval: images/val\n{NAMES}")
    paint(ROOT / "images/val/1.png").with_name("5.png").hardlink_to(ROOT / "images/train/1.png")
    (ROOT / "images/train/1.png").rename(ROOT / "images/train/other.png")
    report = dafw.check(ROOT)
    assert report["splits"]["val"]["boxes"] == 0
    assert "labels/train/1.txt. Are they meant for images/train/other.png?" in lines("warning")
    assert load(ROOT).unlabelled.tolist() == [False, False, True]


@pytest.mark.parametrize("write", [layouts.yolo, layouts.voc])
def test_two_images_with_one_stem_do_not_share_a_label_file(write):
    write(ROOT)
    twin = write_image(next(ROOT.rglob("0.png")).with_suffix(".jpg"))
    with pytest.raises(dafw.UserError, match=r"cannot tell which image .*0\.jpg, .*0\.png"):
        load(ROOT)
    label = next(file for file in ROOT.rglob("0.*") if file.suffix in (".txt", ".xml"))
    label.rename(label.with_stem("0.png"))
    assert found(load(ROOT)) == [[], *SCENE] and load(ROOT).images.paths[0].endswith(twin.name)


@pytest.mark.parametrize(
    "spelling",
    [
        normalize("NFD", "café 1"),
        "caf%C3%A9%201",
        "caf#U00e9 1",
        "cafÃ© 1",
        "caf├⌐ 1",
        "CAFÉ 1",
        "9b191bf4-café_1",
        os.fsdecode("café 1".encode("cp1252")),
    ],
    ids=ascii,
)
def test_a_name_that_was_escaped_or_encoded_finds_its_image(spelling):
    write_text(ROOT / f"yolo/{spelling}.txt", yolo_rows(SCENE[0]))
    paint(ROOT / "yolo/café 1.png"), paint(ROOT / "yolo/cafe 1.png")
    assert found(load(ROOT / "yolo")) == [[], SCENE[0]]
    layouts.coco(ROOT / "coco", SCENE[:1], f"{spelling}.png")
    (ROOT / "coco/images/0.png").rename(ROOT / "coco/images/café 1.png")
    assert found(load(ROOT / "coco")) == SCENE[:1]


def test_a_file_name_that_is_not_utf8():
    layouts.coco(ROOT, SCENE[:1], "café.png")
    (ROOT / "images/0.png").rename(ROOT / os.fsdecode(b"images/caf\xe9.png"))
    assert found(load(ROOT)) == SCENE[:1] and dafw.check(ROOT, draw="drawn")["problems"] == []
    assert footage(ROOT / "images").names.tolist() == ["café.png"]


def test_a_coco_file_takes_no_images_of_another():
    for split in ("train", "test", "day", "night"):
        write_coco(ROOT, split)
    for split in ("test", "night"):
        shutil.rmtree(ROOT / split)
        with pytest.raises(dafw.UserError, match="are missing"):
            load(ROOT / f"{split}.json")


@pytest.mark.parametrize("encoding", ["GBK", "Shift_JIS", "UTF-16", "EUC-KR", "Big5"])
def test_xml_in_the_encoding_that_it_declares(encoding):
    write_image(ROOT / "a.jpg")
    file = write_voc(ROOT / "a.xml", [("人", 1, 1, 9, 9)])
    file.write_text(f'<?xml version="1.0" encoding="{encoding}"?>{file.read_text()}', encoding)
    assert load(ROOT).counts() == {"人": 1}


def test_a_box_is_drawn_from_any_corner_but_sizes_are_no_corners():
    write_image(ROOT / "a.jpg")
    write_voc(ROOT / "a.xml", [("a", x, y, 13 - x, 16 - y) for x in (4, 9) for y in (5, 11)])
    assert load(ROOT).boxes.xyxy.tolist() == [[4, 5, 9, 11]] * 4
    write_voc(ROOT / "a.xml", [("a", x, 12, 8, 9) for x in (10, 20, 30)])
    with pytest.raises(dafw.UserError, match="Are corners given where sizes belong"):
        load(ROOT)
    flip = {"bbox": [32, 28, -24, -16]}
    edit_json(layouts.coco(Path("coco")), lambda coco: coco["annotations"][0].update(flip))
    assert found(load("coco")) == SCENE


@pytest.mark.parametrize("orientation", [2, 3, 4])
def test_a_half_turn_follows_what_a_quarter_turn_shows(orientation):
    for name, turn in (("a", orientation), ("b", 6)):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = turn
        Image.open(paint(ROOT / f"{name}.png", SCENE[1])).save(ROOT / f"{name}.png", exif=exif)
        write_voc(ROOT / f"{name}.xml", [("barrel", *SCENE[1][0][1:])], (64, 32))
    data = load(ROOT)
    for path, box in zip(data.images.paths, data.boxes.xyxy.tolist()):
        assert list(dafw.data.images.read_image(path).getbbox()) == box
    write_voc(ROOT / "b.xml", [("barrel", *SCENE[1][0][1:])], None)  # too wide for it upright
    assert load(ROOT).boxes.xyxy.tolist() == data.boxes.xyxy.tolist()
    (ROOT / "b.png").unlink(), (ROOT / "b.xml").unlink()
    assert "an EXIF tag turns 1 of the images" in lines("warning")


def test_classes_in_either_unicode_form_and_a_rule_that_matches_none():
    write_image(ROOT / "a.jpg")
    write_voc(ROOT / "a.xml", [(normalize(f, "café"), 1, 1, 9, 9) for f in ("NFD", "NFC")])
    assert load(ROOT).counts() == {"café": 2}
    rules = {normalize("NFD", "Café"): "bar", "cafe": None, "*": None}
    assert lines("warning", classes=rules).endswith("'cafe' matches no class. Did you mean 'café'?")


def test_an_unused_root_category_lends_no_id():
    root = {"id": 9, "name": "Pallet"}
    file = edit_json(layouts.coco(ROOT), lambda coco: coco["categories"].insert(0, root))
    assert {c.key: c.id for c in given_classes(DataRef(path=file))} == {"pallet": 0, "barrel": 1}


def test_difficult_objects_stay_apart_from_crowds_and_labels_change_the_digest():
    write_image(ROOT / "a.jpg")
    digests = set()
    for last in (("dog", 1, 1, 9, 9, 0), ("dog", 1, 1, 9, 8, 0), ("dog", 1, 1, 9, 9, 1)):
        write_voc(ROOT / "a.xml", [("cat", 2, 2, 7, 7), ("dog", 1, 1, 5, 5), last])
        digests.add((data := load(ROOT, classes={"cat": None})).digest)
    assert len(digests) == 3
    assert with_classes(data, load(ROOT).classes, ROOT).difficult.tolist() == [False, True]


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("_annotations.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\n", "TensorFlow CSV"),
        ("via.json", '{"a.jpg1": {"regions": [{"shape_attributes": {}}]}}', "VGG Image Annotator"),
        ("a.txt", "1 2 9 2 9 8 1 8 plane 0\n", "DOTA"),
        ("a.json", '{"objects": [{"bbox": [1, 2, 3, 4]}]}', "an unknown format"),
        ("boxes.txt", "a.jpg 1,2,30,40,0\n", "an unknown format"),
    ],
)
def test_labels_that_are_not_read_are_named_and_stop_no_camera(name, text, kind):
    write_image(ROOT / "a.jpg"), write_text(ROOT / name, text)
    assert f"labels in {kind}" in lines("error") and name in lines("error")
    with pytest.raises(dafw.UserError, match=f"labels in {kind}"):
        load(ROOT)
    assert len(footage()) == 1


def test_what_labels_leave_out_is_counted(caplog):
    layouts.coco(ROOT)
    paint(ROOT / "images/late.png"), write_text(ROOT / "clip.r3d", "raw")
    write_voc(ROOT / "images/0.xml", [("a", 1, 1, 9, 9)])
    load_labelled(DataRef(path=ROOT), "train", {}, warn=True)
    for name in ("images/late.png", "clip.r3d", "images/0.xml"):
        assert name in lines("warning") and name in caplog.text


def test_footage_beside_split_folders_is_used(caplog):
    for name in ("train/a.png", "monday/b.png", "c.png", "Test/d.png", "monday/val/e.png"):
        paint(ROOT / name)
    write_video(ROOT / "gate.mp4", [Image.new("RGB", (16, 16))] * 2)
    assert splits() == {"train": 5, "Test": 1, "val": 1} and len(footage()) == 5
    assert "2 files are not used (outside the split train)" in caplog.text
    assert footage(purpose="test").names.tolist() == ["d.png"]
    stills, videos = load_footage(DataRef(path=ROOT, split="train"))
    assert len(stills) == 3 and list(videos) == ["gate.mp4"]


@pytest.mark.parametrize("file", ["labels.json", "train.json", "test.json", "frames/_train.json"])
def test_footage_does_not_depend_on_which_frames_have_labels(file, caplog):
    for n in range(6):
        write_image(ROOT / f"frames/frame_{n}.png", colour=(n, 0, 0))
    bare = footage()
    images = [{"id": 50 + n, "file_name": f"frames/frame_{n}.png"} for n in (1, 4)]
    write_json(ROOT / file, {"images": images, "annotations": []})
    assert footage().digest == bare.digest and not caplog.text
    assert list(footage(purpose="test").ids) == [1, 51, 2, 3, 54, 4]
    assert len(footage(ROOT / file)) == 2 and "4 files are not used" in caplog.text
    write_text(ROOT / file, '{"images": [{"file_name": ')
    assert footage().digest == bare.digest


def test_footage_leaves_out_the_frames_of_a_test_list():
    for n in range(6):
        paint(ROOT / f"{n}.png")
    for split, n in (("train", 0), ("test", 5)):
        write_json(ROOT / f"{split}.json", {"images": [{"id": 1, "file_name": f"{n}.png"}]})
    assert (len(footage()), len(footage(split="train")), len(footage(split="test"))) == (5, 5, 1)


@pytest.mark.parametrize("folder", ["set", "set/drawn"])
def test_outputs_among_the_data_are_not_read(folder):
    layouts.voc(ROOT)
    OutputFolder(folder).copy("drawn.png", ROOT / "JPEGImages/0.png")
    listed = [{"id": 1, "file_name": "JPEGImages/0.png"}]
    write_json(
        ROOT / "found.json", {"info": {"description": "Model-labelled by dafw"}, "images": listed}
    )
    assert found(load(ROOT)) == SCENE and len(footage()) == 3
    assert "2 files are not used (written by dafw" in dafw.check(ROOT)["unused"][0]["message"]


def test_a_folder_that_may_not_be_read_is_not_taken_for_absent(monkeypatch):
    def locked(call, name):  # as permissions do not hold for root
        def guarded(path, *arguments, **options):
            if name in str(path):
                raise PermissionError(13, "Permission denied")
            return call(path, *arguments, **options)

        return guarded

    layouts.yolo(ROOT)
    monkeypatch.setattr(os, "scandir", locked(os.scandir, "labels/train"))
    monkeypatch.setattr(os, "stat", locked(os.stat, "locked/"))
    described = write_text(Path("other/data.yaml"), f"train: locked/train\n{NAMES}")
    listed = write_json(Path("other/locked.json"), {"images": [{"id": 1, "file_name": "a.png"}]})
    for path in (ROOT, ROOT / "data.yaml", "locked/set", described, listed):
        with pytest.raises(dafw.UserError, match="may not be read"):
            load(path)


def street(seed, car=None, noise=0):
    """A fixed camera's view: its sensor's noise differs with `noise`, and a small car moves."""
    pixels = np.random.default_rng(seed).integers(0, 255, (6, 8, 3), np.uint8)
    image = Image.fromarray(pixels).resize((160, 120)).filter(ImageFilter.SMOOTH)
    if car is not None:
        image.paste("black", (car, 50, car + 4, 53))
    grain = np.random.default_rng(noise).normal(0, 2, (120, 160, 3))
    return Image.fromarray((np.asarray(image) + grain).clip(0, 255).astype(np.uint8))


def test_shared_pictures_are_found_under_any_name_and_neighbouring_frames_are_not():
    first, second = (Path(name) for name in "ab")
    first.mkdir(), second.mkdir()
    for n in range(8):
        street(0, 10 * n, n).save(first / f"{n}.{'jpg' if n % 2 else 'png'}", quality=90)
    shutil.copy(first / "0.png", second / "copy.png")
    Image.open(first / "1.jpg").save(second / "decoded.bmp")
    Image.open(first / "2.png").save(second / "compressed.jpg", quality=60)
    Image.open(first / "3.jpg").save(second / "again.jpg", quality=80, subsampling=0)
    street(0, 41, 4).save(second / "moved.jpg", quality=60)
    street(0, 50, 9).save(second / "still.jpg", quality=90)
    ours, theirs = footage(first), footage(second)
    assert shared_images(ours, theirs).tolist() == [0, 1, 2, 3]
    assert len(shared_images(theirs, ours)) == 4
    assert shared_images(ours.take([7, 2]), theirs).tolist() == [1]


def test_videos_and_plain_sequences_are_clips():
    for n in range(3):
        for name, seed in ((f"a/frame_{n}0", n), (f"b/{n}", 0), (f"c/IMG_{n}", n)):
            street(seed, noise=n).save(paint(ROOT / f"{name}.png"))
    write_video(ROOT / "gate.mp4", [Image.new("RGB", (16, 16))] * 3)
    images = footage(stride=2)
    images = images.take(np.argsort(images.names))
    assert images.clips[6:9].tolist() == [-1] * 3 and len({*images.clips[[0, 3, 9]]} - {-1}) == 3
    assert images.times[images.clips >= 0].tolist() == [0, 10, 20, 0, 1, 2, 0, 2]
    assert len(set(images.sample(4).contents.tolist())) == 4
