"""The shipped experiments, and the shipped overlays on miniatures of their data sets."""

import hashlib
from collections import Counter

import pytest
from samples import REPOSITORY, write_image, write_json, write_text, write_voc

import dafw
from dafw.config.data import DataRef
from dafw.config.experiment import load_experiment
from dafw.data.gallery import render
from dafw.data.loading import load_labelled
from dafw.pipeline.inputs import gallery_domains
from dafw.tasks.detection.assessment import Score
from dafw.tasks.detection.kinds import TrainDetector
from dafw.tasks.planning import plan

TABLES = {
    "table2_alignment": 13,
    "table3_cyclegan": 12,
    "table4_levels": 16,
    "table5_thresholds": 4,
    "table6_multiclass": 3,
    "table7_one_target": 4,
}
TINY = {
    "data.image_size": [64, 64],
    "detector.weights": None,
    "detector.width": 8,
    "train.steps": 1,
}


def write_obj_mda(root):
    """Ids from 0, names that repeat across subfolders, and a frame with no box."""

    def write(file, folder, names):
        for name in names:
            write_image(
                folder / name,
                (64, 36),
                tuple(hashlib.sha256(str(folder / name).encode()).digest()[:3]),
            )
        boxes = [
            {"id": n, "image_id": n % 2, "category_id": n, "bbox": [n, 4, 20, 20]}
            for n in range(16)
        ]
        images = [
            {"id": n, "file_name": name, "width": 64, "height": 36} for n, name in enumerate(names)
        ]
        categories = [{"id": n, "name": f"artwork {n}"} for n in range(16)]
        write_json(file, {"images": images, "annotations": boxes, "categories": categories})

    names = ["1/0.jpg", "12/0.jpg", "12/1.jpg"]
    write(
        root / "Synthetic/Object_annotations/Training_annotations.json",
        root / "Synthetic/images",
        names,
    )
    for camera in ("GoPro", "Hololens"):
        write(
            root / camera / "Train/training_set.json", root / camera / "Train", ["0.jpg", "1.jpg"]
        )
        write(root / camera / "Test/test_set.json", root / camera / "Test", names)


def write_cityscapes(root):
    for split in ("train", "val", "test"):
        frame = f"{split}/ulm/ulm_000000_000019"
        write_image(root / f"leftImg8bit/{frame}_leftImg8bit.png", colour=(40 * len(split), 0, 0))
        for beta in (0.005, 0.01, 0.02):
            write_image(
                root / f"leftImg8bit_foggy/{frame}_leftImg8bit_foggy_beta_{beta}.png",
                colour="white",
            )
        objects = [
            {"label": name, "polygon": [[2, 3], [20, 5], [9, 25]]}
            for name in ("car", "cargroup", "road", "person")
        ]
        write_json(root / f"gtFine/{frame}_gtFine_polygons.json", {"objects": objects})


def write_voc_set(root, classes, splits):
    for split in splits or ["all"]:
        name = f"{root.name}_{split}"
        write_image(
            root / f"JPEGImages/{name}.jpg", colour=(0, 25 * len(split), 20 * len(root.name))
        )
        write_voc(root / f"Annotations/{name}.xml", [(c, 1, 1, 20, 20) for c in classes])
        if splits:
            write_text(root / f"ImageSets/Main/{split}.txt", name)


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.mark.parametrize(("table", "count"), TABLES.items())
def test_a_table_has_every_row_of_the_paper_at_the_papers_scale(table, count, data):
    experiment = load_experiment(table, ["data/obj_mda", "scale/paper"])
    assert len(experiment.variants) == count
    assert list(experiment.comparison.published.ap50) == list(experiment.variants)
    assert {(r.train.steps, r.detector.width) for r in experiment.variants.values()} == {
        (60_000, 256)
    }


def test_tables_share_their_stages(data):
    write_obj_mda(data)

    def stages(table):
        found = dafw.run(
            table, overlays=["data/obj_mda"], set={"seeds": [0, 1]}, dry_run=True
        ).stages
        return Counter(stage["title"] for stage in found)

    assert stages("table3_cyclegan")["fit translator"] == 1
    assert stages("table5_thresholds")["train"] == 2  # one for each seed


def test_every_method_runs_on_the_obj_mda_layout(data):
    write_obj_mda(data)
    only = ["da_faster_rcnn", "strong_weak", "da_retinanet", "faster_rcnn_oracle_g"]
    settings = TINY | {"translator.steps": 1, "translator.crop": 24}
    outcome = dafw.run("table3_cyclegan", overlays=["data/obj_mda"], set=settings, only=only)
    assert [(row["variant"], row["domain"]) for row in outcome.rows] == [
        (v, d) for v in only for d in ("hololens", "gopro")
    ]
    assert [row["oracle"] for row in outcome.rows] == [False] * 6 + [True] * 2
    assert len(outcome.rows[0]["classes"]) == 16
    page = (outcome.out / "report.html").read_text()
    assert (
        "HoloLens (published)" in page and "41.11" in page and "the same images translated" in page
    )


@pytest.mark.parametrize(
    ("overlay", "source_images", "classes"),
    [
        ("cityscapes_to_foggy", 1, ["car", "person"]),
        ("sim10k_to_cityscapes", 1, ["car"]),
        ("voc_to_clipart", 2, ["car", "dog", "sofa"]),
        ("voc_to_watercolor", 2, ["car", "dog"]),
        ("voc_to_comic", 2, ["car", "dog"]),
    ],
)
def test_benchmark_overlays_read_the_published_layouts(overlay, source_images, classes, data):
    write_cityscapes(data), write_cityscapes(data / "cityscapes")
    write_voc_set(data / "sim10k/VOC2012", ["car", "motorbike"], [])
    for year in ("2007", "2012"):
        write_voc_set(
            data / f"VOCdevkit/VOC{year}", ["car", "dog", "sofa"], ["train", "trainval", "test"]
        )
    for name in ("clipart", "watercolor", "comic"):
        write_voc_set(data / name, ["dog"], ["train", "test"])
    (trial,) = plan(load_experiment("ablation_c3", [f"data/{overlay}"], only=["mda_c3"])).trials
    training, scoring = trial.steps[0].stage, [step for step in trial.steps if step.role][-1].stage
    assert isinstance(training, TrainDetector) and isinstance(scoring, Score)
    assert [category.name for category in training.classes] == classes
    assert len(training.labelled[0].load().images) == source_images
    assert len(training.targets[0].load()) == len(scoring.truth.load().images) == 1
    assert training.targets[0].load().paths[0] != scoring.truth.load().images.paths[0]


def test_the_gallery_is_seeded_ordinary_coco(tmp_path, monkeypatch):
    for counts in ("SOURCE_IMAGES", "CAMERA_IMAGES"):
        monkeypatch.setattr(render, counts, {"train": 16})
    sets = []
    for folder in (tmp_path / "first", tmp_path / "second"):
        render.render_gallery(folder)
        sets.append(load_labelled(DataRef(path=folder / "headset"), "train", {}))
    assert sets[0].digest == sets[1].digest
    assert len(sets[0].counts()) == 16 and all(sets[0].counts().values())


def test_objects_in_the_benchmark_fill_10_to_40_percent_of_the_frame():
    (recipe,) = load_experiment(REPOSITORY / "benchmarks/paper_step.yaml").variants.values()
    source = load_labelled(gallery_domains(recipe.data.image_size)[0].train, "train", {})
    fills = source.boxes.sides.prod(axis=1) / (256 * 448)
    assert sum(map(bool, source.counts().values())) == 16
    assert 0.1 <= fills.min() < fills.max() <= 0.4
