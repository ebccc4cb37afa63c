"""What simulators and annotation tools write: sound, saved again, zipped and damaged."""

import json
import random
import shutil
import zipfile
from pathlib import Path

import layouts
import numpy as np
import pytest
from layouts import CLASSES, SCENE, WRITERS, found, load, paint, region
from PIL import Image
from samples import REPOSITORY, edit_json, write_json, write_text, write_video

import dafw
from dafw.config.data import DataRef
from dafw.data.formats import archive, recognise
from dafw.data.loading import load_images
from dafw.plugin.registry import registry
from dafw.reporting.output import OutputFolder
from dafw.testing.formats import check_format

every_format = pytest.mark.parametrize("write", WRITERS, ids=lambda write: write.__name__)
ROOT = Path("set")


def texts(root):
    return [f for f in sorted(root.rglob("*")) if f.suffix in (".json", ".xml", ".txt", ".yaml")]


def boxes(path, **ref):
    return load(path, **ref).boxes.xyxy.round(2).tolist()


@every_format
def test_a_format_is_found_with_no_option_and_keeps_its_contract(write):
    write(ROOT)
    assert found(load(ROOT)) == found(load(Path.cwd())) == SCENE
    assert dafw.check(ROOT)["problems"] == []
    assert len(load_images(DataRef(path=ROOT), "train")) == len(SCENE)
    check_format(recognise(DataRef(path=ROOT)).spec, ROOT)


@every_format
def test_a_format_survives_an_editor_a_desktop_and_a_zip(write):
    write(ROOT)
    for file in texts(ROOT):
        text = file.read_text()
        text = json.dumps(json.loads(text), indent=2) if file.suffix == ".json" else text
        encoding = "utf-16" if file.suffix in (".json", ".xml") else "utf-8-sig"
        file.write_text(f"{text}\n\n", encoding, newline="\r\n")
        file.with_name(f"._{file.name}").write_bytes(b"\0\5\26\7")
    write_text(ROOT / "Thumbs.db", "litter"), write_text(ROOT / "README.txt", "Our yard.")
    packed = shutil.make_archive("export", "zip", base_dir=ROOT)
    assert found(load(ROOT)) == found(load(packed)) == SCENE
    report = dafw.check(packed)
    assert report["problems"] == [] and {Path(n["file"]).name for n in report["unused"]} == {packed}


def scrambled(value, rng):
    """A JSON value with one of its parts replaced or removed."""
    if isinstance(value, dict | list) and value and rng.random() < 0.85:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = scrambled(value[key], rng)
        if rng.random() < 0.05:
            del value[key]
        return value
    return rng.choice([None, [], {}, "", "x\0", "\ud800", -1, 1e308, 10**400, True, [[1]], np.nan])


def damaged(content, rng):
    at, odd = rng.randrange(len(content) + 1), [b"", b"\xff", b"\0", b"nan", b"9" * 30, b"-", b" "]
    return content[:at] + rng.choice(odd) + content[at + rng.choice([0, 1, 5, 10**6]) :]


@every_format
def test_damaged_labels_give_a_clear_error_or_sound_boxes(write, rounds=25):
    write(ROOT)
    rng, files = random.Random(0), texts(ROOT) + sorted(ROOT.rglob("*.npy"))
    for _ in range(rounds):
        content = (file := rng.choice(files)).read_bytes()
        if file.suffix == ".json" and rng.random() < 0.8:
            file.write_text(json.dumps(scrambled(json.loads(content), rng)))
        else:
            file.write_bytes(damaged(content, rng))
        try:
            data = load(ROOT)
            assert (data.boxes.sides > 0).all() and (data.boxes.xyxy <= [64, 32, 64, 32]).all()
        except dafw.UserError as error:
            assert str(error).encode() and ": " in str(error)
        file.write_bytes(content)


@pytest.mark.parametrize("place", ["{camera}/{{kind}}/{{kind}}_", "{{kind}}/{camera}_{{kind}}_"])
def test_replicator_with_several_cameras(place):
    layouts.replicator(ROOT, SCENE, place.format(camera="Cam"))
    layouts.replicator(ROOT, SCENE[::-1], place.format(camera="Top"))
    assert found(load(ROOT)) == SCENE + SCENE[::-1] and not dafw.check(ROOT)["problems"]


def test_a_pickled_array_is_not_opened():
    layouts.replicator(ROOT)
    np.save(ROOT / "bounding_box_2d_tight_0000.npy", np.array([{}]))
    with pytest.raises(dafw.UserError, match=r"tight_0000\.npy: .*pickles are not opened"):
        load(ROOT)


def test_kittis_dont_care_is_a_crowd_of_every_class_and_no_object():
    layouts.kitti(ROOT)
    write_text(ROOT / "training/label_2/000002.txt", layouts.kitti_row("DontCare", 1, 2, 9, 8))
    paint(ROOT / "testing/image_2/000000.png")
    data = load(ROOT)
    assert sorted(found(data)[2]) == [(0, 1, 2, 9, 8), (1, 1, 2, 9, 8)]
    assert data.boxes.in_image(2).crowd.all() and not data.difficult.any()
    assert dafw.check(ROOT)["classes"] == {"barrel": 2, "pallet": 1}


