import csv
import hashlib
import html
import json
import os
import shutil
import subprocess

import pytest
import torch
from samples import edit_json
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import dafw
from dafw.data.boxes import Boxes
from dafw.reporting.drawing import GREEN, GREY, RED, judge
from dafw.reporting.exports import as_csv, as_latex
from dafw.reporting.table import results_table


def test_the_table_gives_mean_and_spread_over_seeds():
    scores = {(0, "a"): 0.2, (0, "b"): 0.6, (1, "a"): 0.4, (1, "b"): 0.8}
    rows = [
        {
            "variant": "v",
            "seed": seed,
            "domain": domain,
            "role": "target",
            "oracle": True,
            "ap50": ap50,
        }
        for (seed, domain), ap50 in scores.items()
    ]
    table = results_table(rows, "ap50")
    assert table.header == ["variant", "a", "b", "target mean"]
    assert table.rows == [["v (oracle)", "30.0 ± 14.1", "70.0 ± 14.1", "50.0 ± 14.1"]]


def marked_rows():
    row = {"variant": "a_b&c", "domain": "door", "role": "target", "oracle": False}
    row |= {"labelled_cameras": {"door": 20}, "test_seen": True}
    return [
        row | {"seed": seed, "ap50": ap50, "classes": {"=1+1": {"ap50": ap50}}}
        for seed, ap50 in enumerate((0.2, 0.4))
    ]


def test_csv_has_mean_spread_and_marks_and_no_formula():
    whole, of_class = csv.DictReader(as_csv(marked_rows()).splitlines())
    assert list(whole.values()) == [
        *("a_b&c", "door", "target", "False", "20", "True", "", "ap50", "0.3", "0.141421", "2")
    ]
    assert of_class["class"] == "'=1+1"


def test_latex_has_mean_spread_and_marks_and_escapes_names():
    text = as_latex(results_table(marked_rows(), "ap50"), "AP50")
    assert r"a\_b\&c (20 labelled frames) & 30.0 $\pm$ 14.1$^\dagger$ \\" in text
    assert "20 of door" in text and "also the camera's unlabelled footage" in text


def test_a_result_records_what_it_was_made_with(trained, model_file):
    record = json.loads((trained / "out/run.json").read_text())
    (trial,) = record["trials"]
    assert record["versions"]["dafw"] == dafw.__version__
    assert trial["stages"][0]["made_with"]["torch"] == torch.__version__
    assert trial["stages"][0]["made_with"]["device"]
    assert hashlib.sha256(model_file.read_bytes()).hexdigest()[:24] == trial["model_digest"]


def test_marks_rates_test_curves_and_category_ids_reach_the_output(experiment):
    root = experiment.parent
    parent = {"id": 0, "name": "disc"}  # as Roboflow writes it
    edit_json(root / "sim/test.json", lambda coco: coco["categories"].insert(0, parent))
    fog = {"name": "fog", "train": root / "fog/test", "test": root / "fog/test.json"}
    settings = {
        "data.targets": [fog | {"labels": root / "fog/train.json"}],
        "train.test_every": 1,
        "working_threshold": True,
        "ap_method": "voc07",
        "gap": False,
    }
    outcome = dafw.run(experiment, only=["aligned"], set=settings)
    out, (source, target) = outcome.out, outcome.rows
    assert target["labelled_cameras"] == {"fog": 4} and target["test_seen"]
    assert not source["test_seen"] and target["ap_method"] == "voc07"
    model = dafw.load(out / "aligned/seed0/model.safetensors").model
    assert target["threshold"] == model.blueprint.threshold and "f1" in target
    page = (out / "report.html").read_text()
    for shown in ("aligned (4 labelled frames)", "†</td>", "VOC 2007", "<figcaption>ap50<"):
        assert shown in page
    events = EventAccumulator(str(out / "tensorboard/aligned/seed0/train")).Reload()
    assert [point.step for point in events.Scalars("ap50/fog")] == [1, 2, 3]
    written = json.loads((out / "aligned/seed0/predictions/sim.json").read_text())
    assert {c["name"]: c["id"] for c in written["categories"]} == {"disc": 3, "square": 7}


def test_detections_are_coloured_as_they_are_scored():
    box, crowd = [0, 0, 10, 10], [50, 50, 90, 90]
    truth = Boxes.of([0, 0], [box, crowd], [0, 0], crowd=[False, True])
    found = Boxes.of(
        [0] * 4, [box, box, box, [60, 60, 70, 70]], [1, 0, 0, 0], score=[0.9, 0.5, 0.8, 0.7]
    )
    assert judge(found, truth) == [RED, RED, GREEN, GREY]


def test_the_report_is_made_again_from_a_moved_folder_without_the_cache(trained, tmp_path):
    folder = shutil.copytree(trained / "out", tmp_path / "moved")
    (folder / "report.html").unlink()
    page = dafw.report(folder).read_text()
    assert page == (trained / "out/report.html").read_text()
    pictures = list(folder.rglob("*.jpg"))
    assert page.count('src="') == page.count('src="data:image/jpeg;base64,/9j/') == len(pictures)
    assert len(pictures) >= 5 and "Precision over recall" in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_names_stay_text_in_a_browser(experiment, tmp_path):
    name = "</td><script>document.title='run'</script><img src=x onerror=alert(1)>[/b]{{7*7}}"
    for file in experiment.parent.glob("*/*.json"):
        edit_json(file, lambda coco: coco["categories"][0].update(name=name))
    (experiment.parent / "fog/train/0.png").rename(experiment.parent / "fog/train/<img src=x>.png")
    settings = {"title": name, "data.targets.1.test": None}
    page = dafw.run(experiment, only=["source_only"], set=settings).out.absolute() / "report.html"
    quiet = ["quic", "background-networking", "component-update", "sync", "gpu"]
    flags = ["--headless", "--no-first-run", *(f"--disable-{feature}" for feature in quiet)]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'browser'}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    dom = subprocess.run(
        ["chromium", *flags, "--dump-dom", page.as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    ).stdout
    assert f"<td>{html.escape(name, quote=False)}</td>" in dom
    assert f"<h1>{html.escape(name, quote=False)}</h1>" in dom
    assert "<script" not in dom and '<img src="x"' not in dom
