"""The manual's commands and links are right, and its quick commands run."""

import re
import shlex
from contextlib import chdir

import numpy as np
import pytest
import typer
from samples import REPOSITORY, TINY_VIT, edit_json, scene, write_coco, write_text, write_video
from test_huggingface import detr, saved
from typer.testing import CliRunner

from dafw.cli import app
from dafw.config.experiment import find_file

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
#: What makes `adapt` take a second.
BRIEFLY = """
train: {source_batch: 2}
data: {image_size: [64, 96], tile_scale: null}
defaults: {mosaic: {size: 64}, close_up: {steps: 2}}
gap: false
"""
TINY = [
    "train.steps=2",
    "detector.weights=null",
    "detector.width=8",
    f"detector.backbone={TINY_VIT}",
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    """The arguments of each call of dafw, but for outlines of its usage."""
    lines = re.findall(r"^(?:DATA=\S+ )?dafw (.*)", "".join(blocks(page, "sh")), re.MULTILINE)
    return [shlex.split(line.split(" > ")[0], True) for line in lines if "..." not in line]


def run(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_option_and_shipped_file_in_a_command_exists(page):
    for name, *arguments in commands(page):
        command = typer.main.get_command(app).commands[name]
        if arguments and arguments[0] in getattr(command, "commands", ()):
            command = command.commands[arguments.pop(0)]
        given = command.make_context(name, arguments).params
        with chdir(REPOSITORY):
            for file in filter(None, [given.get("file"), *(given.get("overlays") or ())]):
                assert str(file) == "FILE" or find_file(file).is_file()


@pytest.mark.parametrize("page", [*PAGES, REPOSITORY / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles]


def test_the_commands_that_train_nothing_run(experiment, tmp_path):
    plan, *_ = [
        run(*(str(experiment) if word == "FILE" else word for word in arguments))
        for arguments in commands(REPOSITORY / "docs/experiments.md")
    ]
    assert "source_only" in plan and (tmp_path / "mine/ablation_c3.yaml").is_file()


def test_the_guide_runs_from_top_to_bottom_and_then_the_python_examples(tmp_path, monkeypatch):
    monkeypatch.setattr("dafw.verbs.adapt.verb.expected_seconds", lambda *given: 0)
    frames = [scene(np.random.default_rng(n), "grey")[0] for n in range(6)]
    write_coco(tmp_path / "export")
    write_video(tmp_path / "door.mp4", frames[:3])
    write_video(tmp_path / "yard/monday.mp4", frames[3:])
    frames[0].save("frame.jpg")
    saved(detr, tmp_path / "detr")
    write_text(tmp_path / "briefly.yaml", BRIEFLY)
    box = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [9, 9, 25, 25]}
    stand_ins = {"hf:facebook/detr-resnet-50": "hf:detr", "person,car": "cat,ball"}
    for arguments in commands(REPOSITORY / "docs/guide.md"):
        if "--labels" in arguments:
            edit_json(tmp_path / "review/door/labels.json", lambda c: c.update(annotations=[box]))
        if arguments[0] == "adapt":
            tiny = [] if "--model" in arguments else [f"--set={text}" for text in TINY]
            arguments += ["--with", "briefly.yaml", *tiny]
        run(*(stand_ins.get(word, word) for word in arguments))
    for made in ("result2/model.safetensors", "taught/report.html", "drawn/door.mp4"):
        assert (tmp_path / made).is_file()
    for code in blocks(REPOSITORY / "docs/models.md", "python"):
        if "frame.jpg" in code:
            exec(code, {})
