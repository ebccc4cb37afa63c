"""The parts of the default recipe, and what the core promises them."""

import numpy as np
import pytest
import torch
from PIL import Image
from samples import TINY_VIT, same_weights

import dafw
from dafw import code
from dafw.data.sets import LabelledSet
from dafw.engine.blueprint import Blueprint
from dafw.metrics.working import working_threshold
from dafw.nn import Batch, Boxes, ImageSet, Loop, Suppression, Targets, suppress
from dafw.tasks.detection.streams import labelled_images
from dafw.testing import example_batch
from dafw_plugins.aligners.specs import MeanShiftSpec
from dafw_plugins.detectors.specs import BoxProbeSpec, FasterRcnnSpec, RetinaNetSpec
from dafw_plugins.selftrain.specs import CloseUpSpec
from dafw_plugins.transforms.specs import MosaicSpec

PROBE = {"type": "box_probe", "backbone": TINY_VIT, "width": 16}
DETECTORS = [
    RetinaNetSpec(weights=None, width=8),
    FasterRcnnSpec(weights=None, width=8),
    BoxProbeSpec(weights=None, width=8, backbone=TINY_VIT),
]


@pytest.mark.parametrize("seed", range(8))
def test_a_mosaics_boxes_are_where_its_objects_are(seed):
    torch.manual_seed(seed)
    images, labels = torch.zeros(3, 3, 96, 128), []
    for row, image in enumerate(images):
        x, y, width, height = torch.randint(16, 44, (4,)).tolist()
        image[row, y : y + height, x : x + width] = 1  # each class has a channel
        box = torch.tensor([[x, y, x + width, y + height]]).float()
        labels.append((box, torch.tensor([row]), torch.tensor([False])))
    batch = Batch(images, torch.tensor([[96, 128]] * 3), Targets.of(labels))
    (made,) = MosaicSpec(size=192, zoom=(0.5, 1.5)).build()([batch])
    for row, picture in enumerate(made.images):
        inner, outer = torch.zeros(2, 3, 192, 192, dtype=torch.bool)
        for box, label, _ in zip(*made.targets.of_image(row)):
            x1, y1, x2, y2 = box.round().long().tolist()
            inner[label, y1 + 1 : y2 - 1, x1 + 1 : x2 - 1] = True
            outer[label, max(y1 - 1, 0) : y2 + 1, max(x1 - 1, 0) : x2 + 1] = True
        assert inner.any() and (picture[inner] > 0.5).all() and (picture[~outer] < 0.5).all()


def test_a_mosaic_never_mixes_images_of_which_different_classes_are_known():
    batch = example_batch().noting(known_classes=torch.tensor([[1, 0, 1], [0, 1, 0]]).bool())
    (made,) = MosaicSpec(size=256).build()([batch])
    assert [set(made.targets.of_image(row)[1].tolist()) for row in (0, 1)] == [{0, 2}, {1}]


class ShortSighted:
    """Finds a bright square, but scores it well only if it is shown large."""

    image_size = 200, 200

    def scale(self, size):
        return 1

    def __call__(self, images, view=None):
        return Boxes.of([0, 0], [[148, 58, 162, 72], [20, 20, 30, 30]], [0, 0], score=[0.2, 0.3])

    def in_pixels(self, images, view):
        rows, columns = images[0][0].nonzero().T.tolist() or ([], [])
        if not rows:
            return Boxes.join([])
        return Boxes.of(
            [0], [min(columns), min(rows), max(columns) + 1, max(rows) + 1], [0], score=0.9
        )


def test_a_close_up_confirms_a_small_object_and_refutes_a_false_one(tmp_path):
    pixels = np.zeros((200, 200, 3), np.uint8)
    pixels[58:72, 148:162] = 255
    Image.fromarray(pixels).save(file := tmp_path / "frame.png")
    images = ImageSet(np.array([str(file)]), np.array([[200, 200]]), "", np.array(["a"]), [1])
    labels = CloseUpSpec().build().label(images, ShortSighted())
    np.testing.assert_allclose(labels.xyxy, [[148, 58, 162, 72]])
    assert not labels.crowd.any()


