"""Sweeps on real Ray. They run only in a network namespace that has nothing but loopback."""

import json
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from samples import REPOSITORY, cli, command, edit_json, install, same_weights, write_text

import dafw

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


def test_a_private_ray_gives_the_rows_of_run_and_stays_on_loopback(
    experiment, tmp_path, monkeypatch
):
    monkeypatch.delenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", raising=False)
    settings = ["detector.score_threshold=0.005", "train.steps=8", "train.lr=0.01"]
    arguments = ["project/experiment.yaml", *(f"--set={text}" for text in settings)]
    listeners, homes = set(), set()
    with subprocess.Popen(command("sweep", *arguments, "--cpus", 1, "--out", "swept")) as sweep:
        while sweep.poll() is None:
            listeners |= {c.laddr.ip for c in psutil.net_connections("tcp") if c.status == "LISTEN"}
            for child in psutil.process_iter(["name", "environ"]):
                home = (child.info["environ"] or {}).get("HOME", "")
                if (
                    child.info["name"] == "gcs_server"
                    and Path(home, "ray_bootstrap_config.yaml").exists()
                ):
                    homes.add(home)
            time.sleep(0.5)
    assert sweep.returncode == 0
    assert listeners and listeners <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert any("dafw-ray-" in home for home in homes)  # what stops its metadata requests

    monkeypatch.setenv("DAFW_CACHE", str(tmp_path / "other-cache"))
    assert dafw.run(experiment, set=settings, out="run").rows == rows_of("swept")
    assert any(row["ap50"] > 0 for row in rows_of("swept"))
    model = "aligned/seed0/model.safetensors"
    assert same_weights(f"run/{model}", f"swept/{model}")


def test_two_nodes_with_a_third_party_plugin_a_killed_worker_and_a_failing_trial(
    experiment, tmp_path, monkeypatch
):
    site, log = tmp_path / "site", tmp_path / "witness.log"
    example = shutil.copytree(REPOSITORY / "examples/dafw-coral", tmp_path / "example")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, example], check=True)
    monkeypatch.setenv("PYTHONPATH", install(site, "witness", WITNESS)["PYTHONPATH"])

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
        result = cli("sweep", *arguments, "--address", cluster.address)
    finally:
        cluster.shutdown()

    assert result.returncode == 1, result.stderr
    assert "Failed: failing, seed 0: ValueError: told to fail" in result.stderr
    assert {row["variant"] for row in rows_of("out")} == variants.keys() - {"failing"}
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


def test_two_ranks_end_with_equal_weights_also_when_one_has_no_boxes(experiment, cache):
    def one_image_with_boxes_and_one_without(coco):
        coco.update(images=coco["images"][:2], annotations=coco["annotations"][:2])

    edit_json(experiment.parent / "sim/train.json", one_image_with_boxes_and_one_without)
    arguments = (
        "--only",
        "aligned",
        "--set",
        "data.source.test=null",
        "--set",
        "data.targets=[{name: fog, train: project/fog}]",
    )
    result = cli(
        "sweep", experiment, *arguments, "--set", "train.steps=6", "--workers", 2, "--cpus", 1
    )
    assert result.returncode == 0, result.stderr
    (summary,) = (
        json.loads(file.read_text()) for file in cache.glob("finished/train-*/summary.json")
    )
    first, second = summary["rank_weights"]
    assert first == second
    box_losses = [value for _, value in summary["curves"]["loss/@0/box"]]
    assert 0 in box_losses and any(box_losses)


def test_a_batch_that_ranks_cannot_share_is_refused(experiment):
    with pytest.raises(dafw.UserError, match="multiple of 3"):
        dafw.sweep(experiment, workers=3)
