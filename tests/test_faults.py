"""Kills, full disks, damage and rivals: nothing finished is lost and nothing partial is kept."""

import os
import resource
import shutil
import signal
import subprocess
import time
from functools import partial

import pytest
import torch
from samples import cli, command, same_weights

import dafw
from dafw.cache import Cache
from dafw.data import survey
from dafw.nn import Loop, read_weights

MODEL = "aligned/seed0/model.safetensors"


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.005)


def test_a_run_stopped_five_times_ends_with_the_weights_of_an_unbroken_one(
    experiment, cache, monkeypatch
):
    settings = [
        "train.steps=9",
        "train.augment.zoom=[0.8, 1.2]",
        "detector={type: faster_rcnn, sampled_regions: 8}",
        "aligners=[{type: da_faster, level: p3}]",
        "translator={type: cyclegan, steps: 30, crop: 24, width: 4, blocks: 1}",
        "pseudo_labeler={type: threshold_schedule, thresholds: [0.1], steps: 4}",
    ]
    options = [f"--set={text}" for text in (*settings, "runtime.checkpoint_seconds=0")]
    moments = [
        ("unfinished/fit_translator-*/.checkpoint-00000001*", signal.SIGKILL),
        ("unfinished/train-*/.checkpoint-000000002-*", signal.SIGKILL),
        ("unfinished/train-*/.checkpoint-000000005-*", signal.SIGINT),
        ("unfinished/train-*/.dafw-*.safetensors", signal.SIGKILL),  # while saving the model
        ("finished/label-*", signal.SIGKILL),
    ]
    for pattern, stop in moments:
        arguments = command("run", experiment, "--only", "aligned", *options)
        # A job in the background inherits an ignored SIGINT.
        hearing = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        with subprocess.Popen(
            arguments, stderr=subprocess.PIPE, text=True, preexec_fn=hearing
        ) as process:
            wait_for(lambda pattern=pattern: any(cache.glob(pattern)), process)
            process.send_signal(stop)
            assert "Traceback" not in process.communicate()[1]
        assert process.returncode != 0
    broken = dafw.run(experiment, only=["aligned"], set=settings, out="broken")
    monkeypatch.setenv("DAFW_CACHE", "other-cache")
    whole = dafw.run(experiment, only=["aligned"], set=settings, out="whole")
    assert same_weights(broken.out / MODEL, whole.out / MODEL)
    assert broken.rows == whole.rows


def test_a_full_disk_is_explained_and_loses_nothing(experiment):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    rows = dafw.run(experiment, only=["source_only"], out="out").rows
    result = cli("run", experiment, "--out", "out", preexec_fn=small_disk)
    assert result.returncode == 2
    assert "Finished work is kept" in result.stderr and "Traceback" not in result.stderr
    outcome = dafw.run(experiment, out="out")
    assert [stage["cached"] for stage in outcome.stages if stage["kind"] == "train"] == [
        True,
        False,
    ]
    assert outcome.rows[:3] == rows


def test_two_runs_share_one_cache(experiment, cache):
    runs = [
        subprocess.Popen(command("run", experiment, "--only", "aligned", "--out", out))
        for out in "ab"
    ]
    assert [run.wait() for run in runs] == [0, 0]
    assert same_weights(f"a/{MODEL}", f"b/{MODEL}")
    assert len(list(cache.glob("finished/train-*"))) == 1 and not list(cache.glob("unfinished/*"))


@pytest.mark.parametrize("damage", ["flip", "truncate", "delete", "manifest"])
def test_a_damaged_entry_is_made_again(damage):
    calls = []

    def work(folder):
        calls.append((folder / "result").write_bytes(b"the result"))

    file = Cache().produce("key", work) / "result"
    Cache().produce("key", work)
    before = file.stat()
    time.sleep(0.02)
    if damage == "delete":
        file.unlink()
    elif damage == "manifest":
        file.with_name("manifest.json").write_text("[[")
    else:
        file.write_bytes(b"the resulT" if damage == "flip" else b"the")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (Cache().produce("key", work) / "result").read_bytes() == b"the result"
    assert len(calls) == 2


def test_results_are_made_again_only_if_their_remade_parent_differs():
    def make_parent(content):
        shutil.rmtree(Cache().folder("parent"), ignore_errors=True)
        Cache().produce("parent", lambda folder: (folder / "model").write_text(content))

    make_parent("weights")
    Cache().produce("child", lambda folder: (folder / "scores").touch(), ["parent"])
    make_parent("weights")
    assert Cache().has("child")
    make_parent("other weights")
    assert not Cache().has("child")


def test_pruning_spares_what_is_recent_or_being_written():
    old, recent = (Cache().produce(key, lambda folder: (folder / "x").touch()) for key in "ab")
    os.utime(old, (0, 0))
    assert [entry.key for entry in Cache().prune(30)] == ["a"]
    assert recent.exists()

    def prune_meanwhile(folder):
        (folder / "x").touch()
        assert [entry.key for entry in Cache().prune(0)] == ["b"]

    Cache().produce("c", prune_meanwhile)
    assert Cache().has("c")


def test_an_edit_that_keeps_an_images_size_and_date_is_noticed(tmp_path, cache, monkeypatch):
    monkeypatch.setattr(survey, "_SETTLING_NS", 0)
    file = tmp_path / "a.pgm"
    file.write_text("P5 2 1 255 ab")
    before, first = file.stat(), survey.survey([str(file)]).digest
    assert any(cache.glob("surveys/*")) and survey.survey([str(file)]).digest == first
    time.sleep(0.02)
    file.write_text("P5 2 1 255 ba")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert survey.survey([str(file)]).digest != first


def test_a_damaged_checkpoint_is_not_resumed(tmp_path):
    module = torch.nn.Linear(1, 1)
    list(Loop(tmp_path, 0, checkpoint_seconds=0).steps(3, module))
    assert list(Loop(tmp_path, 0).steps(4, module)) == [3]
    (file,) = tmp_path.glob(".checkpoint-*")
    file.write_bytes(file.read_bytes()[:-2] + b"!!")
    assert list(Loop(tmp_path, 0).steps(4, module)) == [0, 1, 2, 3]


@pytest.mark.parametrize("detector", ["retinanet", "faster_rcnn"])
def test_a_rate_far_too_high_names_the_step_and_leaves_a_sound_checkpoint(
    detector, experiment, cache
):
    settings = [
        "train.lr=1e12",
        "train.steps=20",
        "runtime.checkpoint_seconds=0",
        f"detector.type={detector}",
    ]
    with pytest.raises(
        dafw.UserError, match=r"diverged at step \d+: the loss term 'sim/\w+'.*train\.lr"
    ):
        dafw.run(experiment, set=settings)
    (checkpoint,) = cache.glob("unfinished/train-*/.checkpoint-*")
    assert all(tensor.isfinite().all() for tensor in read_weights(checkpoint).values())
    assert not list(cache.glob("finished/train-*"))


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("kind", [torch.optim.AdamW, torch.optim.SGD])
def test_no_update_is_applied_from_a_non_finite_loss_on(kind, fused, tmp_path):
    module, loop = torch.nn.Linear(1, 1), Loop(tmp_path, 0)
    optimizer = kind(module.parameters(), lr=0.1, fused=fused)
    with pytest.raises(dafw.UserError, match="step 3: the loss term 'second'"):
        for step in loop.steps(1000, module, optimizer):
            if step == 2:
                sound = module.weight.item()
            loss = module(torch.ones(1)).sum()
            loop.update(optimizer, {"first": loss, "second": loss / (step != 2)})
    assert module.weight.item() == sound