def test_a_camera_without_objects_gets_no_labels_and_what_is_doubtful_is_not_background():
    scores = np.random.default_rng(0).uniform(0.05, 0.45, 300)
    noise = Boxes.of(range(300), [[0, 0, 9, 9]] * 300, [0] * 300, score=scores)
    labels = CloseUpSpec().build().select(noise, 300)
    assert labels.crowd.all() and labels.score.min() < 0.2


@pytest.mark.parametrize("moves", [True, False])
def test_a_middling_box_that_stays_is_ignored_only_if_the_plain_ones_move(moves):
    def track(y, pace):
        return [[pace * n, y, pace * n + 20, y + 20] for n in range(20)]

    boxes, scores = track(0, 9) + track(50, 0) + track(99, 9 * moves), [0.55] * 40 + [0.9] * 20
    found = Boxes.of([*range(20)] * 3, boxes, [0] * 60, score=scores)
    labels = CloseUpSpec().build().select(found, 20)
    assert len(labels) == 60
    assert labels.crowd.tolist() == ((labels.xyxy[:, 1] == 50) & moves).tolist()


def test_voting_moves_a_box_to_the_weighted_mean_of_its_neighbours():
    boxes = torch.tensor([[0.0, 0, 10, 10], [0, 0, 10, 12], [50, 50, 60, 60]])
    scores = torch.tensor([[0.6, 0.2], [0.4, 0], [0, 0.3]])
    found = suppress(boxes, scores, Suppression(0.25, shared_iou=0.6, voting_iou=0.6))
    torch.testing.assert_close(found.boxes, torch.tensor([[0, 0, 10, 10.4], [50, 50, 60, 60]]))
    assert found.labels.tolist() == [0, 1]


def test_the_working_threshold_parts_sure_detections_from_noise():
    rng = np.random.default_rng(0)
    scores = np.concatenate([rng.exponential(0.07, 5000), rng.normal(0.75, 0.05, 200)])
    assert 0.4 < working_threshold(scores) < 0.6 and working_threshold(scores[:0]) == 0.5


@pytest.mark.parametrize("spec", DETECTORS, ids=lambda spec: spec.type)
def test_a_class_that_a_source_does_not_label_is_not_background(spec):
    def blame(known):
        torch.manual_seed(0)
        batch = example_batch().noting(known_classes=torch.tensor([known] * 2))
        nothing = Targets.of(
            [(torch.zeros(0, 4), torch.zeros(0).long(), torch.zeros(0).bool())] * 2
        )
        losses = spec.build(2, 0).open(batch._replace(targets=nothing)).losses()
        return losses.get("object", losses["class"])

    assert blame([True, True]) > blame([True, False]) > blame([False, False])


@pytest.mark.parametrize("spec", DETECTORS, ids=lambda spec: spec.type)
def test_unsure_classes_teach_the_same_whatever_they_are(spec):
    def losses(shift):
        torch.manual_seed(0)
        batch = example_batch().noting(unsure_classes=True)._replace(regress=False)
        labels = batch.targets.labels
        other = batch.targets._replace(labels=labels.where(labels < 0, (labels + shift) % 3))
        return spec.build(3, 0).open(batch._replace(targets=other)).losses()

    torch.testing.assert_close(losses(0), losses(1))


def test_a_method_that_would_do_nothing_is_refused(experiment):
    idle = {"detector.type": "dpm", "pseudo_labeler": {"type": "magnifier"}}
    with pytest.raises(dafw.UserError, match="`classify: false` would do nothing with dpm"):
        dafw.run(experiment, only=["source_only"], set=idle, dry_run=True)


def test_the_mean_shift_moves_the_pixels_where_there_are_no_tokens():
    source = example_batch()
    aligner = MeanShiftSpec(share=1, only_naming=True).build({}, [0, 1])
    moved = aligner.prepare([source, source._replace(images=source.images / 2)])[0]
    assert moved.images[0].mean() < source.images[0].mean() - 0.15


def test_the_mean_shift_acts_under_colour_jitter(experiment):
    for share in (0, 1):
        aligner = {"type": "mean_shift", "only_naming": True, "share": share}
        changes = {
            "detector": PROBE,
            "aligners": [aligner],
            "train.augment.colour": 0.2,
            "gap": False,
        }
        dafw.run(experiment, only=["aligned"], set=changes, out=f"out{share}")
    probes = [
        dafw.load(f"out{n}/aligned/seed0/model.safetensors").model.detector.probe for n in (0, 1)
    ]
    assert not probes[0].weight.equal(probes[1].weight)


