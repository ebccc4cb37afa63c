"""Times dafw's steps through the stage that `dafw run` uses. Prints JSON for `paper_step.py`."""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path

import torch

from dafw.cache import Cache
from dafw.config.experiment import load_experiment
from dafw.journal import Journal
from dafw.stages.detection.training import fit
from dafw.stages.job import Workshop
from dafw.stages.plan import plan


def tick(done: int, total: int) -> None:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    ticks.append(time.perf_counter())


height, width, steps = map(int, sys.argv[1:])
settings = {"data.image_size": (height, width), "train.steps": steps + 1}
settings["runtime.checkpoint_seconds"] = 10**9  # the peer writes none either
trial = plan(load_experiment(Path(__file__).with_name("paper_step.yaml"), (), settings)).trials[0]
stage = trial.steps[0].stage
ticks: list[float] = []
with tempfile.TemporaryDirectory() as folder:
    fit(stage, Workshop(Path(folder), Cache(), trial.recipe.runtime, Journal(progress=tick)))
files = [str(part.ref.path) for part in (*stage.labelled, *stage.targets)]
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(json.dumps({"ticks": ticks, "peak_kb": peak, "files": files}))
