import json
import logging
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch
from samples import REPOSITORY, cli, write_text

import dafw
from dafw.cli import main
from dafw.config.experiment import parse_assignments


@pytest.fixture
def in_process(monkeypatch, capsys):
    """Runs a command line, and returns its status, output and errors."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["dafw", *map(str, arguments)])
        monkeypatch.setattr(logging.getLogger("dafw.verdicts"), "disabled", False)
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run


def imported_by(*arguments):
    result = cli(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 0, result.stderr[-2000:]
    return {
        line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()
    }


def test_run_imports_no_ray_and_quick_commands_no_torch(experiment):
    run = "run", experiment, "--only", "source_only"
    assert imported_by(*run) & {"torch", "ray"} == {"torch"}
    for arguments in (run, ["--help"], ["plugins"], ["schema"], ["cache"], ["experiments"]):
        assert not imported_by(*arguments) & {"torch", "ray"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run ablation_c4", "Did you mean 'ablation_c3'?"),
        (
            "run ablation_c3 --set train.step=5",
            "train.step: is not a known key. Did you mean 'steps'?",
        ),
        ("run ablation_c3 --set steps", "expected KEY=VALUE"),
        (
            "run ablation_c3 --with data/cars",
            "line 6: data.source.train: the environment variable DATA",
        ),
        ("check nowhere", "nowhere: there is no such file or folder"),
        ("eval --truth broken.json --predictions x", "broken.json, line 2: is not valid JSON"),
        ("report .", "holds no run.json"),
        ("adapt --source a --target b --out c", "expected NAME=VALUE"),
        ("run ablation_c3 --out a --out=b", "--out: is given 2 times"),
        ("predict m d --threshold 0.1 --threshold 0.2", "--threshold: is given 2 times"),
        ("cache prune --days 9 --days 0", "--days: is given 2 times"),
        ("review . --out frames", "Give the --out folder of dafw adapt"),
        ("run search --set search.algorithm=optuna", "optuna runs no grid"),
        ("sweep search --set search.scheduler=asha --set search.objective=label_free", "choose"),
    ],
)
def test_a_mistake_exits_with_status_2_and_no_traceback(
    arguments, message, tmp_path, monkeypatch, in_process
):
    monkeypatch.delenv("DATA", raising=False)
    write_text(tmp_path / "broken.json", "{\n,")
    status, _, errors = in_process(*arguments.split())
    assert status == 2 and message in errors


def test_check_eval_and_cache_print_json(trained, monkeypatch, in_process):
    def printed(*arguments):
        return json.loads(in_process(*arguments, "--json")[1])

    monkeypatch.setenv("DAFW_CACHE", str(trained / "cache"))
    found = trained / "out/aligned/seed0/predictions/sim.json"
    assert printed("check", trained / "sim")["boxes"] == 56
    scores = printed("eval", "--truth", trained / "sim", "--predictions", found)
    assert scores == dafw.eval(truth=trained / "sim", predictions=found)
    assert sum(entry["key"].startswith("train-") for entry in printed("cache")) == 2


def test_the_version(in_process):
    declared = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["version"]
    assert in_process("--version") == (0, f"dafw {declared}\n", "")


def test_a_repeated_set_merges_mappings_and_says_what_it_overrides(caplog):
    texts = ["data.classes={a: b}", "gap=true", "data.classes={c: d}", "gap=false"]
    assert parse_assignments(texts) == {"data.classes": {"a": "b", "c": "d"}, "gap": False}
    assert caplog.messages == ["--set gap=false: overrides an earlier --set of gap."]


@pytest.mark.parametrize("allocate", [np.empty, torch.empty])
def test_running_out_of_memory_gives_one_line(allocate, monkeypatch, in_process):
    monkeypatch.setattr(dafw, "report", lambda folder: allocate(2**58), raising=False)
    status, _, errors = in_process("report", ".")
    assert status == 2 and errors.startswith("Error: Out of memory.") and errors.count("\n") == 1


@pytest.mark.parametrize(
    "imports", ["dafw, huggingface_hub.constants", "huggingface_hub.constants, dafw"]
)
def test_the_libraries_telemetry_is_off(imports):
    shown = (
        "huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY, os.environ['ORT_DISABLE_TELEMETRY']"
    )
    clean = {k: v for k, v in os.environ.items() if "TELEMETRY" not in k and k != "DO_NOT_TRACK"}
    script = f"import os, {imports}; print({shown})"
    assert (
        subprocess.check_output([sys.executable, "-c", script], env=clean, text=True) == "True 1\n"
    )


def test_the_verdicts_open_the_output_and_are_in_the_json(experiment, in_process):
    arguments = "run", experiment, "--set", "data.targets.1.test=null", "--set", "gap=false"
    lines = in_process(*arguments)[1].splitlines()[:2]
    assert lines[0].startswith("dusk: cannot tell. aligned scores")
    assert lines[1].startswith("fog: cannot tell whether") and "dafw review" in lines[1]
    _, output, errors = in_process(*arguments, "--json")
    assert [verdict["line"] for verdict in json.loads(output)["verdicts"]] == lines
    page = Path("runs/experiment/report.html").read_text()
    assert lines[0] in errors and page.index(lines[0]) < page.index("<h2>")


def test_a_wheel_built_from_git_runs_a_shipped_experiment(experiment, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    tracked = subprocess.check_output(
        ["git", "ls-files", "-co", "--exclude-standard"], cwd=REPOSITORY, text=True
    )
    for name in filter(lambda name: (REPOSITORY / name).exists(), tracked.splitlines()):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, source / name)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, source], check=True)
    for folder, package in (
        ("dafw", "dafw"),
        ("plugins", "dafw_plugins"),
        ("experiments", "dafw_experiments"),
    ):
        files = [
            f.relative_to(source / folder) for f in (source / folder).rglob("*") if f.is_file()
        ]
        assert [file for file in files if not (site / package / file).exists()] == []

    overlay = write_text(
        experiment.with_name("small.yaml"), experiment.read_text().split("variants")[0]
    )
    arguments = "--with", overlay, "--set", "detector.freeze=c2", "--only", "mda_c3", "--json"
    result = cli(
        "run",
        "experiments/ablation_c3.yaml",
        *arguments,
        env=os.environ | {"PYTHONPATH": str(site)},
    )
    assert [row["domain"] for row in json.loads(result.stdout)["results"]] == ["sim", "dusk", "fog"]