def test_a_pool_is_encoded_once_and_resumes_exactly(experiment, cache, tmp_path, monkeypatch):
    transforms = [{"type": "recolour"}, {"type": "mosaic", "size": 64}]
    changes = {
        "detector": PROBE,
        "transforms": transforms,
        "gap": False,
        "data.targets": [],
        "data.source.test": None,
    }
    changes |= {"train.pool": 2, "train.steps": 6, "runtime.checkpoint_seconds": 0}

    def run(out, seeds=(0,)):
        dafw.run(experiment, only=["source_only"], set=changes | {"seeds": [*seeds]}, out=out)
        return f"{out}/source_only/seed0/model.safetensors"

    whole = run("whole", (0, 1))
    assert len({file.name for file in cache.glob("features/*/*.npz")}) == 4
    monkeypatch.setenv("DAFW_CACHE", str(tmp_path / "other"))
    record = Loop.record

    def interrupt(loop, values):
        if loop.step == 3:
            raise KeyboardInterrupt
        record(loop, values)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Loop, "record", interrupt)
        run("broken")
    assert same_weights(whole, run("broken"))


def test_test_curves_are_plotted_and_change_no_weight(experiment):
    plain, plotted = (
        dafw.run(experiment, only=["source_only"], set={"train.test_every": every}, out=f"o{every}")
        for every in (None, 1)
    )
    curve = plotted.record.trials[0].stages[0].curves["ap50/fog"]
    assert [step for step, _ in curve] == [1, 2, 3]
    assert curve[-1][1] == pytest.approx(plotted.rows[2]["ap50"], abs=1e-6)
    assert same_weights(*(o.out / "source_only/seed0/model.safetensors" for o in (plain, plotted)))


def test_a_test_set_with_a_training_image_is_refused_and_footage_is_marked(experiment):
    root = experiment.parent
    rows = dafw.run(
        experiment, only=["aligned"], set={"data.targets.1.train": root / "fog/test"}
    ).rows
    assert [bool(row.get("test_seen")) for row in rows] == [False, False, True]
    (root / "fog/test/2.png").write_bytes((root / "sim/train/0.png").read_bytes())
    with pytest.raises(dafw.UserError, match=r"1 of its 4 test images \(2.png\)"):
        dafw.run(experiment, dry_run=True)


@pytest.mark.parametrize("key", ["detector.weights", "teacher.model"])
def test_what_learns_from_an_oracles_file_is_an_oracle(key, experiment):
    changes = {"oracle": ["dusk"], "train.mixed_precision": False}
    dafw.run(experiment, only=["source_only"], set=changes, out="oracle")
    file = "oracle/source_only/seed0/model.safetensors"
    assert not Blueprint.read(file).mixed_precision
    changes = {key: file, "pseudo_labeler": {"type": "auto_threshold"}}
    assert all(
        row["oracle"] for row in dafw.run(experiment, only=["source_only"], set=changes).rows
    )


def test_the_boxes_of_an_unlabelled_image_go_to_no_other():
    names = np.array(["a", "b"])
    images = ImageSet(names, np.full((2, 2), 9), "", names, [1, 2])
    boxes = Boxes.of([0, 1], [[0, 0, 5, 5]] * 2, [0, 0], crowd=[False, True])
    joined = labelled_images([LabelledSet(images, [], boxes, np.array([False, True]))])
    assert len(joined.images) == 1 and joined.boxes.crowd.tolist() == [False]


def test_a_comment_in_one_plugin_keeps_the_others_stages(experiment, monkeypatch):
    def keys(edited):
        for function in (code.class_digest, code.module_digest, code._read):
            function.cache_clear()
        with monkeypatch.context() as patch:
            digest = code.file_digest
            patch.setattr(code, "file_digest", lambda f: digest(f) + "#" * str(f).endswith(edited))
            stages = dafw.run(experiment, dry_run=True).stages
        for function in (code.class_digest, code.module_digest, code._read):
            function.cache_clear()
        return [stage["key"] for stage in stages if stage["kind"] == "train"]

    plain, aligner = keys("nothing"), keys("aligners/grl.py")
    assert keys("svm.py") == plain and (aligner[0] == plain[0], aligner[1] == plain[1]) == (
        True,
        False,
    )
    assert not {*keys("retinanet.py")} & {*plain}
