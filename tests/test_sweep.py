"""Sweeps on real Ray. They run only in a network namespace that has nothing but loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from samples import (
    REPOSITORY,
    cli,
    edit_json,
    install,
    same_weights,
    write_experiment,
    write_text,
)

import dafw
from dafw.config.comparison import Search
from dafw.config.search import points
from dafw.reporting.record import read_record

pytestmark = [
    pytest.mark.ray,
    pytest.mark.skipif(
        [name for _, name in socket.if_nameindex() if name.startswith(("e", "w", "docker"))] != [],
        reason="Ray is started only without a network; use `make test`",
    ),
]

# A translator that notes where it was fitted, and can be told to fail or to kill its process.
WITNESS = '''
import os, signal, time
from contextlib import suppress
from pathlib import Path
from typing import Literal
from dafw.plugin import TranslatorSpec, hookimpl

class WitnessSpec(TranslatorSpec):
    """For tests."""
    type: Literal["witness"] = "witness"
    log: str
    fate: str = "live"

    def build(self):
        import ray
        from dafw.nn import Translator

        def note(event):
            with open(self.log, "a") as log:
                print(self.fate, event, ray.get_runtime_context().get_node_id(), file=log)
            return Path(self.log).read_text().count(f"{self.fate} {event}")

        class Witness(Translator):
            def fit(_, source, targets, loop):
                note("fit")
                if self.fate == "fail":
                    raise ValueError("told to fail")
                # Holding this node until a second fit starts forces that one onto the other.
                for _ in range(600 * self.fate.startswith("meet")):
                    if Path(self.log).read_text().count("meet") < 2:
                        time.sleep(0.1)

            def translate(_, images):
                if self.fate == "die" and note("translate") == 1:
                    os.kill(os.getpid(), signal.SIGKILL)
                return images

        return Witness()

@hookimpl
def dafw_translators():
    return [WitnessSpec]
'''


def rows_of(out):
    return json.loads(Path(out, "results.json").read_text())


SEARCH = {
    "space": {
        "train.lr": {"log_uniform": [0.009, 0.011]},
        "detector.score_threshold": {"choice": [0.005, 0.99, 0.004, 0.98]},  # high ones find none
    },
    "samples": 3,
    "algorithm": "optuna",
    "scheduler": "asha",
}

# Two private clusters from one process: a search on one CPU, and then a training on two.
TWO_SWEEPS = """
import json, os, sys
import dafw

for cpus, options in enumerate(json.loads(sys.argv[1]), start=1):
    os.environ["RAY_OVERRIDE_RESOURCES"] = json.dumps({"CPU": cpus, "GPU": 0})
    dafw.sweep(only=["aligned"], cpus=1, **options)
