"""What users stored with dafw 0.2.0 still opens."""

import json
import shutil

import numpy as np
import pytest
from released import FOLDER, fill

import dafw

DETECTIONS = json.loads((FOLDER / "detections.json").read_text())


@pytest.mark.parametrize("name", DETECTIONS)
def test_a_model_gives_the_same_detections(name, tmp_path):
    file, then = FOLDER / f"{name}.safetensors", DETECTIONS[name]
    if not file.exists():
        file = fill(FOLDER / f"{name}.json", tmp_path / "model.safetensors")
    now, stored = dafw.load(file)(FOLDER / "frame.png"), slice(len(then["scores"]))
    assert len(now) == pytest.approx(then["count"], rel=0.01)  # another CPU may round otherwise
    assert now.names[stored] == then["names"]
    np.testing.assert_allclose(now.scores[stored], then["scores"], atol=1e-4)
    np.testing.assert_allclose(now.boxes[stored], then["boxes"], atol=0.05)


def test_the_report_of_an_output_folder_is_made_again(tmp_path):
    folder = shutil.copytree(FOLDER / "output", tmp_path / "output")
    page = dafw.report(folder).read_text()
    assert "<td>adapted</td>" in page and "Detections on cameras without labels" in page
    assert page.count('src="data:image/jpeg;base64,/9j/') == 6
    for name in ("run.json", "results.json"):
        assert (folder / name).read_bytes() == (FOLDER / "output" / name).read_bytes()


@pytest.mark.parametrize(
    ("file", "trainings"),
    [
        ("output/experiment.yaml", 3),
        ("output/adapted/seed0/config.yaml", 2),
        ("retinanet.yaml", 1),
        ("faster_rcnn_strong_weak.yaml", 1),
        ("dpm.yaml", 2),
    ],
)
def test_an_experiment_file_plans_the_same_trainings(file, trainings, experiment, monkeypatch):
    monkeypatch.setenv("DATA", str(experiment.parent))
    stages = dafw.run(FOLDER / file, dry_run=True).stages
    assert sum(stage["kind"] == "train" for stage in stages) == trainings
