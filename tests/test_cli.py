import json
import os
import shutil
import subprocess
import sys

import pytest
from samples import REPOSITORY, cli, write_text

import dafw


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
    ],
)
def test_a_mistake_exits_with_status_2_and_no_traceback(arguments, message, tmp_path, monkeypatch):
    monkeypatch.delenv("DATA", raising=False)
    write_text(tmp_path / "broken.json", "{\n,")
    result = cli(*arguments.split())
    assert result.returncode == 2
    assert message in result.stderr and "Traceback" not in result.stderr


def test_check_eval_and_cache_print_json(trained, monkeypatch):
    monkeypatch.setenv("DAFW_CACHE", str(trained / "cache"))
    found = trained / "out/aligned/seed0/predictions/sim.json"
    assert json.loads(cli("check", trained / "sim", "--json").stdout)["boxes"] == 56
    scores = cli("eval", "--truth", trained / "sim", "--predictions", found, "--json")
    assert json.loads(scores.stdout) == dafw.eval(truth=trained / "sim", predictions=found)
    assert (
        sum(e["key"].startswith("train-") for e in json.loads(cli("cache", "--json").stdout)) == 2
    )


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
