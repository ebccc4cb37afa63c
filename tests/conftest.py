import os

import pytest

# Before torch is imported, and for child processes too: weights are only bit-equal between runs
# with equally many threads, and the tests' networks are too small to gain from more.
os.environ["OMP_NUM_THREADS"] = "1"
# Tests import onnxruntime before dafw, which would otherwise see to this.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from samples import write_experiment

import dafw


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, and a working folder outside the checkout."""
    monkeypatch.setenv("DAFW_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache"


@pytest.fixture
def experiment(tmp_path):
    return write_experiment(tmp_path / "project")


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The folder of a finished run whose model has learnt the samples' two shapes."""
    root = tmp_path_factory.mktemp("trained")
    file = write_experiment(root, images=24)
    settings = {
        "train.steps": 90,
        "train.source_batch": 4,
        "train.lr": 3e-3,
        "detector.width": 32,
        "pseudo_labeler": {
            "type": "threshold_schedule",
            "thresholds": [0.3],
            "steps": 2,
            "lr_factor": 0.1,
        },
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DAFW_CACHE", str(root / "cache"))
        dafw.run(file, only=["aligned"], set=settings, out=root / "out")
    return root


@pytest.fixture(scope="session")
def model_file(trained):
    return trained / "out/aligned/seed0/model.safetensors"