"""


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    """The folder of `TWO_SWEEPS`, the addresses that Ray listened on, and its homes."""

    def one_image_with_boxes_and_one_without(coco):
        coco.update(images=coco["images"][:2], annotations=coco["annotations"][:2])

    root = tmp_path_factory.mktemp("private")
    write_experiment(root / "project"), write_experiment(root / "sparse")
    edit_json(root / "sparse/sim/train.json", one_image_with_boxes_and_one_without)
    searching = {"search": SEARCH, "train.steps": 12, "train.test_every": 8, "gap": False}
    ranking = ["data.source.test=null", "data.targets=[{name: fog, train: sparse/fog}]"]
    ranking += ["train.steps=6", "gap=false"]
    sweeps = [
        {"file": "project/experiment.yaml", "set": searching, "out": "searched"},
        {"file": "sparse/experiment.yaml", "set": ranking, "out": "ranked", "workers": 2},
    ]
    environment = os.environ | {"DAFW_CACHE": str(root / "cache")}
    environment.pop("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", None)
    arguments = [sys.executable, "-c", TWO_SWEEPS, json.dumps(sweeps)]
    listeners, homes = set(), set()
    with subprocess.Popen(arguments, cwd=root, env=environment) as script:
        while script.poll() is None:
            listeners |= {c.laddr.ip for c in psutil.net_connections("tcp") if c.status == "LISTEN"}
            for child in psutil.Process(script.pid).children():
                with suppress(psutil.Error):
                    home = Path(child.environ().get("HOME", ""))
                    if (
                        child.name() == "gcs_server"
                        and (home / "ray_bootstrap_config.yaml").exists()
                    ):
                        homes.add(home.name)
            time.sleep(0.5)
    assert script.returncode == 0
    return root, listeners, homes


def test_each_private_ray_stays_on_loopback(private):
    _, listeners, homes = private
    assert listeners and listeners <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert sum("dafw-ray-" in home for home in homes) == 2  # what stops its metadata requests


def test_optuna_proposes_and_asha_stops_a_bad_trial_early(private):
    root, *_ = private
    record, rows = read_record(root / "searched")
    good, bad, proposed = record.trials
    assert [good.point, bad.point] == points(Search(**SEARCH))
    assert proposed.variant not in (good.variant, bad.variant) and not proposed.error
    assert bad.point["detector.score_threshold"] == 0.99 and bad.stopped.startswith("at test 1,")
    assert bad.variant not in {row["variant"] for row in rows}
    unfinished = list(root.glob("cache/unfinished/train-*"))
    assert len(unfinished) == sum(bool(trial.stopped) for trial in record.trials)
    assert "was stopped at test 1" in (root / "searched/report.html").read_text()


def test_a_sweep_gives_the_rows_and_the_weights_of_run(private):
    out = private[0] / "searched"
    record, rows = read_record(out)
    best = [row | {"variant": "aligned"} for row in rows if row["variant"] == record.best.variant]
    assert dafw.run(out / "best.yaml", set=["gap=false"], out="run").rows == best
    assert best[0]["ap50"] > 0
    model = "seed0/model.safetensors"
    assert same_weights(f"run/aligned/{model}", out / record.best.variant / model)


def test_two_ranks_end_with_equal_weights_also_when_one_has_no_boxes(private):
    root, *_ = private
    training = read_record(root / "ranked")[0].trials[0].stages[0]
    summary = json.loads((root / "cache/finished" / training.key / "summary.json").read_text())
    first, second = summary["rank_weights"]
    assert first == second
    box_losses = [value for _, value in training.curves["loss/sim/box"]]
    assert 0 in box_losses and any(box_losses)


def test_two_nodes_with_a_third_party_plugin_a_killed_worker_and_a_failing_trial(
    experiment, tmp_path, monkeypatch
):
    site, log = tmp_path / "site", tmp_path / "witness.log"
    example = shutil.copytree(REPOSITORY / "examples/dafw-coral", tmp_path / "example")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, example], check=True)
    monkeypatch.setenv(
        "PYTHONPATH", install(site, "witness", WITNESS)["PYTHONPATH"], prepend=os.pathsep
    )

    def variant(fate, **others):
        return {"translator": {"type": "witness", "log": str(log), "fate": fate}, **others}

    variants = {
        "shared": variant("meet1"),
        "coral": variant("meet1", aligners=[{"type": "coral", "level": "p3"}]),
        "failing": variant("fail"),
        "killed": variant("die"),
        "elsewhere": variant("meet2"),
    }
    overlay = write_text(tmp_path / "overlay.yaml", json.dumps({"variants": variants}))
    arguments = [
        experiment,
        "--with",
        overlay,
        "--out",
        "out",
        *(f"--only={name}" for name in variants),
    ]

    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv(
        "HOME", str(write_text(tmp_path / "home/ray_bootstrap_config.yaml", "{}").parent)
    )
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    try:
        for _ in range(2):
            cluster.add_node(num_cpus=1, include_dashboard=False, object_store_memory=10**8)
        result = cli("sweep", *arguments, "--address", cluster.address, "--json")
    finally:
        cluster.shutdown()

    assert result.returncode == 1, result.stderr
    assert "Failed: failing, seed 0: ValueError: told to fail" in result.stderr
    assert {row["variant"] for row in rows_of("out")} == variants.keys() - {"failing"}
    assert json.loads(result.stdout)["results"] == rows_of("out")
    assert "loss/coral" in Path("out/report.html").read_text()
    fits = [line.split() for line in log.read_text().splitlines() if " fit " in line]
    # Once each: the shared stage for two trials, and the one finished before its worker died.
    assert sorted(fate for fate, _, _ in fits) == ["die", "fail", "meet1", "meet2"]
    assert log.read_text().count("die translate") == 1 + 4
    assert len({node for _, _, node in fits}) == 2
    again = json.loads(cli("sweep", *arguments, "--dry-run", "--json").stdout)
    assert {name for s in again["stages"] if not s["cached"] for name in s["trials"]} == {
        "failing/seed0"
    }


def test_a_batch_that_ranks_cannot_share_is_refused(experiment):
    with pytest.raises(dafw.UserError, match="multiple of 3"):
        dafw.sweep(experiment, workers=3)
