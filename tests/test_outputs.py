"""Nothing is lost: in an output folder, or in the cache."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import released
from samples import write_text

import dafw
from dafw.cache import Cache, holding
from dafw.config.experiment import load_experiment
from dafw.reporting.output import OutputFolder, check_file, writing_file
from dafw.tasks.planning import plan
from dafw.verbs.run import prepare, run_plan

HEX = "0123456789abcdef01234567"
QUICK = {"gap": False, "data.targets": [], "train.steps": 1}
VARIANTS = {"variants": {"source_only": {}, "aligned": {"aligners": [], "train": {"lr": 0.01}}}}


def contents(folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return {f.relative_to(folder).as_posix(): f.read_bytes() for f in files if f.name[0] != "."}


def publish(root, files, keep=lambda name: False):
    with OutputFolder(root).publishing(keep) as draft:
        for name, text in files.items():
            draft.write_text(name, text)


def test_a_file_is_replaced_only_while_it_is_as_dafw_wrote_it(tmp_path):
    file = tmp_path / "line\nbreak.json"
    for text in ("first", "second"):
        with writing_file(file) as temporary:
            temporary.write_text(text)
    before = file.stat()
    file.write_text("secont")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(dafw.UserError, match="changed since"):
        check_file(file)
    with pytest.raises(dafw.UserError, match="did not write"):
        check_file(write_text(tmp_path / "mine.json", "mine"))


def test_a_result_replaces_the_last_one_whole_and_nothing_else(tmp_path, caplog):
    out = tmp_path / "out"
    publish(out, {"report": "1", "a/model": "1", "b/model": "1", "b/labels": "1"})
    OutputFolder(out).write_text("found.json", "by another command")
    write_text(out / "b/labels", "corrected")
    write_text(out / "notes", "mine")
    publish(out, {"report": "2", "c/model": "2"})
    assert contents(out) == {
        **{"report": b"2", "c/model": b"2", "b/labels": b"corrected"},
        **{"found.json": b"by another command", "notes": b"mine"},
    }
    assert "b/labels" in caplog.text and not (out / "a").exists()
    before = contents(out)
    with pytest.raises(dafw.UserError, match=r"changed since.*b/labels"):
        publish(out, {"report": "3", "b/labels": "3"})
    assert contents(out) == before


def test_the_files_of_the_last_release_are_set_aside(tmp_path):
    out = shutil.copytree(released.FOLDER / "output", tmp_path / "out")
    write_text(out / "adapted/seed0/pseudo_labels/final_fog.json", "corrected")
    before = contents(out)
    publish(out, {"run.json": "new"})
    assert contents(out / ".dafw-earlier") == before
    assert [file.name for file in out.glob("[!.]*")] == ["run.json"]


def test_a_ledger_cannot_reach_outside_its_folder(tmp_path):
    outside = write_text(tmp_path / "outside", "mine")
    write_text(tmp_path / "out/.dafw-files", f"../outside\n{outside}")
    publish(tmp_path / "out", {"report": "1"})
    assert outside.read_text() == "mine"


def test_reruns_leave_one_consistent_result(experiment):
    def run(*only, **changes):
        return dafw.run(experiment, only=only, set=QUICK | VARIANTS | changes, out="out")

    def variants():
        rows = {row["variant"] for row in json.loads(Path("out/results.json").read_text())}
        assert rows == {file.parts[1] for file in Path("out").rglob("model.safetensors")}
        assert rows == {folder.name for folder in Path("out/tensorboard").iterdir()}
        assert all(f"<h2>{name}</h2>" in Path("out/report.html").read_text() for name in rows)
        return rows

    run("source_only")
    assert {row["variant"] for row in run("aligned").rows} == {"aligned"}
    assert variants() == {"source_only", "aligned"}

    before = contents("out")
    with pytest.raises(dafw.UserError, match="diverged"):
        run(**{"train.lr": 1e12, "train.steps": 9})
    assert {k: v for k, v in contents("out").items() if "_running" not in k} == before
    with pytest.raises(dafw.UserError, match="is an input of this run"):
        run(**{"detector.weights": "out/aligned/seed0/model.safetensors"})

    run("aligned", **{"train.steps": 2})
    assert variants() == {"aligned"}
    write_text(Path("out/aligned/seed0/predictions/sim.json"), "corrected")
    with pytest.raises(dafw.UserError, match=r"changed since.*sim\.json"):
        run("aligned")


def test_extra_files_come_and_go_with_their_result(experiment):
    names = ["model.safetensors", "experiment.yaml"]
    planned, out = prepare(
        plan(load_experiment(experiment, (), QUICK, ["source_only"])), "out", names
    )
    model = Cache().folder(planned.trials[0].model) / names[0]
    text = experiment.read_text().replace(" sim/", f" {experiment.parent}/sim/")
    run_plan(planned, out, {names[0]: lambda: model, names[1]: lambda: text})

    def left_by(**changes):
        dafw.run("out/experiment.yaml", only=["source_only"], set=QUICK | changes, out="out")
        return [name for name in names if Path("out", name).exists()]

    assert left_by() == names  # the model is still the result's, and the file is the run's input
    assert left_by(seeds=[1]) == ["experiment.yaml"]


def test_pruning_leaves_a_users_own_folders(cache):
    names = ["features/mine", "surveys/2024", f"features/job-{HEX}", f"finished/job-{HEX}"]
    names += ["unfinished/draft", "finished/site", "locks/lease-flat"]
    mine = [write_text(cache / name / "notes.txt", "mine") for name in names]
    mine.append(write_text(cache / "finished/site/manifest.json", '{"files": []}'))
    (cache / f"features/features-{HEX}").symlink_to(cache / "features/mine")
    own = [Cache().hold("survey", HEX), Cache().produce("key", lambda folder: None)]
    assert {entry.folder for entry in Cache().prune(0)} == set(own)
    assert all(file.exists() for file in mine)


def test_pruning_leaves_what_a_live_run_needs_but_not_a_killed_one(cache):
    for key in ("needed", "idle"):
        Cache().produce(key, lambda folder: None)
    script = f"""
from dafw.cache import Cache, holding
with holding():
    Cache().keep(["needed"]), Cache().hold("features", "{HEX}")
    input("ready\\n")
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as run:
        run.stdout.readline()
        assert [entry.key for entry in Cache().prune(0)] == ["idle"]
        run.kill()
    assert len(Cache().prune(0)) == 2

    with holding():
        Cache().produce("used", lambda folder: None)
        assert not Cache().prune(0)
    assert Cache().prune(0) and not list(cache.glob("locks/lease-*"))
