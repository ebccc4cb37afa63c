"""Each kind of method works from an installed package, with no change to dafw."""

import sys

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file
from samples import REPOSITORY, TINY_VIT, install, same_weights, scene, write_video

import dafw
from dafw import testing
from dafw.plugin.registry import registry

FILES = {
    "dafw_fcos": REPOSITORY / "examples/dafw-fcos/dafw_fcos.py",
    "dafw_gate": REPOSITORY / "examples/dafw-gate/dafw_gate.py",
    "dafw_outside": REPOSITORY / "tests/outside_plugins.py",
}


@pytest.fixture(scope="module", autouse=True)
def installed(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    for name, file in FILES.items():
        install(site, name, file.read_text())
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        registry.cache_clear()
        yield
    registry.cache_clear()
    for name in FILES:
        sys.modules.pop(name)


def run(experiment, out="out", variant="source_only", **changes):
    outcome = dafw.run(experiment, only=[variant], set={"gap": False} | changes, out=out)
    return outcome.record.trials[0].stages, f"{out}/{variant}/seed0/model.safetensors"


@pytest.mark.parametrize("name", ["fcos", "gate", "steady", "negative", "small_convnext"])
def test_each_keeps_its_contract(name):
    testing.check(registry().methods[name].spec())


def test_the_examples_are_short():
    assert all(len(file.read_text().splitlines()) < 100 for file in FILES.values())


def test_torchvisions_fcos_trains_aligns_and_detects(experiment):
    stages, model = run(
        experiment, variant="aligned", **{"detector.type": "fcos", "train.steps": 1}
    )
    assert "loss/sim/bbox_ctrness" in stages[0].curves
    assert dafw.load(model).classes == ["disc", "square"]


def test_a_labelers_own_parameters_train_and_stay_out_of_the_model(
    experiment, model_file, monkeypatch
):
    gate, seen = sys.modules["dafw_gate"].Gate, []
    monkeypatch.setattr(gate, "finish", lambda self, student: seen.append(self.weights.tolist()))
    detector = {"weights": model_file, "width": 32}
    stages, model = run(
        experiment,
        detector=detector,
        pseudo_labeler={"type": "gate", "steps": 2},
        **{"train.steps": 0},
    )
    assert seen[0] != [8, 0, 0, -4] and "loss/fog/class" in stages[1].curves
    assert all(name.startswith("detector.") for name in load_file(model))


def test_a_labeler_reads_neighbouring_frames_and_chains(experiment, model_file, tmp_path):
    still = scene(np.random.default_rng(0))[0]
    write_video(tmp_path / "door.mp4", [still, still, Image.new("RGB", still.size, "white"), still])
    chain = {
        "type": "chain",
        "labelers": [{"type": "steady"}, {"type": "threshold_schedule", "thresholds": [0.2]}],
    }
    changes = {"data.targets": [{"name": "door", "train": "door.mp4"}], "teacher.model": model_file}
    stages, _ = run(experiment, pseudo_labeler=chain, **changes)
    assert (stages[0].images, stages[0].images_with_boxes) == (4, 1)


def test_a_transform_that_changes_pixels_gets_features_of_its_own_pixels(experiment):
    detector = {"type": "box_probe", "backbone": TINY_VIT, "width": 16}
    plain, once, twice = (
        run(
            experiment,
            f"out{count}",
            detector=detector,
            transforms=[{"type": "negative"}] * count,
            **{"train.pool": 2, "train.augment.flip": False},
        )[1]
        for count in range(3)
    )
    first, last = load_file(plain), load_file(twice)
    assert all(np.allclose(first[name], last[name], atol=1e-3) for name in first)
    assert not same_weights(plain, once)


@pytest.mark.parametrize(
    ("kind", "backbone"),
    [
        ("retinanet", {"type": "small_convnext"}),
        ("box_probe", {"type": "timm", "name": "test_convnext"}),
    ],
)
def test_a_convnext_learns(kind, backbone, experiment):
    detector = {"type": kind, "backbone": backbone, "width": 16}
    before, after = (
        load_file(run(experiment, f"out{n}", detector=detector, **{"train.steps": n})[1])
        for n in (0, 2)
    )
    first = next(name for name in sorted(before) if "backbone" in name and before[name].ndim == 4)
    assert not np.array_equal(before[first], after[first])
