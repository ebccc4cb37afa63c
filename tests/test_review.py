"""`dafw review`: which frames it picks, and what it writes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from samples import edit_json, scene, write_coco, write_json, write_video

import dafw
from dafw.data.spacing import evenly_spaced


@pytest.fixture
def adapted(model_file, tmp_path):
    """Lays out a folder as `adapt` does, for one camera."""
    write_coco(tmp_path / "sim")

    def lay_out(threshold=0.4, **camera):
        source = {"name": "source", "train": "../sim"}
        data = {"source": source, "targets": [{"name": "door", **camera}]}
        write_json(
            tmp_path / "out/experiment.yaml", {"data": data, "detector": {"type": "retinanet"}}
        )
        with safe_open(model_file, "numpy") as file:
            header = json.loads(file.metadata()["dafw"]) | {"threshold": threshold}
        save_file(load_file(model_file), "out/model.safetensors", {"dafw": json.dumps(header)})
        return "out"

    return lay_out


def stems(written):
    return [file.stem for file in written["door"]]


def test_frames_lie_evenly_and_later_ones_between_the_earlier():
    done = np.zeros(100, bool)
    first = evenly_spaced(done, 5)
    assert first == [10, 30, 50, 70, 90]
    done[first] = True
    assert evenly_spaced(done, 4) == [20, 40, 60, 80]


@pytest.mark.parametrize("seed", range(20))
def test_as_many_free_frames_are_chosen_as_asked_for_or_left(seed):
    rng = np.random.default_rng(seed)
    done, count = rng.random(rng.integers(40)) < rng.random(), int(rng.integers(1, 30))
    chosen = evenly_spaced(done, count)
    assert len(set(chosen)) == len(chosen) == min(count, (~done).sum()) and not done[chosen].any()


def test_the_folder_holds_the_frames_and_the_boxes_from_the_models_threshold(adapted, tmp_path):
    write_coco(tmp_path / "door", images=12, background="wheat")
    written = dafw.review(adapted(train="../door/train"), frames=3, out="door/train/review")
    assert stems(written) == ["2", "6", "10"]
    coco, detector = COCO("door/train/review/door/labels.json"), dafw.load("out/model.safetensors")
    assert sorted(coco.cats) == [1, 2] and coco.anns
    for file, (number, image) in zip(written["door"], coco.imgs.items(), strict=True):
        assert file.read_bytes() == Path("door/train", image["file_name"]).read_bytes()
        boxes, found = coco.imgToAnns[number], detector(file, threshold=0.4)
        assert [coco.cats[box["category_id"]]["name"] for box in boxes] == found.names
        assert all(box["segmentation"] == [] for box in boxes)
    assert dafw.check("door/train/review/door")["boxes"] == len(coco.anns)
    assert dafw.check("door/train")["images"] == 12  # it is not read back as footage

    edit_json(Path("door/train/review/door/labels.json"), lambda coco: coco["annotations"].pop())
    with pytest.raises(dafw.UserError, match="never overwritten"):
        dafw.review("out", frames=3, out="door/train/review")


def test_no_frame_of_a_test_set_or_of_an_earlier_review_is_picked(adapted, tmp_path):
    write_coco(tmp_path / "door", images=8, background="wheat")
    write_coco(tmp_path / "door", "test", 1)
    shutil.copy("door/train/4.png", "door/test/0.png")
    camera = {"train": "../door/train", "test": "../door/test.json"}
    first = stems(dafw.review(adapted(**camera), frames=2, out="first"))
    second = stems(dafw.review("out", frames=2, out="second"))

    # The first comes back from a tool under other names, and compressed anew.
    export = Path("first/door").rename("export")
    for stem in first:
        Image.open(export / f"{stem}.png").rotate(1).save(export / f"0a1b2c3d-{stem}.jpg")
        (export / f"{stem}.png").unlink()
    labels = export / "labels.json"
    labels.write_text(
        labels.read_text().replace('e_name": "', 'e_name": "0a1b2c3d-').replace("png", "jpg")
    )
    third = stems(dafw.review(adapted(**camera, labels=["../export"]), frames=9, out="third"))
    assert sorted(first + second + third) == ["0", "1", "2", "3", "5", "6", "7"]
    with pytest.raises(dafw.UserError, match="No frame is left"):
        dafw.review("out", out="fourth")


def test_video_frames_and_deep_images_become_plain_files_side_by_side(adapted, tmp_path):
    frames = [scene(np.random.default_rng(n))[0] for n in range(2)]
    (
        write_video(tmp_path / "door/monday.mp4", frames),
        write_video(tmp_path / "door/a/b.mp4", frames),
    )
    counts = np.asarray(frames[0].convert("L"), np.uint16) + 7800
    Image.fromarray(counts).save("door/heat.png")
    written = dafw.review(adapted(train="../door", threshold=None), out="review")
    names = sorted(file.name for file in Path("review/door").iterdir())
    assert len(names) == len(written["door"]) + 1 == 6 and "monday_mp4_0000001.jpg" in names
    assert np.ptp(np.asarray(Image.open("review/door/heat.png"))) > 200