def test_the_mot_benchmark_has_pedestrians_and_distractors():
    layouts.mot(ROOT / "train/MOT17-02").with_name("labels.txt").unlink()
    rows = "1,1,4,4,9,9,1,1,1\n2,2,4,4,9,9,0,7,1\n2,3,4,4,9,9,0,3,1\n"
    write_text(ROOT / "train/MOT17-02/gt/gt.txt", rows)
    data = load(ROOT)
    assert data.counts() == {"pedestrian": 2} and data.difficult.tolist() == [False, True]
    assert (data.images.clips.tolist(), data.images.times.tolist()) == ([0, 0, 0], [1, 2, 3])


def test_turned_boxes_land_on_the_object():
    """A bar of 24×8 about (32, 16), turned by 60° clockwise."""
    bar = Image.new("1", (640, 320))
    bar.paste(1, (200, 120, 440, 200))
    right = pytest.approx(np.array([bar.rotate(-60).getbbox()]) / 10, abs=0.2)
    scene = [[(0, 20, 12, 44, 20)]]
    file = layouts.cvat(ROOT / "xml", scene)
    write_text(file, file.read_text().replace("<box", '<box rotation="60"'))
    turn = {"attributes": {"rotation": 60}}
    edit_json(layouts.coco(ROOT / "coco", scene), lambda c: c["annotations"][0].update(turn))
    x, y = 32 - 12 * 0.5 + 4 * 0.866, 16 - 12 * 0.866 - 4 * 0.5  # where its first corner goes
    value = {"x": x / 0.64, "y": y / 0.32, "rotation": 60}
    edit_json(
        layouts.label_studio(ROOT / "studio", scene),
        lambda tasks: tasks[0]["annotations"][0]["result"][0]["value"].update(value),
    )
    assert all(np.array(boxes(ROOT / name)) == right for name in ("xml", "coco", "studio"))


def test_cvats_other_shapes_and_subsets():
    shapes = (
        '<polygon label="a" points="1,2;9,3;4,8"/><mask label="a" left="3" top="4" width="5" '
        'height="6"/><ellipse label="a" cx="20" cy="15" rx="9" ry="4" rotation="90"/>'
        '<tag label="b"/>'
    )
    images = (
        f'<image name="a.png" subset="Train">{shapes}</image><image name="a.png" subset="Test"/>'
    )
    write_text(ROOT / "annotations.xml", f"<annotations>{images}</annotations>")
    paint(ROOT / "images/Train/a.png"), paint(ROOT / "images/Test/a.png")
    assert boxes(ROOT) == [[1, 2, 9, 8], [3, 4, 8, 10], [16, 6, 24, 24]]
    assert load(ROOT).images.paths[0].endswith("Train/a.png")
    assert ["1 tag" in problem["message"] for problem in dafw.check(ROOT)["problems"]] == [True]


@pytest.mark.parametrize(
    ("write", "folder"), [(layouts.cvat_tracks, "images"), (layouts.mot, "img1")]
)
def test_tracks_take_their_frames_from_the_video(write, folder):
    write(ROOT)
    shutil.rmtree(ROOT / folder)
    with pytest.raises(dafw.UserError, match="frames are missing"):
        load(ROOT)
    write_video(ROOT / "yard.mp4", [Image.new("RGB", (64, 32))] * 3)
    assert found(load(ROOT)) == SCENE and not dafw.check(ROOT)["problems"]


def test_cvats_brush_masks_are_objects_and_cocos_crowds_are_not():
    mask = {"iscrowd": 1, "segmentation": {"counts": [0], "size": [32, 64]}}
    file = edit_json(layouts.coco(ROOT), lambda coco: coco["annotations"][0].update(mask))
    assert load(ROOT).boxes.crowd.tolist() == [True, False, False]
    assert "every box of pallet is marked as a crowd" in dafw.check(ROOT)["problems"][0]["message"]
    edit_json(file, lambda coco: coco["annotations"][0].update(attributes={"occluded": False}))
    assert not load(ROOT).boxes.crowd.any()
    assert "used as objects" in dafw.check(ROOT)["problems"][0]["message"]


def test_label_studio_takes_the_finished_annotation_and_no_prediction():
    def change(tasks):
        polygon = region("polygonlabels", 0, points=[[25, 25], [50, 75], [12.5, 50]])
        tasks[0]["annotations"] += [{"result": [polygon]}, {"result": [], "was_cancelled": True}]
        tasks[1] |= {"annotations": [], "predictions": tasks[1]["annotations"]}

    data = load(edit_json(layouts.label_studio(ROOT), change))
    assert found(data) == [[(0, 8, 8, 32, 24)], [], []]
    assert data.unlabelled.tolist() == [False, True, False]


def test_label_studios_short_json():
    tasks = json.loads((file := layouts.label_studio(ROOT)).read_text())
    rows = [
        task["data"] | {"annotation_id": 1, "label": [r | r.pop("value") for r in done["result"]]}
        for task in tasks
        for done in task["annotations"]
    ]
    assert found(load(write_json(file, rows))) == SCENE


def test_labelmes_other_shapes():
    paint(ROOT / "a.png")
    shapes = [
        {"label": "a", "shape_type": "circle", "points": [[20, 15], [23, 19]]},
        {"label": "a", "group_id": 0, "points": [[1, 1], [4, 2], [2, 5]]},
        {"label": "a", "group_id": 0, "points": [[7, 1], [9, 2], [8, 6]]},
        {"label": "a", "shape_type": "point", "points": [[1, 1]]},
    ]
    write_json(ROOT / "a.json", {"shapes": shapes, "imagePath": "a.png"})
    assert boxes(ROOT) == [[15, 10, 25, 20], [1, 1, 9, 6]]


def label_studio_coco(root):
    return layouts.coco(root, name="../../label-studio/media/upload/3/9b191bf4-{}.png")


def label_studio_yolo(root):
    layouts.yolo(root, name="0a1b2c3d__9b191bf4-{}").unlink()
    write_text(root / "classes.txt", "\n".join(CLASSES[::-1]))
    categories = [{"id": str(n), "name": name} for n, name in enumerate(CLASSES)]
    write_json(root / "notes.json", {"categories": categories[::-1]})


@pytest.mark.parametrize(
    "write",
    [
        layouts.coco,
        layouts.cvat,
        layouts.label_studio,
        layouts.yolo,
        label_studio_coco,
        label_studio_yolo,
    ],
)
def test_an_export_without_images_finds_those_of_its_review(write):
    review, camera = OutputFolder("reviews"), Path("reviews/gate")
    guesses = layouts.coco(Path("guesses"), [[(0, 1, 1, 9, 9)]] * 3)
    for file in (guesses, *Path("guesses/images").iterdir()):
        review.copy(f"gate/{file.name}", file)
    shutil.rmtree("guesses")
    assert len(load(camera).boxes) == 3 and found(load(camera)) != SCENE
    export = Path("downloads/new/export")
    write(export)
    shutil.rmtree(export / "images")
    with pytest.raises(dafw.UserError, match=r"images: FOLDER|is absent"):
        load(export)
    packed = Path(shutil.make_archive("downloads/new/export", "zip", export))
    assert found(load(export, images=camera)) == found(load(packed, images=camera)) == SCENE
    assert found(load(packed.rename(camera / "export.zip"))) == SCENE
    shutil.copytree(export, camera, dirs_exist_ok=True)
    assert found(load(camera)) == SCENE


@pytest.mark.parametrize("name", ["../up.png", "/tmp/root.png", "a\\..\\..\\up.png", "C:\\a.png"])
def test_a_zip_writes_nothing_outside_itself(name, cache):
    with zipfile.ZipFile("a.zip", "w") as packed:
        packed.writestr("fine.png", b""), packed.writestr(name, b"")
    with pytest.raises(dafw.UserError, match="would lie outside"):
        dafw.check("a.zip")
    assert not list(cache.parent.rglob("*.png"))


@pytest.mark.parametrize("limit", ["MAX_ENTRIES", "MAX_BYTES", "SMALL_BYTES"])
def test_a_zip_past_a_limit_is_refused(limit, monkeypatch):
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("a.png", bytes(10**6)), packed.writestr("b.png", b"")
    monkeypatch.setattr(archive, limit, 1)
    with pytest.raises(dafw.UserError, match="over the limit"):
        dafw.check("a.zip")


def test_a_damaged_zip_gives_a_clear_error_or_the_right_result():
    layouts.coco(ROOT)
    content, rng = Path(shutil.make_archive("a", "zip", ROOT)).read_bytes(), random.Random(0)
    for number in range(30):
        (file := Path(f"zips/{number}/a.zip")).parent.mkdir(parents=True)
        file.write_bytes(damaged(content, rng))
        try:
            assert found(load(file)) == SCENE
        except dafw.UserError as error:
            assert "a.zip" in str(error)


def test_the_manuals_format_plugin_works(monkeypatch):
    manual = (REPOSITORY / "docs/data.md").read_text()
    plugin = type(dafw)("dafw_csv")
    exec(manual.partition("```python\n")[2].partition("```")[0], vars(plugin))
    rows = [f"{n}.png,{CLASSES[c]},{str(b)[1:-1]}\n" for n, o in enumerate(SCENE) for c, *b in o]
    write_text(ROOT / "boxes.csv", "filename,class,xmin,ymin,xmax,ymax\n" + "".join(rows))
    paint(ROOT / "0.png"), paint(ROOT / "1.png")
    with pytest.raises(
        dafw.UserError, match=r"TensorFlow CSV, which dafw does not read.*boxes\.csv"
    ):
        load(ROOT)
    monkeypatch.setattr(registry(), "methods", dict(registry().methods))
    registry().add(plugin, "dafw-csv")
    assert found(load(ROOT)) == SCENE[:2] and not dafw.check(ROOT)["problems"]
    check_format(plugin.BoxTable(), ROOT)


def test_the_manual_has_every_public_name():
    from dafw import formats

    manual = (REPOSITORY / "docs/data.md").read_text()
    assert [name for name in formats.__all__ if f"`{name}" not in manual] == []
